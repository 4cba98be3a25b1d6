//! Recognises a render pass from frame to frame, where the program has not named it.
//!
//! Two passes are the same one if their targets read alike and they share a pipeline. So a pass
//! keeps its name while others come and go, and while culling changes its draws.

mod targets;

pub use targets::{PassTargets, Target};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::fmt::Write;
use tickline_capture::model::{Category, Detail, Lane, Level, Span, SpanName, Submission};
use tickline_capture::read::Context;
use xxhash_rust::xxh3::xxh3_64;

const WITH: &str = " with ";
const SHORTEST_ID: usize = 8;
const MOST_CACHED_TITLES: usize = 4096;
/// Past this many, new pipelines no longer tell passes apart.
const MOST_KNOWN_PIPELINES: usize = 1 << 18;

/// What a whole capture has taught it gives the same names in any range of that capture's frames.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PassNames {
    /// For each hash of a title, what the names of its passes add to it. The first adds nothing.
    endings: FxHashMap<u64, Vec<String>>,
    /// By the hashes of a title and of a pipeline's id, the index of the ending.
    by_pipeline_id: FxHashMap<(u64, u64), u32>,
    #[serde(skip)]
    scratch: Scratch,
}

#[derive(Clone, Default)]
struct Scratch {
    /// By the hash of a pass's detail, its title and the hash of that.
    titles: FxHashMap<u64, (String, u64)>,
    /// This repeats `by_pipeline_id` by device and number, which is quicker to look up.
    by_pipeline_number: FxHashMap<(u64, u32, u32), u32>,
    /// By device and queue, the latest frame and how often it has had each title.
    counts: FxHashMap<(u32, u32), (u64, FxHashMap<u64, u32>)>,
    name: String,
}

/// A pass or a label in one batch.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub category: Category,
    pub name: &'a SpanName,
    pub detail: &'a Detail,
    pub inside: &'a [Span],
}

impl<'a> Scope<'a> {
    pub fn of_span(submission: &'a Submission, index: usize) -> Self {
        let span = &submission.spans[index];
        let inside = match (span.category, span.lane) {
            (Category::Pass, Lane::Passes) => (submission.enclosures.iter())
                .find(|it| it.category == Category::Pass && it.spans.end == index)
                .map_or(0..0, |it| it.spans.clone()),
            _ => index + 1..index + 1 + span.inner as usize,
        };
        Self {
            category: span.category,
            name: &span.name,
            detail: &span.detail,
            inside: submission.spans.get(inside).unwrap_or_default(),
        }
    }
}

impl PassNames {
    /// Returns the name of any span. It must be asked once for each pass, in order.
    pub fn of_span<'a>(
        &'a mut self,
        context: &'a Context,
        submission: &'a Submission,
        index: usize,
    ) -> &'a str {
        match &submission.spans[index] {
            span if span.category != Category::Pass => context.span_name(span),
            _ => self.of_scope(context, submission, Scope::of_span(submission, index)),
        }
    }

    pub fn of_scope<'a>(
        &'a mut self,
        context: &Context,
        submission: &Submission,
        scope: Scope<'a>,
    ) -> &'a str {
        let kind = match scope.name {
            SpanName::Given(name) => return name,
            SpanName::Fixed(kind) => kind,
            SpanName::Command(_) => "",
        };
        let title_hash = self.scratch.begin_name(kind, scope.detail);
        let mut draws = scope
            .inside
            .iter()
            .filter(|it| it.category == Category::Draw);
        if let Some(at) = self.recognise(context, submission.device, title_hash, scope.inside) {
            self.scratch.name += &self.endings[&title_hash][at as usize];
        } else if draws.next().is_none() && context.process.settings.level >= Level::Workload {
            self.scratch.name += " without draws";
        } else {
            self.scratch.add_ordinal(submission, title_hash);
        }
        &self.scratch.name
    }

    /// Returns the index of the pass's ending, unless none of its draws has a known pipeline. Each
    /// of its pipelines that is new leads to that ending from now on.
    fn recognise(
        &mut self,
        context: &Context,
        device: u32,
        title_hash: u64,
        inside: &[Span],
    ) -> Option<u32> {
        let mut ending = None;
        let mut new = Vec::new();
        let mut previous = 0;
        for number in inside.iter().map(|span| span.pipeline) {
            if number == 0 || number == std::mem::replace(&mut previous, number) {
                continue;
            }
            let by_number = (title_hash, device, number);
            if let Some(&known) = self.scratch.by_pipeline_number.get(&by_number) {
                ending.get_or_insert(known);
            } else if let Some(pipeline) = context.pipeline(device, number) {
                let by_id = (title_hash, xxh3_64(pipeline.id.as_bytes()));
                ending = ending.or(self.by_pipeline_id.get(&by_id).copied());
                new.push((by_number, by_id, pipeline));
            }
        }
        let Some((_, _, first_new)) = new.first() else {
            return ending;
        };
        if self.by_pipeline_id.len() >= MOST_KNOWN_PIPELINES {
            return ending;
        }
        let ending = ending.unwrap_or_else(|| {
            let endings = self.endings.entry(title_hash).or_default();
            endings.push(match endings[..] {
                [] => String::new(),
                _ => format!("{WITH}{}", first_new.name_or_id()),
            });
            endings.len() as u32 - 1
        });
        if self.scratch.by_pipeline_number.len() >= MOST_KNOWN_PIPELINES {
            self.scratch.by_pipeline_number.clear();
        }
        for (by_number, by_id, _) in new {
            let known = *self.by_pipeline_id.entry(by_id).or_insert(ending);
            self.scratch.by_pipeline_number.insert(by_number, known);
        }
        Some(ending)
    }
}

impl Scratch {
    /// Sets the name to the title of the pass's targets, and returns the hash of that.
    fn begin_name(&mut self, kind: &str, detail: &Detail) -> u64 {
        if self.titles.len() == MOST_CACHED_TITLES {
            self.titles.clear();
        }
        let detail_hash = xxh3_64(detail.as_ref().map_or(&[], |it| it.bytes()));
        let (title, hash) = self.titles.entry(detail_hash).or_insert_with(|| {
            let title = PassTargets::of(detail).title(kind);
            let hash = xxh3_64(title.as_bytes());
            (title, hash)
        });
        self.name.clone_from(title);
        *hash
    }

    /// The lower levels record no pipelines, which leaves only a pass's order among its like.
    fn add_ordinal(&mut self, submission: &Submission, title_hash: u64) {
        let queue = (submission.device, submission.batch.queue);
        let (frame, counts) = self.counts.entry(queue).or_default();
        if std::mem::replace(frame, submission.batch.frame) != submission.batch.frame {
            counts.clear();
        }
        let count = counts.entry(title_hash).or_default();
        *count += 1;
        if *count > 1 {
            let _ = write!(self.name, " ({count})");
        }
    }
}

/// Returns a pass's name, or a place, without the pipelines' ids that tell its passes from their
/// like. An edited shader changes those.
pub fn without_ids(name: &str) -> String {
    let mut parts = name.split(WITH);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let rest = part.trim_start_matches(|it: char| it.is_ascii_hexdigit());
        match part.len() - rest.len() {
            SHORTEST_ID.. => text + rest,
            _ => text + WITH + part,
        }
    })
}
