//! The rows of each frame: its end, its batches and its passes.
//!
//! They come from different chunks and in no fixed order, so each kind is a list of its own.
//! [`Rows::sorted`] joins them.

use super::intervals::join_overlaps;
use std::collections::BTreeMap;
use tickline_capture::model::{Frame, FrameEnd, Interval};

#[derive(Clone, Copy)]
pub struct BatchRow {
    pub frame: u64,
    /// From the start of its first command buffer to the end of its last. See [`time`](Self::time).
    pub hull: Interval,
    pub gpu_ns: u64,
    /// A hash of its part of the frame graph.
    pub graph: u32,
    pub spans: u32,
    /// The row of the pipeline that had taken longest in the frame by the end of this batch, and
    /// that time.
    pub costliest_pipeline: u32,
    pub costliest_ns: f32,
    /// Each pipeline that ran in it sets a bit here, which it shares with every 32nd other.
    pub pipelines: u32,
    /// An index into [`Rows::queues`].
    pub queue: u16,
    /// An index into [`Rows::submitters`].
    pub submitter: u8,
    pub is_timed: bool,
    /// It has commands, but no command buffer of it was timed.
    pub has_untimed_work: bool,
    pub commands: u32,
    pub has_timed_commands: bool,
    /// `--every` or `--budget` passed over some of its commands.
    pub has_unsampled_commands: bool,
    /// The two times below are known. They are parts of `gpu_ns`, as in
    /// [`OwnTime`](tickline_capture::model::OwnTime).
    pub has_own_time: bool,
    pub own_ns: f32,
    pub scopes_own_ns: f32,
}

/// Returns the bit that a pipeline's row has in [`BatchRow::pipelines`].
#[inline]
pub fn pipeline_bit(row: u32) -> u32 {
    1 << (row % u32::BITS)
}

impl BatchRow {
    pub fn time(&self) -> Option<Interval> {
        self.is_timed.then_some(self.hull)
    }
}

/// One execution of a pass. An hour has millions, so it has no padding.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub struct PassRow {
    pub frame: u64,
    pub gpu_ns: u64,
    /// The table of scopes has far fewer rows than this can count.
    pub scope: u16,
}

#[derive(Default)]
pub struct Rows {
    pub batches: Vec<BatchRow>,
    pub passes: Vec<PassRow>,
    /// Devices and queues.
    pub queues: Vec<(u32, u32)>,
    /// The first few threads that have submitted.
    submitters: Vec<u32>,
    /// The frames in which the pipeline of `--iteration-at` ran.
    pub marked_frames: Vec<u64>,
    /// By device and queue: the index, and the frame of the latest batch.
    latest: BTreeMap<(u32, u32), (u16, u64)>,
    /// Runs of frames that batches may be missing from, as their first and last.
    holes: Vec<[u64; 2]>,
    /// These frames had counting twins, among others that had none.
    counted_frames: Vec<u64>,
}

impl Rows {
    /// Returns the index of the batch's queue. `follows_hole` says that the capture lacks the batch
    /// before it there.
    pub fn note_batch(&mut self, device: u32, queue: u32, frame: u64, follows_hole: bool) -> u16 {
        let (index, latest_frame) = self
            .latest
            .entry((device, queue))
            .and_modify(|&mut (_, before)| {
                self.holes
                    .extend(follows_hole.then_some([before.min(frame), frame]))
            })
            .or_insert_with(|| {
                self.queues.push((device, queue));
                (
                    u16::try_from(self.queues.len() - 1).unwrap_or(u16::MAX),
                    frame,
                )
            });
        *latest_frame = frame;
        *index
    }

    /// Returns that thread's index, which is past the end if too many have submitted.
    pub fn note_submitter(&mut self, thread: u32) -> u8 {
        let known = self.submitters.iter().position(|&it| it == thread);
        let index = known.unwrap_or(self.submitters.len());
        if known.is_none() && index < u8::MAX.into() {
            self.submitters.push(thread);
        }
        index as u8
    }

    pub fn note_counted_frame(&mut self, frame: u64) {
        self.counted_frames.push(frame);
    }

    /// The capture started in the middle of that frame.
    pub fn note_partial_frame(&mut self, frame: u64) {
        self.holes.push([frame, frame]);
    }

    /// `may_lack_end` says that the last batches of the capture may be missing.
    pub fn sorted<'a>(&'a mut self, ends: &'a mut [Frame], may_lack_end: bool) -> SortedRows<'a> {
        // Whole keys, so that the order does not depend on how often this was called on the way.
        ends.sort_unstable_by_key(|frame| (frame.index, frame.start_ns, frame.end_ns));
        self.batches
            .sort_unstable_by_key(|row| (row.frame, row.hull.start_ns, row.hull.end_ns, row.queue));
        self.passes.sort_unstable_by_key(|row| row.frame);
        self.marked_frames.sort_unstable();
        self.marked_frames.dedup();
        self.counted_frames.sort_unstable();
        self.counted_frames.dedup();
        self.holes.sort_unstable();
        self.holes.dedup_by(|next, kept| {
            (next[0] <= kept[1])
                .then(|| kept[1] = kept[1].max(next[1]))
                .is_some()
        });
        let last_with_work = self
            .batches
            .iter()
            .rfind(|row| row.spans > 0)
            .map(|row| row.frame);
        SortedRows {
            ends,
            batches: &self.batches,
            passes: &self.passes,
            holes: &self.holes,
            counted_frames: &self.counted_frames,
            submitters: &self.submitters,
            marked_frames: &self.marked_frames,
            first_steady: 1,
            are_groups: false,
            doubtful_from: last_with_work.filter(|_| may_lack_end),
        }
    }
}

