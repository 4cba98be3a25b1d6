//! Finds the place that a span has from the passes and labels which do not nest: a queue's labels,
//! and those that go on from one command buffer to another.

use super::scopes::{PlaceId, Scopes};
use crate::labels::without_counters;
use crate::passes::Scope;
use tickline_capture::model::{Category, Enclosure, Level, SpanName, Submission};
use tickline_capture::read::Context;

/// Walks the enclosures of one batch, along with its spans.
pub struct Enclosures<'a> {
    submission: &'a Submission,
    ahead: &'a [Enclosure],
    /// With the outermost first.
    open: Vec<&'a Enclosure>,
    /// The index of the next span at which one opens or closes.
    next_edge: usize,
}

impl<'a> Enclosures<'a> {
    pub fn new(submission: &'a Submission) -> Self {
        let ahead = &submission.enclosures[..];
        Self {
            submission,
            ahead,
            open: Vec::new(),
            next_edge: ahead.first().map_or(usize::MAX, |it| it.spans.start),
        }
    }

    #[inline(always)]
    pub fn changes_at(&self, index: usize) -> bool {
        index >= self.next_edge
    }

    /// Returns the place of the spans from that one on.
    #[cold]
    pub fn move_to(&mut self, index: usize, context: &Context, scopes: &mut Scopes) -> PlaceId {
        let begun = self.ahead.partition_point(|it| it.spans.start <= index);
        self.open.extend(&self.ahead[..begun]);
        self.ahead = &self.ahead[begun..];
        self.open.retain(|it| it.spans.end > index);
        let ends = self.open.iter().map(|it| it.spans.end);
        let next_start = self.ahead.first().map(|it| it.spans.start);
        self.next_edge = ends.chain(next_start).min().unwrap_or(usize::MAX);

        let mut place = None;
        for enclosure in &self.open {
            if !adds_to_place(enclosure, context, scopes, place) {
                continue;
            }
            let inside = self.submission.spans.get(enclosure.spans.clone());
            let scope = Scope {
                category: enclosure.category,
                name: &enclosure.name,
                detail: &enclosure.detail,
                inside: inside.unwrap_or_default(),
            };
            let row = scopes.row(context, self.submission, scope, place);
            place = scopes.rows[row as usize].inside;
        }
        place
    }
}

fn adds_to_place(
    enclosure: &Enclosure,
    context: &Context,
    scopes: &Scopes,
    place: PlaceId,
) -> bool {
    match &enclosure.name {
        // A program that leaks a label in each frame would otherwise have a place for each frame.
        SpanName::Given(name) => {
            let name = without_counters(name);
            !scopes.outwards(place).any(|it| it.name_as_place() == name)
        }
        // Below this level a pass goes by its order, and must be named only once.
        _ => {
            enclosure.category == Category::Pass
                && context.process.settings.level >= Level::Workload
        }
    }
}
