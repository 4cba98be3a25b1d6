//! The collector's part in `--counts`: it reads the twins' counters, and tells the schedule how long
//! the originals take.

use super::walk::{FinishedBatch, Visitor};
use crate::pipelines::Pipelines;
use crate::record::{Recording, SHADER_SET, Step, Tag};
use crate::submit::Pending;
use crate::twins::{Size, TwinCalls, Twins};
use tickline_capture::clock::TickWidth;
use tickline_capture::model::{BlockCounts, Category};

/// Returns what each twin has counted in the batch. This has to be called for each batch with twins,
/// whether a capture wants it or not.
///
/// # Safety
/// The batch has finished, and the device is live and not lost.
pub unsafe fn take(device: u32, pending: &Pending) -> Vec<(&TwinCalls, BlockCounts)> {
    let counted = pending
        .final_copies
        .iter()
        .flat_map(|it| &it.counters)
        .filter_map(|(twin_calls, copy)| {
            // SAFETY: the copy and its barrier are the last commands of the batch.
            let copy = copy.as_ref().map(|slice| unsafe { slice.results() });
            let TwinCalls {
                ref twin,
                pipeline,
                groups,
                calls,
                bound_bytes,
                ref resources,
            } = *twin_calls;
            let stages = twin.counters.since_latest(copy)?;
            Some((
                twin_calls,
                BlockCounts {
                    device,
                    frame: pending.batch.frame,
                    pipeline,
                    groups,
                    calls,
                    bound_bytes,
                    resources: resources.clone(),
                    stages,
                },
            ))
        });
    counted.collect()
}

pub fn note_times(
    finished: FinishedBatch<'_>,
    period_ns: f64,
    twins: &Twins,
    pipelines: &Pipelines,
) {
    let mut times = CallTimes {
        pipelines,
        width: finished.width,
        period_ns,
        ticks: [None; 2],
        calls: Vec::new(),
    };
    finished.walk(&mut times);
    twins.schedule.note_times(&times.calls);
}

struct CallTimes<'a> {
    pipelines: &'a Pipelines,
    width: TickWidth,
    period_ns: f64,
    /// These are the latest two.
    ticks: [Option<u64>; 2],
    calls: Vec<(u32, Size, f64)>,
}

impl<'a> Visitor<'a> for CallTimes<'_> {
    fn timestamp(&mut self, _: &Step, tick: Option<u64>) {
        self.ticks = [self.ticks[1], tick];
    }

    fn step(&mut self, recording: &'a Recording, step: &Step) {
        let ([Some(start), Some(end)], Tag::COMMAND | Tag::AGGREGATE, 1.., 1..) =
            (self.ticks, step.tag, step.stamp_slots, step.pipeline)
        else {
            return;
        };
        self.ticks[0] = None;
        let pipeline = match step.pipeline & SHADER_SET {
            0 => step.pipeline,
            _ => self.pipelines.number_of_shader_set(
                &recording.shader_sets[(step.pipeline & !SHADER_SET) as usize],
            ),
        };
        let size = (step.category == Category::Dispatch as u8 && step.arguments != [0; 3])
            .then_some(step.arguments);
        let calls = if step.tag == Tag::AGGREGATE {
            step.arguments[0]
        } else {
            1
        };
        let ns = self.width.distance(start, end).max(1) as f64 * self.period_ns;
        self.calls
            .push((pipeline, size, ns / f64::from(calls.max(1))));
    }
}
