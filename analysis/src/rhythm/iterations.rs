//! The unit of work that a program repeats, where each submit is a frame.

use super::cuts::{self, Cut};
use super::submits::{Submits, busiest_of_several_loops};
use crate::FrameRange;
use crate::report::{Iterations, Stage, StageReport};
use crate::tallies::calls::SortedCalls;
use crate::tallies::distribution::Distribution;
use crate::tallies::frames::trend;
use crate::tallies::rows::{self, FrameRow, SortedRows};
use serde::{Deserialize, Serialize};
use tickline_capture::model::{Frame, FrameEnd};
use tickline_capture::statistics::median;

/// A frame ends as its submit is made, so its interval has the work of the one before. That matters
/// in a loop with fewer iterations than this.
const FEWEST_IN_A_PLAIN_LOOP: usize = 10;
/// A first iteration is a warm-up if it takes this many times as long as the later ones.
const WARM_UP_FACTOR: u64 = 2;

#[derive(Clone, Serialize, Deserialize)]
pub struct Repetition {
    /// Each has the index of its first frame. A plain loop has none, since its frames say the same.
    iterations: Vec<Frame>,
    first: u64,
    last: u64,
    submits: u64,
    /// Other threads ran loops of their own meanwhile.
    thread: Option<u32>,
    /// How many iterations before the first were left out, as warm-ups or on request.
    left_out: u64,
    /// The first frame of the lead-in, and the first and the last frame of all the iterations. In a
    /// range, these are still those of the whole capture.
    stage_bounds: [u64; 3],
    ignores_warm_ups: bool,
}

impl Repetition {
    /// A program that draws keeps its frames if each is one submit, since it may have several
    /// scenes.
    pub fn find(rows: SortedRows<'_>, calls: &SortedCalls<'_>, is_compute: bool) -> Option<Self> {
        let of_thread = |thread| {
            let submits = Submits::of(rows, calls, thread);
            let cut = cuts::of_step(&submits.list)?;
            let copies = submits.list.iter().filter(|it| it.kind == 0).count();
            let is_mostly_uploads = 2 * copies > submits.list.len() && copies < submits.list.len();
            let found = Self::of_cut(rows, &submits.frames, &cut, thread)?;
            Some((found, cut, is_mostly_uploads))
        };
        let (mut found, cut, is_mostly_uploads) = busiest_of_several_loops(rows, calls)
            .and_then(|thread| of_thread(Some(thread)))
            .or_else(|| of_thread(None))?;
        let intervals = |frames: &[Frame]| median(frames.iter().map(|it| it.time().duration_ns()));
        let own_ns = intervals(&found.iterations)?;
        let frames = rows.between(found.first, found.last).ends;
        // The medians of a short run may differ by chance, even if the program waits for each submit.
        let is_queued = |(iteration, frame): (&Frame, &Frame)| iteration.start_ns > frame.end_ns;
        let runs_ahead = 4 * intervals(frames)? < 3 * own_ns
            && found.iterations.iter().zip(frames).any(is_queued);
        let may_keep_frames = match is_compute {
            true => cut.edges[0] == 0 && cut.pieces() >= FEWEST_IN_A_PLAIN_LOOP,
            false => !is_mostly_uploads,
        };
        if found.submits == 1 && found.thread.is_none() && !runs_ahead && may_keep_frames {
            if is_compute {
                found.left_out = warm_ups(&found.iterations) as u64;
            }
            found.iterations = Vec::new();
        }
        Some(found)
    }

    /// An iteration begins with each of those frames, which are in order.
    pub fn starting_at(rows: SortedRows<'_>, first_frames: &[u64]) -> Option<Self> {
        let frames = Vec::from_iter(rows.after_startup().ends.iter().map(|it| it.index));
        let starts = first_frames
            .iter()
            .filter_map(|it| frames.binary_search(it).ok());
        let cut = Cut::at_starts(starts.map(|at| at as u32).collect(), frames.len())?;
        Self::of_cut(rows, &frames, &cut, None)
    }

