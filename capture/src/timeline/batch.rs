//! The slices of one batch's GPU work.

use super::shared_values::SharedValues;
use super::{Flow, Format, Sieve, Slice, TrackId, spans};
use crate::model::{Interval, Lane, Span, Submission};
use crate::read::Context;

/// Where a batch's slices go. Writing them needs nothing more of the timeline, so another thread may do that.
pub struct BatchTracks {
    pub(super) lanes: Vec<(Lane, TrackId)>,
    /// The first slice of the main lane gets this.
    pub(super) flow: Option<Flow>,
    pub(super) sieve: Sieve,
}

pub(super) fn timed_spans(submission: &Submission) -> impl Iterator<Item = (&Span, Interval)> {
    let spans = submission.spans.iter();
    spans.filter_map(|span| Some((span, span.time.ok()?)))
}

impl BatchTracks {
    pub(super) fn of_lane(&self, lane: Lane) -> Option<TrackId> {
        let found = self.lanes.iter().find(|it| it.0 == lane);
        found.map(|&(_, track)| track)
    }

    /// `submission` is the one that it was made for.
    pub fn write(&self, context: &Context, submission: &Submission, format: &mut impl Format) {
        // The timeline has already counted what this leaves out.
        let mut sieve = self.sieve;
        let mut is_first = true;
        let mut shared = SharedValues::default();
        for (span, time) in timed_spans(submission) {
            let Some(track) = self.of_lane(span.lane).filter(|_| sieve.keeps(time)) else {
                continue;
            };
            let mut arguments = spans::of_span(context, submission, span, &mut shared);
            let mut flow = None;
            if span.lane == Lane::Main && std::mem::take(&mut is_first) {
                spans::add_batch(&mut arguments, context, submission);
                flow = self.flow;
            }
            format.slice(&Slice {
                track,
                category: span.category.key(),
                name: spans::title(context, submission.device, span),
                time,
                arguments,
                flow,
            });
        }
    }
}
