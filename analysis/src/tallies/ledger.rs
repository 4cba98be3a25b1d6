//! What was measured of each thing in each frame, in bounded memory.
//!
//! Which frames are ordinary is known only at the end of a capture, so nothing is summed over frames
//! before then. Only once the ledger is full are neighbouring frames joined, and only like ones, so
//! that a hitch or a change of phase keeps its edges.

use super::lines::Line;
use super::tally::Tally;
use std::borrow::Cow;
use std::collections::VecDeque;

const MOST_CELLS: usize = 60_000;
/// The first cells are never joined: start-up and a compute program's lead-in lie there.
const EXACT_CELLS: usize = MOST_CELLS / 4;
/// Queues finish at their own pace, so the batches of this many frames may come interleaved.
const INTERLEAVED_FRAMES: usize = 4;
/// A frame's end may be written long after its batches, and is awaited for this many frames.
const MOST_OPEN_FRAMES: usize = 64;
/// The ends of this many frames may come before their batches.
const KEPT_INTERVALS: usize = 4096;
/// Two frames are alike if their times differ by at most this factor and this much more.
const LIKE_FACTOR: f64 = 1.5;
const LIKE_MARGIN_NS: f64 = 1e6;

/// One frame, or several like frames in a row.
#[derive(Clone, Default)]
pub struct Block {
    pub first: u64,
    pub last: u64,
    /// How many of those have work.
    pub frames: u64,
    /// The time of its batches, and how much of that is Tickline's queries.
    pub gpu_ns: f64,
    pub own_ns: f64,
    /// Each has the index of its line, which several may share.
    pub cells: Vec<(u32, Tally)>,
    /// The mean interval of its frames, if that was known in time.
    interval_ns: Option<f64>,
    has_first_call: bool,
}

/// Where each line has its cell in one block. That block usually absorbs many frames in a row.
#[derive(Default)]
struct Positions {
    /// The block goes by its first frame.
    block: Option<u64>,
    by_line: Vec<u32>,
}

impl Block {
    fn absorb(&mut self, other: &Self, positions: &mut Positions) {
        // Neighbouring frames mostly have the same lines in the same order.
        let mut in_step = 0;
        for ((own_line, sum), (line, tally)) in self.cells.iter_mut().zip(&other.cells) {
            if own_line != line {
                break;
            }
            sum.add(tally);
            in_step += 1;
        }
        if in_step < other.cells.len() && positions.block.replace(self.first) != Some(self.first) {
            for (position, (line, _)) in (0..).zip(&self.cells) {
                positions.by_line[*line as usize] = position;
            }
        }
        for (line, tally) in &other.cells[in_step..] {
            match self
                .cells
                .get_mut(positions.by_line[*line as usize] as usize)
            {
                Some((own_line, sum)) if own_line == line => sum.add(tally),
                _ => {
                    positions.by_line[*line as usize] = self.cells.len() as u32;
                    self.cells.push((*line, *tally));
                }
            }
        }
        if other.first > self.last {
            self.last = other.last;
            self.frames += other.frames;
        }
        self.gpu_ns += other.gpu_ns;
        self.own_ns += other.own_ns;
        self.interval_ns = self.interval_ns.or(other.interval_ns);
        self.has_first_call |= other.has_first_call;
    }
}

/// Which neighbouring blocks may be joined. It is loosened each time that the ledger is full.
#[derive(Clone, Copy, Default)]
struct Joining {
    /// A block has at most two to the power of this many frames.
    doublings: u32,
    /// How often longer blocks alone did not make room, so that less alike ones had to be joined.
    concessions: i32,
}

