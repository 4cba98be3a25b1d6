//! Enters the spans of each batch in the ledger.

use super::ledger::{Ledger, Line, Subject};
use super::pipeline_row::SLOW_FIRST_EXCESS_NS;
use super::pipelines::Pipelines;
use super::scopes::{PlaceId, Scopes};
use crate::nesting::Nesting;
use rustc_hash::FxHashMap;
use tickline_capture::model::{Crossing, Lane, Reason, Span, Submission};
use tickline_capture::read::Context;

/// A label that crosses batches is known only at its end, so this many spans are kept until then.
const MOST_LOGGED_SPANS: usize = 200_000;
const MOST_CONTENTS: usize = 100_000;
const NO_LINE: u32 = u32::MAX;

/// The GPU's work in a capture, or in some of its frames.
#[derive(Default)]
pub struct Work {
    pub ledger: Ledger,
    pub pipelines: Pipelines,
    /// The rows that `--by` asks for. Findings still go by pipeline.
    pub regrouped: Option<Pipelines>,
    pub scopes: Scopes,
    /// By a scope's line and a frame, the lines of the long first calls inside it.
    pub enclosed_first_calls: FxHashMap<(u32, u64), Vec<u32>>,
    /// Only the pages ask for this.
    pub contents: Option<Contents>,
    nesting: Nesting<Around>,
    /// By the index of the queue.
    logs: Vec<Log>,
    batch: BatchState,
}

/// The commands inside each pass and label, over all frames.
#[derive(Default)]
pub struct Contents {
    /// By the scope's row and the commands' line.
    pub inside: FxHashMap<(u32, u32), Content>,
    pub is_incomplete: bool,
}

#[derive(Default)]
pub struct Content {
    pub calls: u64,
    pub untimed_calls: u64,
    /// The program's time in the others.
    pub ns: f64,
}

/// The scopes around a span, as in a [`Line`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Around {
    pub place: PlaceId,
    holder: PlaceId,
}

/// A queue's spans, since the last batch that left no label open.
#[derive(Default)]
struct Log {
    /// The first stands for all before it, and the others for a span each.
    entries: Vec<Entry>,
    /// The indices of the first calls that may turn out to be slow.
    long_first_calls: Vec<usize>,
    is_cut: bool,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    start_ns: u64,
    line: u32,
    calls: u32,
    /// These two are running sums over the timed commands, up to this one.
    timed_ns: f64,
    own_ns: f64,
}

#[derive(Default)]
struct BatchState {
    /// The log of its queue, and the index of its first span there.
    log: Log,
    first_entry: usize,
    latest: Entry,
    /// The cost of its commands' queries, which may be more than those commands took.
    query_ns: f64,
    has_first_call: bool,
    /// A scope comes before its commands, but is entered after them.
    scopes: Vec<PendingScope>,
}

struct PendingScope {
    index: usize,
    row: u32,
    line: u32,
    crossing: Option<Crossing>,
}

impl Work {
    pub fn pipeline_tables(&mut self) -> impl Iterator<Item = &mut Pipelines> {
        std::iter::once(&mut self.pipelines).chain(&mut self.regrouped)
    }

    /// Each of its spans then goes to [`Self::around`], and to the `add` for its kind.
    pub fn begin_batch(&mut self, submission: &Submission, queue: usize) {
        self.ledger.begin_batch(submission.batch.frame);
        self.logs
            .resize_with(self.logs.len().max(queue + 1), Log::default);
        let batch = &mut self.batch;
        batch.log = std::mem::take(&mut self.logs[queue]);
        if batch.log.entries.is_empty() {
            batch.log.entries.push(Entry::default());
        }
        batch.log.entries.reserve(submission.spans.len());
        batch.first_entry = batch.log.entries.len();
        batch.latest = batch.log.entries[batch.first_entry - 1];
        batch.query_ns = 0.0;
        batch.has_first_call = false;
    }

    #[inline]
    pub fn around(&mut self, index: usize, span: &Span) -> Around {
        self.nesting
            .around(index, span)
            .copied()
            .unwrap_or_default()
    }

