//! Runs each variant of a kernel on the inputs of one of the program's calls, and compares what they write.

use super::written::{self, Direction, Output};
use super::{Trial, TrialLog, Variants, turns};
use crate::details::{Descriptors, Resources, ShaderInputs};
use crate::driver::Calls;
use crate::queries::{Destination, Readback, SINGLE_USE_BYTES, Slice};
use ash::vk;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tickline_capture::model::{Difference, TrialResult};

const TOO_LARGE: &str = "there was no memory for copies of all that it writes";

/// What goes before one call.
pub struct Replay {
    /// These are indices among the variants. The first run warms the caches, and its results are the ones to match. Then
    /// all run twice in the same order, so that each has the same distance between its two times.
    pub runs: Vec<usize>,
    outputs: Vec<Output>,
    saved: Destination,
    check: Option<Arc<Check>>,
}

/// The results of a replay's first runs, one after the other in the device's memory.
pub struct Check {
    pub memory: Slice,
    /// The host reads this copy of it.
    pub copy: Slice,
    outputs: Vec<Output>,
    /// This is the index in the plan of each run's variant.
    variants: Vec<u32>,
    is_claimed: AtomicBool,
}

impl Replay {
    /// `call` counts those of its size. It returns `None` while the memory is taken by other replays. An error completes "It is unchecked, because…".
    pub fn plan(
        trial: &Trial,
        variants: &Variants,
        call: u64,
        (inputs, descriptors, resources): (&ShaderInputs, &Descriptors, &Resources),
        readback: &Readback,
        log: &mut TrialLog,
    ) -> Result<Option<Self>, &'static str> {
        let outputs = written::outputs(
            variants.written.as_ref().map_err(|it| *it)?,
            inputs,
            descriptors,
            resources,
        )?;
        let bytes = written::bytes_of(&outputs).max(written::ALIGNMENT) as usize;
        if log.saved.last().is_none_or(|it| 8 * it.words() < bytes) {
            if bytes as u64 > SINGLE_USE_BYTES / 4 {
                return Err(TOO_LARGE);
            }
            let Some(saved) = readback.scratch_buffer(bytes) else {
                return Ok(None);
            };
            log.saved.push(saved);
        }
        let order = turns::order(variants.all.len(), call);
        let runs = [&[0], &order[..], &order[..]].concat();
        let checked = &runs[..=order.len()];
        // Later checks leave room for the saved outputs, and for the first check of another size.
        let check_bytes = bytes * checked.len();
        let has_room =
            call == 0 || readback.room_for_once() >= 2 * check_bytes as u64 + SINGLE_USE_BYTES / 2;
        let check = (has_room && turns::is_checked(call))
            .then(|| {
                Some(Arc::new(Check {
                    memory: readback.scratch_buffer(check_bytes)?,
                    copy: readback.slice_for_once(check_bytes)?,
                    outputs: outputs.clone(),
                    variants: checked.iter().map(|&it| variants.all[it].index).collect(),
                    is_claimed: AtomicBool::new(false),
                }))
            })
            .flatten();
        if call == 0 && check.is_none() {
            trial.note_unchecked(TOO_LARGE);
        }
        log.checks.extend(check.clone());
        Ok(Some(Self {
            runs,
            outputs,
            saved: log.saved[log.saved.len() - 1].destination(),
            check,
        }))
    }

    /// # Safety
    /// The next command of `buffer` is the call that this was planned for, and its recording has the log. The same
    /// goes for [`after_run`](Self::after_run).
    pub unsafe fn before_runs(&self, calls: &Calls, buffer: vk::CommandBuffer) {
        // SAFETY: the caller vouches for the place, and the log holds memory of that size.
        unsafe { written::record(calls, buffer, &self.outputs, self.saved, Direction::Save) };
    }

    pub unsafe fn after_run(&self, run: usize, calls: &Calls, buffer: vk::CommandBuffer) {
        // SAFETY: the caller vouches for the place. The log holds the saved outputs, and a check with room for each
        // of its runs.
        unsafe {
            if let Some(check) = self.check.as_ref().filter(|it| run < it.variants.len()) {
                let mut copy = check.memory.destination();
                copy.offset += run as u64 * written::bytes_of(&self.outputs);
                written::record(calls, buffer, &self.outputs, copy, Direction::Save);
            }
            written::record(calls, buffer, &self.outputs, self.saved, Direction::Restore);
        }
    }
}

impl Check {
    /// Returns true once, since only its first execution is read back.
    pub fn claim(&self) -> bool {
        !self.is_claimed.swap(true, Ordering::Relaxed)
    }

    /// # Safety
    /// The batch that has claimed it has finished, and the device is live.
    pub unsafe fn results(&self) -> Vec<TrialResult> {
        // SAFETY: the copy and its barrier are the last commands of that batch, and of no other.
        let copy: &[u8] = bytemuck::cast_slice(unsafe { self.copy.results() });
        let of_run = |run: usize, output: &Output| {
            &copy[run * written::bytes_of(&self.outputs) as usize + output.offset as usize..]
                [..output.bytes as usize]
        };
        let runs = self.variants.iter().enumerate().skip(1);
        let compare = |(run, &variant): (usize, &u32), output: &Output| TrialResult::Written {
            variant,
            set: output.set,
            binding: output.binding,
            difference: Difference::between(
                of_run(0, output),
                of_run(run, output),
                output.elements,
            ),
        };
        runs.flat_map(|run| self.outputs.iter().map(move |it| compare(run, it)))
            .collect()
    }
}