/// Iterates over the frames that have work or an end, in order.
#[derive(Clone, Copy)]
pub struct SortedRows<'a> {
    pub ends: &'a [Frame],
    pub batches: &'a [BatchRow],
    passes: &'a [PassRow],
    holes: &'a [[u64; 2]],
    counted_frames: &'a [u64],
    submitters: &'a [u32],
    pub marked_frames: &'a [u64],
    doubtful_from: Option<u64>,
    /// The frames before this one are start-up.
    pub first_steady: u64,
    /// Each end then stands for all the frames up to the next one's.
    pub are_groups: bool,
}

#[derive(Clone, Copy)]
pub struct FrameRow<'a> {
    pub index: u64,
    /// This is the index again, except in the row of an iteration or of a burst of presents.
    pub last: u64,
    /// On the CPU. The last frame of a capture may have no end.
    pub time: Option<Interval>,
    pub batches: &'a [BatchRow],
    /// These are of all frames, since few who walk the rows look at them.
    all_passes: &'a [PassRow],
    pub may_lack_batches: bool,
    /// It has counting twins, or may have waited for those of a frame before it.
    pub is_slowed_by_counting: bool,
}

impl<'a> SortedRows<'a> {
    /// Returns when any queue was running a batch, in order and without overlaps.
    pub fn busy(&self) -> Vec<Interval> {
        let mut busy = Vec::from_iter(self.batches.iter().filter_map(BatchRow::time));
        join_overlaps(&mut busy);
        busy
    }

    pub fn starting_at(self, frame: u64) -> Self {
        let ends = &self.ends[self.ends.partition_point(|end| end.index < frame)..];
        let frame = match ends.first() {
            _ if !self.are_groups => frame,
            first => first.map_or(u64::MAX, |end| end.index),
        };
        Self {
            ends,
            batches: &self.batches[self.batches.partition_point(|row| row.frame < frame)..],
            ..self
        }
    }

    /// Keeps the frames from `first` to `last`.
    pub fn between(self, first: u64, last: u64) -> Self {
        let rest = self.starting_at(first);
        Self {
            ends: &rest.ends[..rest.ends.partition_point(|end| end.index <= last)],
            batches: &rest.batches[..rest.batches.partition_point(|row| row.frame <= last)],
            ..self
        }
    }

    /// Keeps that many rows before the one with that index, and that many after it.
    pub fn around(self, index: u64, before: usize, after: usize) -> Self {
        let at = self.ends.partition_point(|end| end.index < index);
        let first = at.checked_sub(before).and_then(|at| self.ends.get(at));
        let next = self.ends.get(at + after + 1);
        self.between(
            first.map_or(0, |end| end.index),
            next.map_or(u64::MAX, |end| end.index.saturating_sub(1)),
        )
    }

    /// Gives a row for each group of frames. Each has its first frame's index, and `last` ends the
    /// last one.
    pub fn grouped(self, groups: &'a [Frame], last: u64) -> Self {
        Self {
            ends: groups,
            are_groups: true,
            ..self
        }
        .between(0, last)
    }

    /// Has the frames before that one count as start-up, as frame 0 always does.
    pub fn steady_from(self, frame: u64) -> Self {
        Self {
            first_steady: frame.max(1),
            ..self
        }
    }

    pub fn after_startup(self) -> Self {
        self.starting_at(self.first_steady)
    }

    /// Returns the thread that submitted the row's first batch.
    pub fn submitter(self, row: &FrameRow<'_>) -> Option<u32> {
        let index = row.batches.first()?.submitter;
        self.submitters.get(usize::from(index)).copied()
    }

    /// Returns the index of the row after start-up with the longest interval.
    pub fn slowest(self) -> Option<u64> {
        let longest = self
            .steady()
            .min_by_key(|(_, time)| std::cmp::Reverse(time.duration_ns()));
        longest.map(|(row, _)| row.index)
    }

    fn is_slowed_by_counting(&self, [first, last]: [u64; 2], end: Option<&Frame>) -> bool {
        const FRAMES_IN_FLIGHT: u64 = 3;
        // A submit's interval holds the work of the one before.
        let delay = if end.is_some_and(|it| it.ended_by == FrameEnd::Submit) {
            1
        } else {
            FRAMES_IN_FLIGHT
        };
        let next = self
            .counted_frames
            .partition_point(|&it| it.saturating_add(delay) < first);
        self.counted_frames.get(next).is_some_and(|&it| it <= last)
    }