    /// `frames` are those that the cut's positions stand for. An iteration ends when the GPU is done
    /// with it, which is right whether the program waits for that or runs ahead.
    fn of_cut(
        rows: SortedRows<'_>,
        frames: &[u64],
        cut: &Cut,
        thread: Option<u32>,
    ) -> Option<Self> {
        let first = *frames.get(cut.span().start)?;
        let last = *frames.get(cut.span().end - 1)?;
        let mut starts = cut.edges[..cut.pieces()]
            .iter()
            .map(|&at| frames[at as usize])
            .peekable();
        let mut iterations = Vec::<Frame>::new();
        let is_own = |row: &FrameRow<'_>| thread.is_none() || rows.submitter(row) == thread;
        let earlier = rows.between(0, first - 1).filter(is_own);
        let mut done_ns = earlier.filter_map(|row| row.done_ns()).max().unwrap_or(0);
        let ended_by = rows.ends.first()?.ended_by;
        for row in rows.between(first, last).filter(is_own) {
            let Some(time) = row.time else { continue };
            if row.index == first {
                // The time before the very first submit is the program's set-up.
                let is_submit = ended_by == FrameEnd::Submit;
                done_ns = done_ns.max(if is_submit {
                    time.end_ns
                } else {
                    time.start_ns
                });
            }
            if starts.next_if_eq(&row.index).is_some() {
                iterations.push(Frame {
                    index: row.index,
                    start_ns: done_ns,
                    end_ns: done_ns,
                    ended_by,
                });
            }
            done_ns = done_ns.max(row.done_ns().unwrap_or(0)).max(time.end_ns);
            iterations.last_mut()?.end_ns = done_ns;
        }
        let lead_in = rows.between(1, first - 1).find(|row| row.pipelines() != 0);
        Some(Self {
            stage_bounds: [lead_in.map_or(first, |row| row.index), first, last],
            iterations,
            first,
            last,
            submits: cut.usual_length as u64,
            thread,
            left_out: 0,
            ignores_warm_ups: false,
        })
    }

    /// The times say nothing, so no iteration is a warm-up by them.
    pub fn without_warm_ups(self) -> Self {
        Self {
            ignores_warm_ups: true,
            left_out: 0,
            ..self
        }
    }

    /// Whether each frame is an iteration, and is as long as that.
    pub fn is_plain_loop(&self) -> bool {
        self.iterations.is_empty()
    }

    /// Returns the first frame of a plain loop whose interval has no part of a warm-up.
    pub fn first_warm_frame(&self) -> u64 {
        match self.left_out {
            0 => 0,
            warm_ups => self.first + warm_ups + 1,
        }
    }

    /// Moves that many iterations to the lead-in, and any warm-up after them. Returns `None` if that
    /// leaves none.
    pub fn without_first(mut self, skipped: u64) -> Option<Self> {
        let rest = self.iterations.get(usize::try_from(skipped).ok()?..)?;
        let left_out = skipped as usize
            + if self.ignores_warm_ups {
                0
            } else {
                warm_ups(rest)
            };
        self.iterations.drain(..left_out);
        self.first = self.iterations.first()?.index;
        self.stage_bounds[1] = self.first;
        self.left_out = left_out as u64;
        Some(self)
    }

    /// Keeps the iterations that lie wholly in that range, if there are any.
    pub fn within(&self, range: FrameRange) -> Option<Self> {
        if self.is_plain_loop() {
            return range.meets([self.first, self.last]).then(|| self.clone());
        }
        let lasts = self
            .iterations
            .iter()
            .skip(1)
            .map(|next| next.index - 1)
            .chain([self.last]);
        let all = self.iterations.iter().zip(lasts);
        let kept = Vec::from_iter(
            all.filter(|&(it, last)| range.contains(it.index) && range.contains(last)),
        );
        Some(Self {
            first: kept.first()?.0.index,
            last: kept.last()?.1,
            iterations: kept.iter().map(|it| *it.0).collect(),
            ..*self
        })
    }