    /// `ns` and `own_ns` are those of a timed command.
    #[inline(always)]
    fn log(&mut self, span: &Span, line: u32, ns: f64, own_ns: f64) {
        let latest = &mut self.batch.latest;
        let time = span.time.ok().filter(|_| span.lane == Lane::Main);
        let entry = Entry {
            start_ns: time.map_or(0, |it| it.start_ns).max(latest.start_ns),
            line,
            calls: span.count,
            timed_ns: latest.timed_ns + ns,
            own_ns: latest.own_ns + own_ns,
        };
        *latest = entry;
        self.batch.log.entries.push(entry);
    }

    pub fn add_command_buffer(&mut self, span: &Span) {
        self.log(span, NO_LINE, 0.0, 0.0);
    }

    /// Returns its row among the scopes.
    pub fn add_scope(
        &mut self,
        context: &Context,
        submission: &Submission,
        index: usize,
        around: Around,
        crossing: Option<Crossing>,
    ) -> u32 {
        let span = &submission.spans[index];
        let row = self.scopes.row(context, submission, span, around.place);
        let is_holder = crossing.is_none() && span.time.is_ok() && !span.inexact;
        let place = self.scopes.rows[row as usize].inside;
        let holder = if is_holder { place } else { around.holder };
        self.nesting.enter(index, span, Around { place, holder });
        let line = self.line(Subject::Scope { row, is_holder }, around);
        self.batch.scopes.push(PendingScope {
            index,
            row,
            line,
            crossing,
        });
        self.log(span, NO_LINE, 0.0, 0.0);
        row
    }

    fn line(&mut self, subject: Subject, Around { place, holder }: Around) -> u32 {
        self.ledger.line(Line {
            subject,
            place,
            holder,
        })
    }

    /// Returns its pipeline's row, and that row's time in the frame so far.
    #[inline(always)]
    pub fn add_command(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        around: Around,
    ) -> Option<(u32, u64)> {
        let calls = u64::from(span.count.max(1));
        let query_ns = submission.own_ns_in(span);
        let added = self
            .pipelines
            .add(context, submission, span, around.place, query_ns);
        let line = match added {
            None => self.line(Subject::Commands(span.category), around),
            Some(added) => {
                let regrouped = self
                    .regrouped
                    .as_mut()
                    .and_then(|it| it.add(context, submission, span, around.place, query_ns));
                let regrouped = regrouped.map_or(added.row, |it| it.row);
                self.pipeline_line(added.row, regrouped, added.is_first_call, around)
            }
        };
        let cell = self.ledger.cell(line);
        cell.calls += calls;
        cell.draws += u64::from(span.held);
        if let Some(statistics) = submission.statistics(span) {
            cell.add_statistics(calls, statistics);
        }
        match span.time {
            Ok(time) => {
                // A signed number converts faster.
                let ns = time.duration_ns().cast_signed() as f64;
                let own_ns = if query_ns < ns { query_ns } else { ns };
                match calls {
                    1 => cell.add_time(ns, own_ns),
                    _ => cell.add_merged_time(calls, ns, own_ns),
                }
                if added.is_some_and(|it| it.is_first_call) && ns >= SLOW_FIRST_EXCESS_NS {
                    self.batch
                        .log
                        .long_first_calls
                        .push(self.batch.log.entries.len());
                }
                self.batch.query_ns += query_ns;
                self.log(span, line, ns, own_ns);
            }
            Err(reason) => {
                if reason == Reason::NotSampled {
                    cell.skipped_calls += calls;
                    self.ledger.has_skipped_calls = true;
                }
                self.log(span, line, 0.0, 0.0);
            }
        }
        added.map(|it| (it.row, it.in_frame_ns))
    }

    #[inline(always)]
    fn pipeline_line(
        &mut self,
        row: u32,
        regrouped: u32,
        is_first_call: bool,
        around: Around,
    ) -> u32 {
        let key = (around.place, around.holder, regrouped);
        match self.pipelines.rows[row as usize].latest_line {
            Some((latest, line)) if latest == key => line,
            _ => {
                let line = self.line(
                    Subject::Pipeline {
                        row,
                        regrouped,
                        is_first_call,
                    },
                    around,
                );
                self.pipelines.rows[row as usize].latest_line =
                    (!is_first_call).then_some((key, line));
                self.batch.has_first_call |= is_first_call;
                line
            }
        }
    }

