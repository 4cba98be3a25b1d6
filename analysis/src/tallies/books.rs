//! Enters the spans of each batch in the ledger.

use super::command_log::{CommandLog, Contents, Mark};
use super::draws::Followed;
use super::ledger::Ledger;
use super::lines::{Line, Subject};
use super::naming::BatchNames;
use super::pipeline_row::SLOW_FIRST_EXCESS_NS;
use rustc_hash::FxHashMap;
use tickline_capture::model::{Crossing, Lane, Reason, Span, Submission};

/// The ledger, and what is noted beside it by its lines.
#[derive(Default)]
pub struct Books {
    pub ledger: Ledger,
    /// By a scope's line and a frame, the lines of the long first calls inside it.
    pub enclosed_first_calls: FxHashMap<(u32, u64), Vec<u32>>,
    /// Only the pages ask for this.
    pub contents: Option<Contents>,
    /// The ledger has the lines of single draws among those that were named, and so numbers them anew.
    named_lines: Vec<u32>,
    /// By a single draw's row, its pipeline's lines and its own line within each.
    draw_lines: Vec<Vec<(u32, u32)>>,
    /// By device and queue.
    logs: FxHashMap<(u32, u32), CommandLog>,
    batch: BatchState,
}

#[derive(Default)]
struct BatchState {
    log: CommandLog,
    /// Most batches have only scopes that nest, and need no entries.
    is_logged: bool,
    /// The cost of its commands' queries, which may be more than those commands took.
    query_ns: f64,
    has_first_call: bool,
    /// A scope comes before its commands, but is entered after them.
    scopes: Vec<PendingScope>,
    /// The positions of the open ones among those, each with the index of its last span. The innermost is last.
    open: Vec<(usize, usize)>,
}

struct PendingScope {
    index: usize,
    row: u32,
    line: u32,
    crossing: Option<Crossing>,
    marks: [Mark; 2],
}

impl BatchState {
    /// Closes the scopes that end before the span with that index.
    #[inline(always)]
    fn move_to(&mut self, index: usize) {
        while let Some((position, _)) = self.open.pop_if(|(_, last_inside)| index > *last_inside) {
            self.scopes[position].marks[1] = self.log.end();
        }
    }

    fn open_scope(&mut self, span: &Span, scope: PendingScope) {
        if span.lane == Lane::Main {
            self.open
                .push((self.scopes.len(), scope.index + span.inner as usize));
            if let Ok(time) = span.time {
                self.log.latest_start_ns = time.start_ns;
            }
        }
        self.scopes.push(scope);
    }
}

impl Books {
    pub fn enter(
        &mut self,
        submission: &Submission,
        names: &BatchNames,
        followed: &[Followed],
        gpu_ns: u64,
    ) {
        self.ledger.begin_batch(submission.batch.frame);
        let new_lines = names.new_lines.iter();
        self.named_lines
            .extend(new_lines.map(|&line| self.ledger.add_line(line)));
        let queue = (submission.device, submission.batch.queue);
        let batch = &mut self.batch;
        std::mem::swap(&mut batch.log, self.logs.entry(queue).or_default());
        batch.is_logged = submission.leaves_labels_open
            || !submission.crossings.is_empty()
            || self.contents.is_some();
        batch.query_ns = 0.0;
        batch.has_first_call = false;
        let before = batch.log.sums;

        self.enter_commands(submission, names);
        self.enter_draws(submission, names, followed);

        let batch = &self.batch;
        // The timestamps of scopes, and those before sampled commands, lie between the timed
        // commands. They are taken to be spread evenly over that time.
        let between_ns = (gpu_ns as f64 - (batch.log.sums.timed_ns - before.timed_ns)).max(0.0);
        let stamps_ns = submission
            .own_time
            .map_or(0.0, |own| own.total - batch.query_ns);
        let stamps_share = (stamps_ns / between_ns.max(1.0)).clamp(0.0, 1.0);
        let own_ns = batch.log.sums.own_ns - before.own_ns + stamps_share * between_ns;
        self.ledger
            .end_batch(gpu_ns as f64, own_ns, batch.has_first_call);
        for position in 0..self.batch.scopes.len() {
            self.enter_scope(submission, position, stamps_share);
        }
        self.batch.scopes.clear();
        self.batch.log.end_batch(submission.leaves_labels_open);
        std::mem::swap(&mut self.batch.log, self.logs.entry(queue).or_default());
    }