    /// Those that percentiles are taken over. The first frame of a process is all start-up, and the
    /// last may be cut short.
    pub fn steady(self) -> impl Iterator<Item = (FrameRow<'a>, Interval)> + Clone {
        self.after_startup()
            .filter(|row| !row.is_slowed_by_counting)
            .filter_map(|row| Some((row, row.time?)))
    }
}

#[inline(always)]
fn take_while<'a, T>(rows: &mut &'a [T], belongs: impl Fn(&T) -> bool) -> &'a [T] {
    let mut length = 0;
    while rows.get(length).is_some_and(&belongs) {
        length += 1;
    }
    let (taken, rest) = rows.split_at(length);
    *rows = rest;
    taken
}

impl<'a> Iterator for SortedRows<'a> {
    type Item = FrameRow<'a>;

    #[inline]
    fn next(&mut self) -> Option<FrameRow<'a>> {
        loop {
            let index = match (self.ends.first(), self.batches.first()) {
                (Some(end), Some(batch)) => end.index.min(batch.frame),
                (Some(end), None) => end.index,
                (None, batch) => batch?.frame,
            };
            take_while(&mut self.holes, |&[_, last]| last < index);
            let end = take_while(&mut self.ends, |end| end.index == index).last();
            let last = match self.ends.first() {
                _ if !self.are_groups => index,
                Some(next) => next.index.saturating_sub(1),
                None => self.batches.last().map_or(index, |row| row.frame),
            };
            let row = FrameRow {
                index,
                last,
                time: end.map(Frame::time),
                batches: take_while(&mut self.batches, |row| row.frame <= last),
                all_passes: self.passes,
                is_slowed_by_counting: !self.counted_frames.is_empty()
                    && self.is_slowed_by_counting([index, last], end),
                may_lack_batches: self.holes.first().is_some_and(|&[first, _]| first <= last)
                    || self.doubtful_from.is_some_and(|from| from <= last),
            };
            if row.time.is_some() || row.spans() > 0 {
                return Some(row);
            }
        }
    }
}

impl FrameRow<'_> {
    pub fn interval_ns(&self) -> Option<u64> {
        self.time.map(Interval::duration_ns)
    }

    pub fn spans(&self) -> u64 {
        self.batches.iter().map(|row| u64::from(row.spans)).sum()
    }

    pub fn commands(&self) -> u64 {
        self.batches.iter().map(|row| u64::from(row.commands)).sum()
    }

    /// Whether all that the GPU did for it has a time.
    pub fn is_whole(&self) -> bool {
        !self.may_lack_batches && self.batches.iter().all(|row| !row.has_untimed_work)
    }

    /// Summed over queues. `None` if nothing was timed, or if the sum would be too low.
    pub fn gpu_ns(&self) -> Option<u64> {
        gpu_ns(self.batches).filter(|_| self.is_whole())
    }

    /// When the GPU was done with it.
    pub fn done_ns(&self) -> Option<u64> {
        let times = self.batches.iter().filter_map(BatchRow::time);
        times.map(|it| it.end_ns).max()
    }

    /// How much of its GPU time is estimated to be Tickline's own.
    pub fn own_ns(&self) -> f64 {
        self.batches
            .iter()
            .map(|row| f64::from(row.own_ns).min(row.gpu_ns as f64))
            .sum()
    }

    pub fn pipelines(&self) -> u32 {
        self.batches
            .iter()
            .fold(0, |bits, row| bits | row.pipelines)
    }

    /// Returns the row of the pipeline that took longest in one frame of it, and that time.
    pub fn costliest(&self) -> Option<(u32, u64)> {
        let all = self
            .batches
            .iter()
            .map(|row| (row.costliest_pipeline, row.costliest_ns as u64));
        all.filter(|&(_, ns)| ns > 0).max_by_key(|&(_, ns)| ns)
    }

    /// Batches are summed, so that the order in which queues finish does not matter.
    pub fn graph(&self) -> Option<u32> {
        self.batches
            .iter()
            .map(|row| row.graph)
            .reduce(u32::wrapping_add)
            .filter(|_| !self.may_lack_batches)
    }

    /// Each pass's row among the scopes, with its time in this frame.
    pub fn pass_times(&self) -> BTreeMap<u32, u64> {
        let mut times = BTreeMap::<u32, u64>::new();
        let later = &self.all_passes[self.all_passes.partition_point(|it| it.frame < self.index)..];
        for pass in later.iter().take_while(|it| it.frame <= self.last) {
            let total = times.entry(pass.scope.into()).or_default();
            *total = total.saturating_add(pass.gpu_ns);
        }
        times
    }
}

pub fn gpu_ns<'a>(batches: impl IntoIterator<Item = &'a BatchRow>) -> Option<u64> {
    batches
        .into_iter()
        .filter(|row| row.is_timed)
        .map(|row| row.gpu_ns)
        .reduce(u64::saturating_add)
}
