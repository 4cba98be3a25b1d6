//! Each pipeline's, pass's and label's cost over the course of a capture, and the pipelines inside
//! each pass and label. Only the pages ask for these.

use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::VecDeque;
use tickline_capture::model::{Interval, Span};

/// Past this many cells, each stretch takes in twice as many frames.
const MOST_CELLS: usize = 300_000;
const MOST_CONTENTS: usize = 100_000;
/// A scope that crosses command buffers is known only at its end, so commands are kept until then.
const MOST_RECENT_COMMANDS: usize = 200_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Amount {
    pub calls: u64,
    pub timed_calls: u64,
    pub ns: u64,
}

/// One row's amounts, each with the first frame of its stretch.
pub type Cells = Vec<(u64, Amount)>;

#[derive(Default)]
pub struct Breakdown {
    /// A stretch has two to the power of this many frames.
    shift: u32,
    cells: usize,
    pub batches: Cells,
    /// These two go by the rows of their tables.
    pub pipelines: Vec<Cells>,
    pub scopes: Vec<Cells>,
    /// This goes by the scope's row and the pipeline's.
    pub contents: FxHashMap<(u32, u32), Amount>,
    pub lacks_contents: bool,
    /// These have the index of each open scope's last span, and its row.
    open: Vec<(usize, u32)>,
    crossing: Vec<(u32, Interval)>,
    recent: VecDeque<RecentCommand>,
    forgotten_until_ns: u64,
}

struct RecentCommand {
    queue: u16,
    start_ns: u64,
    pipeline: u32,
    amount: Amount,
}

impl Amount {
    fn of(span: &Span) -> Self {
        let calls = span.count.max(1).into();
        Self {
            calls,
            timed_calls: span.time.map_or(0, |_| calls),
            ns: span.time.map_or(0, Interval::duration_ns),
        }
    }

    fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.timed_calls += other.timed_calls;
        self.ns = self.ns.saturating_add(other.ns);
    }
}

/// Returns how many cells that has added.
fn add_to(cells: &mut Cells, stretch: u64, amount: Amount) -> usize {
    if let Some((_, sum)) = cells.last_mut().filter(|(first, _)| *first == stretch) {
        sum.add(amount);
        return 0;
    }
    cells.push((stretch, amount));
    1
}

fn row_of(table: &mut Vec<Cells>, row: u32) -> &mut Cells {
    table.resize_with(table.len().max(row as usize + 1), Vec::new);
    &mut table[row as usize]
}

impl Breakdown {
    pub fn frames_per_stretch(&self) -> u64 {
        1 << self.shift
    }

    fn stretch_of(&self, frame: u64) -> u64 {
        frame >> self.shift << self.shift
    }

    /// `index` is the span's place in its batch.
    pub fn add_scope(&mut self, frame: u64, index: usize, span: &Span, row: u32, crosses: bool) {
        let stretch = self.stretch_of(frame);
        self.cells += add_to(row_of(&mut self.scopes, row), stretch, Amount::of(span));
        if crosses {
            self.crossing.extend(span.time.map(|time| (row, time)));
        } else {
            self.open.retain(|&(last, _)| last >= index);
            self.open.push((index + span.inner as usize, row));
        }
    }

    pub fn add_command(
        &mut self,
        frame: u64,
        queue: u16,
        index: usize,
        span: &Span,
        pipeline: u32,
    ) {
        let (stretch, amount) = (self.stretch_of(frame), Amount::of(span));
        self.cells += add_to(row_of(&mut self.pipelines, pipeline), stretch, amount);
        self.open.retain(|&(last, _)| last >= index);
        for at in 0..self.open.len() {
            self.add_content(self.open[at].1, pipeline, amount);
        }
        if let Ok(Interval { start_ns, .. }) = span.time {
            self.recent.push_back(RecentCommand {
                queue,
                start_ns,
                pipeline,
                amount,
            });
            if self.recent.len() > MOST_RECENT_COMMANDS {
                self.forgotten_until_ns = self.recent.pop_front().map_or(0, |it| it.start_ns);
            }
        }
    }

    fn add_content(&mut self, scope: u32, pipeline: u32, amount: Amount) {
        if self.contents.len() < MOST_CONTENTS || self.contents.contains_key(&(scope, pipeline)) {
            self.contents
                .entry((scope, pipeline))
                .or_default()
                .add(amount);
        } else {
            self.lacks_contents = true;
        }
    }

    /// This comes after the batch's spans.
    pub fn end_batch(&mut self, frame: u64, queue: u16, gpu_ns: u64) {
        let (stretch, recent) = (self.stretch_of(frame), std::mem::take(&mut self.recent));
        self.cells += add_to(
            &mut self.batches,
            stretch,
            Amount {
                calls: 1,
                timed_calls: 1,
                ns: gpu_ns,
            },
        );
        for (scope, time) in std::mem::take(&mut self.crossing) {
            self.lacks_contents |= time.start_ns < self.forgotten_until_ns;
            let of_queue = recent.iter().rev().filter(|it| it.queue == queue);
            let inside = of_queue.take_while(|it| it.start_ns >= time.start_ns);
            for command in inside.filter(|it| it.start_ns < time.end_ns) {
                self.add_content(scope, command.pipeline, command.amount);
            }
        }
        self.recent = recent;
        self.open.clear();
        // Each row keeps one cell however long the stretches get.
        if self.cells > MOST_CELLS + 2 * (self.pipelines.len() + self.scopes.len()) {
            self.shift = (self.shift + 1).min(u64::BITS - 1);
            self.tidy();
        }
    }

    /// Leaves each row with one cell for each stretch, in order. Queues finish in any order.
    pub fn tidy(&mut self) {
        self.cells = 0;
        for cells in self
            .pipelines
            .iter_mut()
            .chain(&mut self.scopes)
            .chain([&mut self.batches])
        {
            cells.sort_by_key(|&(first, _)| first);
            for (first, amount) in std::mem::take(cells) {
                self.cells += add_to(cells, first >> self.shift << self.shift, amount);
            }
        }
    }
}