    pub fn end_batch(&mut self, submission: &Submission, queue: usize, gpu_ns: u64) {
        let mut batch = std::mem::take(&mut self.batch);
        let before = batch.log.entries[batch.first_entry - 1];
        // The timestamps of scopes, and those before sampled commands, lie between the timed
        // commands. They are taken to be spread evenly over that time.
        let between_ns = (gpu_ns as f64 - (batch.latest.timed_ns - before.timed_ns)).max(0.0);
        let stamps_ns = submission
            .own_time
            .map_or(0.0, |own| own.total - batch.query_ns);
        let stamps_share = (stamps_ns / between_ns.max(1.0)).clamp(0.0, 1.0);
        for scope in batch.scopes.drain(..) {
            self.enter_scope(
                submission,
                &scope,
                &batch.log,
                batch.first_entry,
                stamps_share,
            );
        }
        let own_ns = batch.latest.own_ns - before.own_ns + stamps_share * between_ns;
        self.ledger
            .end_batch(gpu_ns as f64, own_ns, batch.has_first_call);

        let log = &mut batch.log;
        if !submission.leaves_labels_open || log.entries.len() > MOST_LOGGED_SPANS {
            log.entries.clear();
            log.long_first_calls.clear();
            log.is_cut = submission.leaves_labels_open;
        }
        self.logs[queue] = std::mem::take(log);
        self.batch = batch;
    }

    fn enter_scope(
        &mut self,
        submission: &Submission,
        scope: &PendingScope,
        log: &Log,
        first_entry: usize,
        stamps_share: f64,
    ) {
        let span = &submission.spans[scope.index];
        let frame = submission.batch.frame;
        let row = &mut self.scopes.rows[scope.row as usize];
        let cell = self.ledger.cell(scope.line);
        cell.calls += 1;
        if scope.crossing.is_some_and(|it| it.is_unclosed) {
            row.unclosed_calls += 1;
            return;
        }
        if let Some(statistics) = submission.statistics(span) {
            cell.add_statistics(1, statistics);
        }
        let entry_at = |ns: u64| 1 + log.entries[1..].partition_point(|it| it.start_ns < ns);
        let inside = match (scope.crossing, span.time) {
            (None, _) => {
                let first = first_entry + scope.index + 1;
                first..(first + span.inner as usize).min(log.entries.len())
            }
            (Some(_), Ok(time)) => entry_at(time.start_ns)..entry_at(time.end_ns),
            (Some(_), Err(_)) => return,
        };
        if let Ok(time) = span.time {
            let ns = time.duration_ns();
            let idle_ns = scope.crossing.map_or(0, |it| it.idle_ns.min(ns)) as f64;
            let busy_ns = ns as f64 - idle_ns;
            let [before, last] = [inside.start, inside.end].map(|end| log.entries[end - 1]);
            let between_ns = (busy_ns - (last.timed_ns - before.timed_ns)).max(0.0);
            let own_ns = last.own_ns - before.own_ns + stamps_share * between_ns;
            cell.add_time(busy_ns, own_ns.min(busy_ns));
            cell.ns += idle_ns;
            cell.idle_ns += idle_ns;
            row.times.add_to_frame(frame, ns);
            row.times.add_call(frame, ns);
            for &index in log.long_first_calls.iter().filter(|it| inside.contains(it)) {
                let lines = self
                    .enclosed_first_calls
                    .entry((scope.line, frame))
                    .or_default();
                lines.push(log.entries[index].line);
            }
        }
        if let Some(contents) = &mut self.contents {
            contents.is_incomplete |= log.is_cut && scope.crossing.is_some() && inside.start == 1;
            for pair in log.entries[inside.start - 1..inside.end].windows(2) {
                contents.add(scope.row, &pair[0], &pair[1]);
            }
        }
    }
}

impl Contents {
    fn add(&mut self, scope: u32, before: &Entry, entry: &Entry) {
        let key = (scope, entry.line);
        if entry.line == NO_LINE {
            return;
        }
        if self.inside.len() >= MOST_CONTENTS && !self.inside.contains_key(&key) {
            self.is_incomplete = true;
            return;
        }
        let content = self.inside.entry(key).or_default();
        let ns = entry.timed_ns - before.timed_ns;
        content.calls += u64::from(entry.calls);
        content.untimed_calls += if ns == 0.0 { u64::from(entry.calls) } else { 0 };
        content.ns += ns - (entry.own_ns - before.own_ns);
    }
}