impl Joining {
    fn allows(self, one: &Block, next: &Block) -> bool {
        let factor = LIKE_FACTOR * 2f64.powi(self.concessions);
        let are_alike = |a: f64, b: f64| {
            a.max(b) <= a.min(b) * factor + LIKE_MARGIN_NS * (factor / LIKE_FACTOR)
        };
        let gpu_ns = |block: &Block| block.gpu_ns / block.frames as f64;
        one.frames + next.frames <= 1 << self.doublings
            && are_alike(gpu_ns(one), gpu_ns(next))
            && one
                .interval_ns
                .zip(next.interval_ns)
                .is_none_or(|(a, b)| are_alike(a, b))
            && (self.concessions > 0 || !(one.has_first_call || next.has_first_call))
    }
}

#[derive(Default)]
pub struct Ledger {
    pub lines: Vec<Line>,
    pub has_skipped_calls: bool,
    /// For each line, the position of its latest cell in an open block.
    open_positions: Vec<u32>,
    closed_positions: Positions,
    /// Both are in the order of their frames.
    closed: Vec<Block>,
    open: VecDeque<Block>,
    /// The index of the open block that the current batch goes to.
    current: usize,
    closed_cells: usize,
    /// This many of the first closed blocks are never joined.
    exact_blocks: usize,
    joining: Joining,
    /// The latest frames that have ended, each with its interval, by its index modulo the length.
    intervals_ns: Vec<Option<(u64, u64)>>,
    spare_cells: Vec<(u32, Tally)>,
    blank_cell: [(u32, Tally); 1],
}

impl Ledger {
    /// Returns its index.
    pub fn add_line(&mut self, line: Line) -> u32 {
        self.lines.push(line);
        self.open_positions.push(0);
        self.closed_positions.by_line.push(0);
        self.lines.len() as u32 - 1
    }

    pub fn note_interval(&mut self, frame: u64, ns: u64) {
        self.intervals_ns.resize(KEPT_INTERVALS, None);
        self.intervals_ns[frame as usize % KEPT_INTERVALS] = Some((frame, ns));
    }

    fn interval_ns(&self, frame: u64) -> Option<u64> {
        let (known, ns) = (*self.intervals_ns.get(frame as usize % KEPT_INTERVALS)?)?;
        (known == frame).then_some(ns)
    }

    /// The calls that follow belong to that frame.
    pub fn begin_batch(&mut self, frame: u64) {
        if self.open.iter().rev().all(|block| block.first != frame) {
            while self.open.len() >= MOST_OPEN_FRAMES
                || self.open.len() >= INTERLEAVED_FRAMES
                    && self.interval_ns(self.open[0].first).is_some()
            {
                self.close_oldest();
            }
            let block = Block {
                first: frame,
                last: frame,
                frames: 1,
                cells: std::mem::take(&mut self.spare_cells),
                ..Block::default()
            };
            self.open
                .insert(self.open.partition_point(|it| it.first < frame), block);
        }
        self.current = self.open.partition_point(|it| it.first < frame);
    }

    pub fn end_batch(&mut self, gpu_ns: f64, own_ns: f64, has_first_call: bool) {
        let block = &mut self.open[self.current];
        block.gpu_ns += gpu_ns;
        block.own_ns += own_ns;
        block.has_first_call |= has_first_call;
    }

    /// Returns the line's sums in the current batch's frame.
    #[inline(always)]
    pub fn cell(&mut self, line: u32) -> &mut Tally {
        let cells = &mut self.open[self.current].cells;
        let position = &mut self.open_positions[line as usize];
        if cells
            .get(*position as usize)
            .is_none_or(|cell| cell.0 != line)
        {
            *position = cells.len() as u32;
            // Built on the stack and copied from there, it would stall on its narrow fields.
            cells.extend_from_slice(&self.blank_cell);
            let (own_line, tally) = &mut cells[*position as usize];
            *own_line = line;
            tally.frames = 1;
        }
        &mut cells[*position as usize].1
    }