    /// Returns a row for each iteration, unless those are just the frames.
    pub fn rows<'a>(&'a self, frames: SortedRows<'a>) -> Option<SortedRows<'a>> {
        (!self.is_plain_loop()).then(|| frames.grouped(&self.iterations, self.last))
    }

    /// Returns the number of the iteration that holds that frame, counting from 1.
    pub fn number_of(&self, frame: u64) -> Option<u64> {
        (self.first..=self.last)
            .contains(&frame)
            .then(|| match self.is_plain_loop() {
                true => frame - self.first + 1,
                false => self.iterations.partition_point(|it| it.index <= frame) as u64,
            })
    }

    pub fn report(&self, frames: SortedRows<'_>) -> Option<Iterations> {
        let rows = self
            .rows(frames)
            .unwrap_or(frames.after_startup().between(self.first, self.last));
        let intervals = Vec::from_iter(
            rows.filter(|row| !row.is_slowed_by_counting)
                .filter_map(|row| row.interval_ns()),
        );
        let interval = Distribution::from_iter(intervals.iter().copied()).percentiles()?;
        Some(Iterations {
            count: rows.filter_map(|row| row.interval_ns()).count() as u64,
            median_ns: interval.median_ns,
            p95_ns: interval.p95_ns,
            submits: self.submits,
            left_out: self.left_out,
            thread_id: self.thread,
            interval,
            gpu_time: Distribution::from_iter(rows.filter_map(|row| row.gpu_ns())).percentiles(),
            trend_ns: trend(&intervals),
            slowest: rows.slowest(),
            stages: if self.is_plain_loop() {
                Vec::new()
            } else {
                self.stages(frames)
            },
        })
    }

    fn stages(&self, frames: SortedRows<'_>) -> Vec<StageReport> {
        let [lead_in, first_iterated, last_iterated] = self.stage_bounds;
        let bounds = [
            (Stage::Startup, 0, lead_in - 1),
            (Stage::LeadIn, lead_in, first_iterated - 1),
            (Stage::Iterations, self.first, self.last),
            (Stage::After, last_iterated.saturating_add(1), u64::MAX),
        ];
        let done_ns = self.iterations.last().map_or(0, |last| last.end_ns);
        let mut start_ns = frames.ends.first().map_or(0, |first| first.start_ns);
        let stage = |(stage, first, last): (Stage, u64, u64)| {
            let rows = frames.between(first, last);
            let first = rows.ends.first()?;
            let last = rows.ends.last()?;
            let end_ns = match (
                stage,
                frames
                    .starting_at(last.index.saturating_add(1))
                    .ends
                    .first(),
            ) {
                (Stage::Iterations, _) => done_ns,
                // The lead-in takes in its own first frame, where its pipelines are usually
                // compiled.
                (Stage::Startup, Some(next)) if next.index < first_iterated => next.start_ns,
                (_, next) => next.unwrap_or(last).end_ns,
            };
            Some(StageReport {
                stage,
                first: first.index,
                last: last.index,
                time_ns: end_ns.saturating_sub(std::mem::replace(&mut start_ns, end_ns)),
                gpu_ns: rows::gpu_ns(rows.batches),
            })
        };
        bounds.into_iter().filter_map(stage).collect()
    }
}

/// Counts the slow ones at the start. They are at most a third of all.
fn warm_ups(iterations: &[Frame]) -> usize {
    let intervals_ns = iterations.iter().map(|it| it.time().duration_ns());
    let most = iterations.len() / 3;
    let usual_ns = median(intervals_ns.clone().skip(most)).unwrap_or(0);
    let slow = intervals_ns
        .take(most)
        .take_while(|&ns| ns / WARM_UP_FACTOR > usual_ns);
    slow.count()
}
