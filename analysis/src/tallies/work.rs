//! Enters the spans of each batch in the ledger.

use super::creations::Creations;
use super::draws::Draws;
use super::ledger::{Around, Ledger, Line, Subject};
use super::pipeline_row::SLOW_FIRST_EXCESS_NS;
use super::pipelines::Pipelines;
use super::scopes::{PlaceId, Scopes};
use crate::passes::Scope;
use rustc_hash::FxHashMap;
use tickline_capture::model::{Crossing, Lane, Reason, Span, Submission};
use tickline_capture::read::Context;

/// A label that crosses batches is known only at its end, so this many commands are kept until then.
const MOST_LOGGED_COMMANDS: usize = 200_000;
const MOST_CONTENTS: usize = 100_000;

/// The GPU's work in a capture, or in some of its frames.
#[derive(Default)]
pub struct Work {
    pub ledger: Ledger,
    pub pipelines: Pipelines,
    /// The rows that `--by` asks for. Findings still go by pipeline.
    pub regrouped: Option<Pipelines>,
    pub scopes: Scopes,
    pub draws: Draws,
    pub creations: Creations,
    /// By a scope's line and a frame, the lines of the long first calls inside it.
    pub enclosed_first_calls: FxHashMap<(u32, u64), Vec<u32>>,
    /// Only the pages ask for this.
    pub contents: Option<Contents>,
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

/// Running sums over a queue's timed commands.
#[derive(Clone, Copy, Default)]
struct Running {
    timed_ns: f64,
    own_ns: f64,
}

/// A queue's commands, since the last batch that left no label open. A scope that does not nest
/// finds its contents here, by their times.
#[derive(Default)]
struct Log {
    entries: Vec<Entry>,
    /// The positions and the lines of the first calls that may turn out to be slow.
    long_first_calls: Vec<(usize, u32)>,
    /// How many commands there have been, whether they were logged or not, and their sums.
    commands: usize,
    sums: Running,
    latest_start_ns: u64,
    is_cut: bool,
    /// The frame of the queue's latest outermost scope, and the place inside that.
    latest_scope: (u64, PlaceId),
}

struct Entry {
    start_ns: u64,
    line: u32,
    calls: u32,
    before: Running,
}

/// A position in a log, and the sums before it.
type Mark = (usize, Running);

impl Log {
    fn end(&self) -> Mark {
        (self.commands, self.sums)
    }

    fn mark(&self, position: usize) -> Mark {
        self.entries
            .get(position)
            .map_or(self.end(), |it| (position, it.before))
    }

    fn mark_at(&self, ns: u64) -> Mark {
        self.mark(self.entries.partition_point(|it| it.start_ns < ns))
    }
}

#[derive(Default)]
struct BatchState {
    log: Log,
    /// Most batches have only scopes that nest, and need no entries.
    is_logged: bool,
    before: Running,
    /// The cost of its commands' queries, which may be more than those commands took.
    query_ns: f64,
    has_first_call: bool,
    /// Skipped commands have no arguments, so under sampling no single one can be followed.
    follows_draws: bool,
    /// A scope comes before its commands, but is entered after them.
    scopes: Vec<PendingScope>,
    /// The positions of the open ones among those, with the innermost last.
    open: Vec<usize>,

    /// What the innermost is around, and the index of its last span.
    around: Around,
    last_inside: usize,
}

struct PendingScope {
    index: usize,
    row: u32,
    line: u32,
    crossing: Option<Crossing>,
    /// The batch's two of that name, as they are again once it has closed.
    around: Around,
    last_inside: usize,
    marks: [Mark; 2],
}

impl Work {
    pub fn pipeline_tables(&mut self) -> impl Iterator<Item = &mut Pipelines> {
        std::iter::once(&mut self.pipelines).chain(&mut self.regrouped)
    }