    fn close_oldest(&mut self) {
        let Some(mut block) = self.open.pop_front() else {
            return;
        };
        block.interval_ns = self.interval_ns(block.first).map(|ns| ns as f64);
        let at = self.closed.partition_point(|it| it.first <= block.first);
        let may_join = at > self.exact_blocks;
        let before = self.closed[..at].last_mut();
        match before
            .filter(|it| it.last >= block.first || may_join && self.joining.allows(it, &block))
        {
            Some(before) => {
                self.closed_cells -= before.cells.len();
                before.absorb(&block, &mut self.closed_positions);
                self.closed_cells += before.cells.len();
                block.cells.clear();
                self.spare_cells = block.cells;
            }
            None => {
                self.closed_cells += block.cells.len() + 1;
                self.spare_cells = Vec::with_capacity(block.cells.len());
                block.cells.shrink_to_fit();
                self.closed.insert(at, block);
            }
        }
        if self.joining.doublings == 0
            && (self.closed_cells <= EXACT_CELLS || self.closed.len() == 1)
        {
            self.exact_blocks = self.closed.len();
        }
        // However long the blocks get, each line keeps a few cells.
        let floor = 4 * self.lines.len();
        if self.closed_cells > MOST_CELLS + floor {
            self.shrink_to(MOST_CELLS * 3 / 4 + floor);
        }
    }

    #[cold]
    fn shrink_to(&mut self, most_cells: usize) {
        const MOST_ROUNDS: u32 = 32;
        for round in 0..MOST_ROUNDS {
            if self.closed_cells <= most_cells {
                return;
            }
            self.joining.doublings = (self.joining.doublings + 1).min(u64::BITS - 2);
            self.joining.concessions += i32::from(round > 1);
            for block in self.closed.split_off(self.exact_blocks) {
                let before = self.closed[self.exact_blocks..].last_mut();
                match before.filter(|it| self.joining.allows(it, &block)) {
                    Some(before) => before.absorb(&block, &mut self.closed_positions),
                    None => self.closed.push(block),
                }
            }
            self.closed_cells = self.closed.iter().map(|it| it.cells.len() + 1).sum();
        }
    }

    /// All its blocks so far, in order and apart.
    pub fn blocks(&self) -> Vec<Cow<'_, Block>> {
        let mut blocks = Vec::from_iter(self.closed.iter().map(Cow::Borrowed));
        for block in &self.open {
            let at = blocks.partition_point(|it| it.first <= block.first);
            match blocks[..at].last_mut().filter(|it| it.last >= block.first) {
                Some(before) => {
                    let mut positions = Positions {
                        block: None,
                        by_line: vec![0; self.lines.len()],
                    };
                    before.to_mut().absorb(block, &mut positions)
                }
                None => blocks.insert(at, Cow::Borrowed(block)),
            }
        }
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tallies::lines::Subject;

    #[test]
    fn a_full_ledger_keeps_every_call_and_a_hitch_to_itself() {
        const FRAMES: u64 = 6000;
        let mut ledger = Ledger::default();
        let line_of = |row| Line {
            subject: Subject::Scope {
                row,
                is_holder: true,
            },
            place: None,
            holder: None,
            after: None,
        };
        let lines = Vec::from_iter((0..50).map(|row| ledger.add_line(line_of(row))));
        for frame in 0..FRAMES {
            ledger.note_interval(
                frame,
                if frame == 5003 {
                    90_000_000
                } else {
                    16_000_000
                },
            );
            ledger.begin_batch(frame);
            lines.iter().for_each(|&line| ledger.cell(line).calls += 1);
            ledger.end_batch(if frame == 3001 { 50e6 } else { 10e6 }, 0.0, false);
        }
        let blocks = ledger.blocks();
        let cells = || blocks.iter().flat_map(|block| &block.cells);
        assert!(cells().count() <= MOST_CELLS + 500);
        assert_eq!(cells().map(|cell| cell.1.calls).sum::<u64>(), 50 * FRAMES);
        assert_eq!(blocks.iter().map(|it| it.frames).sum::<u64>(), FRAMES);
        for frame in [0, 3001, 5003] {
            assert!(
                blocks.iter().any(|it| [it.first, it.last] == [frame; 2]),
                "{frame}"
            );
        }
    }
}
