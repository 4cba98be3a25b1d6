//! What the reader keeps of each device from one submission to the next.

use super::draft::Draft;
use super::scopes::Scopes;
use super::shapes::ShapeTable;
use crate::clock::Placement;
use crate::format::Malformed;
use crate::format::submission::SubmissionRecord;
use crate::model::{Batch, Submission};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct DeviceReader {
    pub shapes: ShapeTable,
    pub queues: BTreeMap<u32, QueueReader>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct QueueReader {
    scopes: Scopes,
    latest_frame: u64,
}

impl DeviceReader {
    /// Overwrites `out`.
    pub fn read(
        &mut self,
        record: SubmissionRecord<'_>,
        mut placement: Option<Placement>,
        chunk: u64,
        out: &mut Draft,
    ) -> Result<(), Malformed> {
        let queue = self.queues.entry(record.batch.queue).or_default();
        queue.latest_frame = record.batch.frame;
        let length = record.range.map_or(0, |range| range.length);
        if let Some(placement) = &mut placement {
            // A queue's batches run in order. Where the clock's error makes two overlap, moving the
            // later one keeps its durations true, which clamping its stamps would not.
            let room = record
                .batch
                .seen_ns
                .saturating_sub(placement.time_ns(length))
                .min(placement.error_ns);
            placement.start_ns += queue
                .scopes
                .latest_ns()
                .saturating_sub(placement.start_ns)
                .min(room);
        }
        out.read(record, placement, &mut self.shapes, chunk)?;
        out.join_queue(&mut queue.scopes);
        Ok(())
    }

    pub fn end(self, device: u32, mut open_labels: impl FnMut(&Submission)) {
        for (index, mut queue) in self.queues {
            let batch = Batch {
                queue: index,
                frame: queue.latest_frame,
                ..Batch::default()
            };
            let mut out = Submission {
                device,
                batch,
                ..Submission::default()
            };
            queue.scopes.close_all(&mut out);
            if !out.spans.is_empty() {
                open_labels(&out);
            }
        }
    }
}