    /// Each of its spans then goes to [`Self::move_to`], and a scope or a command to its `add`.
    pub fn begin_batch(&mut self, context: &Context, submission: &Submission, queue: usize) {
        self.ledger.begin_batch(submission.batch.frame);
        self.logs
            .resize_with(self.logs.len().max(queue + 1), Log::default);
        let batch = &mut self.batch;
        std::mem::swap(&mut batch.log, &mut self.logs[queue]);
        batch.is_logged = submission.leaves_labels_open
            || !submission.crossings.is_empty()
            || self.contents.is_some();
        batch.before = batch.log.sums;
        batch.query_ns = 0.0;
        batch.follows_draws = !context.process.settings.is_sampled();
        batch.has_first_call = false;
        batch.last_inside = usize::MAX;
        let (frame, after) = batch.log.latest_scope;
        batch.around = Around {
            after: after.filter(|_| frame == submission.batch.frame),
            ..Around::default()
        };
    }

    /// Takes the place that the scopes which do not nest give to the spans from here on.
    pub fn set_outer_place(&mut self, place: PlaceId) {
        let batch = &mut self.batch;

        match batch.open.first() {
            Some(&outermost) => batch.scopes[outermost].around.place = place,
            None => batch.around.place = place,
        }
    }

    /// Closes the scopes that end before the span with that index, and returns that span's place.
    #[inline(always)]
    pub fn move_to(&mut self, index: usize) -> PlaceId {
        let batch = &mut self.batch;
        while index > batch.last_inside
            && let Some(position) = batch.open.pop()
        {
            let scope = &mut batch.scopes[position];
            scope.marks[1] = batch.log.end();
            batch.around = scope.around;
            batch.last_inside = scope.last_inside;
        }
        batch.around.place
    }

    /// Returns its row among the scopes.
    pub fn add_scope(
        &mut self,
        context: &Context,
        submission: &Submission,
        index: usize,
        crossing: Option<Crossing>,
    ) -> u32 {
        let span = &submission.spans[index];
        let nests = span.lane == Lane::Main;
        let around = if nests {
            self.batch.around
        } else {
            Around::default()
        };
        let row = self.scopes.row(
            context,
            submission,
            Scope::of_span(submission, index),
            around.place,
        );
        let is_holder = nests && span.time.is_ok() && !span.inexact;
        let line = self.line(Subject::Scope { row, is_holder }, around);
        let batch = &mut self.batch;
        batch.scopes.push(PendingScope {
            index,
            row,
            line,
            crossing,
            around,
            last_inside: batch.last_inside,
            marks: [batch.log.end(); 2],
        });
        if nests {
            let place = self.scopes.rows[row as usize].inside;
            let holder = if is_holder { place } else { around.holder };
            batch.open.push(batch.scopes.len() - 1);
            if around.place.is_none() {
                batch.log.latest_scope = (submission.batch.frame, place);
                batch
                    .scopes
                    .last_mut()
                    .expect("it was just added")
                    .around
                    .after = place;
            }
            batch.around = Around {
                place,
                holder,
                after: None,
            };
            batch.last_inside = index + span.inner as usize;
            batch.log.latest_start_ns = span
                .time
                .map_or(batch.log.latest_start_ns, |it| it.start_ns);
        }
        row
    }

    fn line(&mut self, subject: Subject, around: Around) -> u32 {
        let is_in_run = around.place.is_none() && matches!(subject, Subject::Pipeline { .. });
        self.ledger.line(Line {
            subject,
            place: around.place,
            holder: around.holder,
            after: around.after.filter(|_| is_in_run),
        })
    }