    /// It leaves the scopes pending.
    fn enter_commands(&mut self, submission: &Submission, names: &BatchNames) {
        let mut crossings = submission.crossings.iter().copied();
        for (index, span, named) in names.of(submission) {
            self.batch.move_to(index);
            let line = self.named_lines[named.number as usize];
            match named.subject {
                Subject::Scope { row, .. } => {
                    let scope = PendingScope {
                        index,
                        row,
                        line,
                        crossing: (span.lane != Lane::Main)
                            .then(|| crossings.next())
                            .flatten(),
                        marks: [self.batch.log.end(); 2],
                    };
                    self.batch.open_scope(span, scope);
                }
                subject => {
                    let is_first_call = matches!(
                        subject,
                        Subject::Pipeline {
                            is_first_call: true,
                            ..
                        }
                    );
                    self.enter_command(submission, span, line, is_first_call);
                }
            }
        }
        self.batch.move_to(usize::MAX);
    }

    #[inline(always)]
    fn enter_command(
        &mut self,
        submission: &Submission,
        span: &Span,
        line: u32,
        is_first_call: bool,
    ) {
        let batch = &mut self.batch;
        let log = &mut batch.log;
        if batch.is_logged {
            log.push(span.time.map_or(0, |it| it.start_ns), line, span.count);
        }
        match self.ledger.cell(line).add_command(submission, span) {
            Ok((ns, own_ns)) => {
                if is_first_call {
                    batch.has_first_call = true;
                    if ns >= SLOW_FIRST_EXCESS_NS {
                        log.long_first_calls.push((log.commands, line));
                    }
                }
                log.sums.timed_ns += ns;
                log.sums.own_ns += own_ns;
                batch.query_ns += submission.own_ns_in(span);
            }
            Err(reason) => self.ledger.has_skipped_calls |= reason == Reason::NotSampled,
        }
        log.commands += 1;
    }

    fn enter_draws(&mut self, submission: &Submission, names: &BatchNames, followed: &[Followed]) {
        for &Followed { span, row } in followed {
            let named = names.spans[span as usize].expect("only commands are followed");
            let line = self.draw_line(row, self.named_lines[named.number as usize]);
            let span = &submission.spans[span as usize];
            // It has a time, which its pipeline's line has given to the log.
            let _ = self.ledger.cell(line).add_command(submission, span);
        }
    }

    /// `within` is a line of the ledger's, as the result is.
    #[inline(always)]
    fn draw_line(&mut self, row: u32, within: u32) -> u32 {
        if row as usize >= self.draw_lines.len() {
            self.draw_lines.resize(row as usize + 1, Vec::new());
        }
        let lines = &mut self.draw_lines[row as usize];
        if let Some(&(_, line)) = lines.iter().rfind(|it| it.0 == within) {
            return line;
        }
        let line = self.ledger.add_line(Line {
            subject: Subject::Draw { row, within },
            ..self.ledger.lines[within as usize]
        });
        lines.push((within, line));
        line
    }

    fn enter_scope(&mut self, submission: &Submission, position: usize, stamps_share: f64) {
        let scope = &self.batch.scopes[position];
        let log = &self.batch.log;
        let span = &submission.spans[scope.index];
        let cell = self.ledger.cell(scope.line);
        cell.calls += 1;
        if scope.crossing.is_some_and(|it| it.is_unclosed) {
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
            let inside = log
                .long_first_calls
                .iter()
                .filter(|it| (first..end).contains(&it.0));
            for &(_, line) in inside {
                self.enclosed_first_calls
                    .entry((scope.line, submission.batch.frame))
                    .or_default()
                    .push(line);
            }
        }
        if let Some(contents) = &mut self.contents {
            contents.add(scope.row, scope.crossing.is_some(), log, [first, end]);
        }
    }
}
