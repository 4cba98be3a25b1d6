//! Gathers a row for each frame.

use crate::distribution::Distribution;
use crate::report::Frames;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use tickline_capture::model::{Category, Frame, FrameEnd, Submission};
use xxhash_rust::xxh3::Xxh3Default;

#[derive(Default)]
struct Row {
    interval_ns: Option<u64>,
    /// Summed over queues. `None` if nothing was timed.
    gpu_ns: Option<u64>,
    has_work: bool,
    /// Some of its work lies outside every timed command buffer, so `gpu_ns` would be too low.
    has_untimed_work: bool,
    /// Some of its batches may be missing from the capture.
    may_lack_batches: bool,
    /// A hash of its graph. Batches are summed, so that the order in which queues finish does not matter.
    graph: Option<u64>,
}

#[derive(Default)]
pub struct FrameRows {
    rows: BTreeMap<u64, Row>,
    ended_by: BTreeSet<FrameEnd>,
    /// By device and queue.
    latest_frames: BTreeMap<(u32, u32), u64>,
}

impl FrameRows {
    pub fn add_end(&mut self, frame: Frame) {
        self.rows.entry(frame.index).or_default().interval_ns = Some(frame.end_ns - frame.start_ns);
        self.ended_by.insert(frame.ended_by);
    }

    /// Returns the batch's GPU time.
    pub fn add_submission(&mut self, submission: &Submission) -> Option<u64> {
        let batch = &submission.batch;
        let before = self.latest_frames.insert((submission.device, batch.queue), batch.frame);
        self.rows.entry(batch.frame).or_default();
        // Inherited labels mean that the queue's previous batch is not in the capture.
        if let Some(before) = before.filter(|_| batch.inherited_labels.is_some()) {
            self.rows.range_mut(before.min(batch.frame)..=batch.frame).for_each(|(_, row)| row.may_lack_batches = true);
        }
        let row = self.rows.entry(batch.frame).or_default();
        row.has_work |= !submission.spans.is_empty();
        let gpu_ns = submission.busy_intervals().map(|time| time.duration_ns()).reduce(u64::saturating_add);
        row.gpu_ns = [row.gpu_ns, gpu_ns].into_iter().flatten().reduce(u64::saturating_add);
        row.has_untimed_work |= gpu_ns.is_none() && submission.spans.iter().any(|span| !span.category.is_scope());
        row.graph = Some(row.graph.unwrap_or(0).wrapping_add(graph_hash(submission)));
        gpu_ns
    }

    /// `may_lack_end` says that the last batches of the capture may be missing.
    pub fn into_report(mut self, has_structure: bool, may_lack_end: bool) -> Frames {
        self.rows.retain(|_, row| row.has_work || row.interval_ns.is_some());
        if let Some(last) = self.rows.values_mut().rfind(|row| row.has_work) {
            last.may_lack_batches |= may_lack_end;
        }
        // The last frame may be cut short, and the first of a process is all start-up.
        let whole = || self.rows.range(1..).map(|(_, row)| row).filter(|row| row.interval_ns.is_some());
        let gpu_ns = |row: &Row| row.gpu_ns.filter(|_| !row.has_untimed_work && !row.may_lack_batches);
        let graphs: BTreeSet<u64> =
            self.rows.values().filter(|row| !row.may_lack_batches).filter_map(|row| row.graph).collect();
        Frames {
            count: self.rows.len() as u64,
            first: self.rows.keys().next().copied(),
            ended_by: self.ended_by.iter().copied().collect(),
            interval: whole().filter_map(|row| row.interval_ns).collect::<Distribution>().percentiles(),
            gpu_time: whole().filter_map(gpu_ns).collect::<Distribution>().percentiles(),
            startup_ns: self.rows.get(&0).and_then(|row| row.interval_ns),
            graph_shapes: has_structure.then_some(graphs.len() as u64),
        }
    }
}

/// Of the batch's queue, links, passes and barriers. Which semaphores link it changes from frame to frame by design.
fn graph_hash(submission: &Submission) -> u64 {
    let (mut hasher, batch) = (Xxh3Default::new(), &submission.batch);
    (submission.device, batch.queue, batch.waits.len(), batch.signals.len()).hash(&mut hasher);
    for span in submission.spans.iter().filter(|span| matches!(span.category, Category::Pass | Category::Barrier)) {
        (span.category, &span.detail).hash(&mut hasher);
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use tickline_capture::model::{Batch, SemaphoreUse};

    /// Each frame has two batches, and one of them waits. The first batch of frame 3 is lost.
    #[test]
    fn frames_beside_a_gap_are_no_shapes_of_their_own() {
        let mut rows = FrameRows::default();
        for (frame, waits) in (1..=4).flat_map(|frame| [(frame, 0), (frame, 1)]).filter(|&batch| batch != (3, 0)) {
            let mut submission = Submission::default();
            submission.batch = Batch {
                frame,
                waits: vec![SemaphoreUse { semaphore: 1, value: None }; waits],
                inherited_labels: [(1, 0), (3, 1)].contains(&(frame, waits)).then(Vec::new),
                ..Batch::default()
            };
            rows.add_submission(&submission);
            rows.add_end(Frame { index: frame, start_ns: 0, end_ns: 1, ended_by: FrameEnd::Present });
        }
        assert_eq!(Vec::from_iter(rows.rows.values().map(|row| row.may_lack_batches)), [false, true, true, false]);
        let report = rows.into_report(true, false);
        assert_eq!((report.count, report.graph_shapes), (4, Some(1)));
    }
}