    /// Returns its pipeline's row, and that row's time in the frame so far.
    #[inline(always)]
    pub fn add_command(
        &mut self,
        context: &Context,
        submission: &Submission,
        index: usize,
        span: &Span,
    ) -> Option<(u32, u64)> {
        let around = self.batch.around;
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
        let log = &mut self.batch.log;
        if self.batch.is_logged {
            log.latest_start_ns = span
                .time
                .map_or(0, |it| it.start_ns)
                .max(log.latest_start_ns);
            log.entries.push(Entry {
                start_ns: log.latest_start_ns,
                line,
                calls: span.count,
                before: log.sums,
            });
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
                if calls == 1 && added.is_some() && self.batch.follows_draws {
                    self.draws.note(index, span, line, ns);
                }
                if added.is_some_and(|it| it.is_first_call) && ns >= SLOW_FIRST_EXCESS_NS {
                    log.long_first_calls.push((log.commands, line));
                }
                log.sums.timed_ns += ns;
                log.sums.own_ns += own_ns;
                self.batch.query_ns += query_ns;
            }
            Err(Reason::NotSampled) => {
                cell.skipped_calls += calls;
                self.ledger.has_skipped_calls = true;
            }
            Err(_) => {}
        }
        log.commands += 1;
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
        let key = (around, regrouped);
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
        self.move_to(usize::MAX);
        let batch = &self.batch;
        // The timestamps of scopes, and those before sampled commands, lie between the timed
        // commands. They are taken to be spread evenly over that time.
        let between_ns =
            (gpu_ns as f64 - (batch.log.sums.timed_ns - batch.before.timed_ns)).max(0.0);
        let stamps_ns = submission
            .own_time
            .map_or(0.0, |own| own.total - batch.query_ns);
        let stamps_share = (stamps_ns / between_ns.max(1.0)).clamp(0.0, 1.0);
        let own_ns = batch.log.sums.own_ns - batch.before.own_ns + stamps_share * between_ns;
        self.ledger
            .end_batch(gpu_ns as f64, own_ns, batch.has_first_call);
        self.draws
            .end_batch(submission, gpu_ns as f64, &mut self.ledger);
        for position in 0..self.batch.scopes.len() {
            self.enter_scope(submission, position, stamps_share);
        }
        self.batch.scopes.clear();

        let log = &mut self.batch.log;
        if !submission.leaves_labels_open || log.entries.len() > MOST_LOGGED_COMMANDS {
            log.entries.clear();
            log.long_first_calls.clear();
            log.commands = 0;
            log.sums = Running::default();
            log.is_cut = submission.leaves_labels_open;
        }
        std::mem::swap(log, &mut self.logs[queue]);
    }

    fn enter_scope(&mut self, submission: &Submission, position: usize, stamps_share: f64) {
        let scope = &self.batch.scopes[position];
        let log = &self.batch.log;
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
        let [(first, before), (end, after)] = match (scope.crossing, span.time) {
            (None, _) => scope.marks,
            (Some(_), Ok(time)) => [time.start_ns, time.end_ns].map(|ns| log.mark_at(ns)),
            (Some(_), Err(_)) => return,
        };
        if let Ok(time) = span.time {
            let ns = time.duration_ns();
            let idle_ns = scope.crossing.map_or(0, |it| it.idle_ns.min(ns)) as f64;
            let busy_ns = ns as f64 - idle_ns;
            let between_ns = (busy_ns - (after.timed_ns - before.timed_ns)).max(0.0);
            let own_ns = after.own_ns - before.own_ns + stamps_share * between_ns;
            cell.add_time(busy_ns, own_ns.min(busy_ns));
            cell.ns += idle_ns;
            cell.idle_ns += idle_ns;
            row.times.add_to_frame(frame, ns);
            row.times.add_call(frame, ns);
            let inside = log
                .long_first_calls
                .iter()
                .filter(|it| (first..end).contains(&it.0));
            for &(_, line) in inside {
                self.enclosed_first_calls
                    .entry((scope.line, frame))
                    .or_default()
                    .push(line);
            }
        }
        if let Some(contents) = &mut self.contents {
            contents.is_incomplete |= log.is_cut && scope.crossing.is_some() && first == 0;
            let mut position = first;
            let inside = log.entries.get(first..end).unwrap_or_default();
            for run in inside.chunk_by(|one, next| one.line == next.line) {
                position += run.len();
                contents.add(scope.row, run, log.mark(position).1);
            }
        }
    }
}

impl Contents {
    /// The commands of a run have one line. `after_run` has the sums after the last.
    fn add(&mut self, scope: u32, run: &[Entry], after_run: Running) {
        let key = (scope, run[0].line);
        if self.inside.len() >= MOST_CONTENTS && !self.inside.contains_key(&key) {
            self.is_incomplete = true;
            return;
        }
        let content = self.inside.entry(key).or_default();
        let afters = run[1..].iter().map(|it| it.before).chain([after_run]);
        for (entry, after) in run.iter().zip(afters) {
            let ns = after.timed_ns - entry.before.timed_ns;
            content.calls += u64::from(entry.calls);
            content.untimed_calls += if ns == 0.0 { u64::from(entry.calls) } else { 0 };
            content.ns += ns - (after.own_ns - entry.before.own_ns);
        }
    }
}
