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
    /// Some of its work lies outside every timed command buffer, so `gpu_ns` would be too low.
    has_untimed_work: bool,
    /// A hash of its graph. Batches are summed, so that the order in which queues finish does not matter.
    graph: Option<u64>,
}

#[derive(Default)]
pub struct FrameRows {
    rows: BTreeMap<u64, Row>,
    ended_by: BTreeSet<FrameEnd>,
}

impl FrameRows {
    pub fn add_end(&mut self, frame: Frame) {
        self.rows.entry(frame.index).or_default().interval_ns = Some(frame.end_ns - frame.start_ns);
        self.ended_by.insert(frame.ended_by);
    }

    /// Returns the batch's GPU time.
    pub fn add_submission(&mut self, submission: &Submission) -> Option<u64> {
        let row = self.rows.entry(submission.batch.frame).or_default();
        let gpu_ns = submission.busy_intervals().map(|time| time.duration_ns()).reduce(u64::saturating_add);
        row.gpu_ns = [row.gpu_ns, gpu_ns].into_iter().flatten().reduce(u64::saturating_add);
        row.has_untimed_work |= gpu_ns.is_none() && submission.spans.iter().any(|span| !span.category.is_scope());
        row.graph = Some(row.graph.unwrap_or(0).wrapping_add(graph_hash(submission)));
        gpu_ns
    }

    pub fn into_report(self, has_structure: bool) -> Frames {
        // The last frame may be cut short, and the first of a process is all start-up.
        let whole = || self.rows.range(1..).map(|(_, row)| row).filter(|row| row.interval_ns.is_some());
        let gpu_ns = |row: &Row| row.gpu_ns.filter(|_| !row.has_untimed_work);
        let graphs: BTreeSet<u64> = self.rows.values().filter_map(|row| row.graph).collect();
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
