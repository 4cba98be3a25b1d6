//! What a recording's query slots hold, and who takes their results.
//!
//! A recording writes the same slots each time that it runs. The collector wants to read and reset
//! them once an execution has finished, but the program may submit the recording again first.
//! Whichever thread comes first decides, under one lock. If that is the submitting thread, it has
//! the GPU copy the earlier results and reset the slots, and notes where the copy will be.

use super::{Destination, QueryKind, Slice, Slots};
use crate::driver::ResultPath;
use crate::lock::{Mutex, rank};
use std::task::Poll;
use tickline_capture::model::{Blindness, Reason};

/// The end of one batch on one of the device's queues, by the value that the queue's progress then
/// reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueuePoint {
    pub queue: u32,
    pub value: u64,
}

/// Tells one execution of a recording from its others. A batch that repeats a recording has a
/// segment for each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ExecutionId {
    pub batch: QueuePoint,
    pub segment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    /// The slots can be written without a reset.
    Reset,
    /// They need a reset, and nobody wants what they hold.
    Stale,
    /// This execution has been submitted, and the collector has not dealt with it.
    Results { of: ExecutionId, is_wanted: bool },
    /// They have gone back to the store.
    Released,
}

/// The results of an execution that the GPU was told to copy, or the reason why that could not be
/// done.
struct SetAside {
    of: ExecutionId,
    ready_at: QueuePoint,
    copy: Result<Slice, Reason>,
}

struct Ledger {
    content: Content,
    latest_use: Option<QueuePoint>,
    set_aside: Vec<SetAside>,
    /// A submit with these slots has failed, and the validation layer takes that for an execution
    /// all the same.
    was_refused: bool,
    /// The latest execution comes after a reset on the GPU.
    is_reset_by_gpu: bool,
}

/// A recording's slots, with their ledger. They go back to their store when this is dropped, if not
/// before.
pub struct Queries {
    pub slots: Slots,
    /// The recording has the one-time flag, so its slots are free as soon as it has run.
    runs_once: bool,
    ledger: Mutex<Ledger, rank::Ledger>,
}

/// What the GPU has to do before an execution may write the slots.
#[derive(Default)]
pub struct Claim {
    /// The results of the previous execution are to be copied here first.
    pub copy_to: Option<Destination>,
    pub needs_reset: bool,
    /// The batch that used the slots last, which that copy and that reset must come after.
    pub previous_use: Option<QueuePoint>,
}

/// The ledger as it was before a change, for when the batch is not submitted after all.
pub struct Checkpoint {
    content: Content,
    latest_use: Option<QueuePoint>,
}

impl Ledger {
    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            content: self.content,
            latest_use: self.latest_use,
        }
    }

    /// Gives up the slots' results, and notes that `batch` copies them if they are wanted.
    fn set_results_aside(
        &mut self,
        batch: QueuePoint,
        reserve: impl FnOnce() -> Result<Slice, Reason>,
    ) -> Option<Destination> {
        let Content::Results { of, is_wanted } = self.content else {
            return None;
        };
        self.content = Content::Stale;
        if !is_wanted {
            return None;
        }
        let copy = reserve();
        let destination = copy.as_ref().ok().map(Slice::destination);
        self.set_aside.push(SetAside {
            of,
            ready_at: batch,
            copy,
        });
        destination
    }
}

impl Queries {
    pub fn new(slots: Slots, runs_once: bool) -> Self {
        let content = match slots.store.path {
            ResultPath::Host => Content::Reset,
            ResultPath::Copy => Content::Stale,
        };
        Self {
            slots,
            runs_once,
            ledger: Mutex::new(Ledger {
                content,
                latest_use: None,
                set_aside: Vec::new(),
                was_refused: false,
                is_reset_by_gpu: false,
            }),
        }
    }

    /// Takes the slots for an execution that is about to be submitted. `reserve` supplies memory
    /// for that many words.
    pub fn claim(
        &self,
        execution: ExecutionId,
        is_wanted: bool,
        reserve: impl FnOnce(usize) -> Result<Slice, Reason>,
    ) -> (Claim, Checkpoint) {
        let mut ledger = self.ledger.lock();
        let checkpoint = ledger.checkpoint();
        match ledger.content {
            // It runs twice with no legal place for a reset in between, and the plan has left it
            // unmeasured.
            Content::Results { of, .. } if of == execution => {
                return (Claim::default(), checkpoint);
            }
            // The program submits a one-time command buffer again. The slots may be another
            // recording's by now.
            Content::Released => return (Claim::default(), checkpoint),
            _ => {}
        }
        let copy_to = ledger.set_results_aside(execution.batch, || reserve(self.slots.words()));
        let needs_reset =
            std::mem::take(&mut ledger.was_refused) || ledger.content == Content::Stale;
        ledger.content = Content::Results {
            of: execution,
            is_wanted,
        };
        ledger.is_reset_by_gpu = needs_reset;
        let previous_use = ledger
            .latest_use
            .replace(execution.batch)
            .filter(|_| needs_reset);
        (
            Claim {
                copy_to,
                needs_reset,
                previous_use,
            },
            checkpoint,
        )
    }

    /// Says where the GPU is to copy the results of the execution that `batch` has just been given,
    /// if anywhere.
    pub fn copy_after_execution(
        &self,
        batch: QueuePoint,
        reserve: impl FnOnce(usize) -> Result<Slice, Reason>,
    ) -> Option<Destination> {
        if self.slots.store.path == ResultPath::Host {
            return None;
        }
        self.ledger
            .lock()
            .set_results_aside(batch, || reserve(self.slots.words()))
    }

    /// The driver has refused a submit with these slots. Their next execution gets a reset on the
    /// GPU, whatever they hold.
    pub fn note_refusal(&self) {
        self.ledger.lock().was_refused = true;
    }

    /// Changes must be undone in reverse order. `is_abandoned` picks out the batches that will not
    /// be submitted.
    pub fn roll_back(&self, checkpoint: Checkpoint, is_abandoned: impl Fn(QueuePoint) -> bool) {
        let mut ledger = self.ledger.lock();
        ledger
            .set_aside
            .retain(|results| !is_abandoned(results.ready_at));
        ledger.content = checkpoint.content;
        ledger.latest_use = checkpoint.latest_use;
    }

    /// Frees the slots ahead of the collector, if the GPU has copied their results.
    ///
    /// # Safety
    /// The recording will not be submitted again, and `is_reached` is true only of batches that have finished.
    pub unsafe fn release_if_copied(&self, is_reached: impl FnOnce(QueuePoint) -> bool) {
        if self.slots.store.path != ResultPath::Copy {
            return;
        }
        let Checkpoint {
            content,
            latest_use,
        } = self.ledger.lock().checkpoint();
        if content != Content::Stale || !latest_use.is_some_and(is_reached) {
            return;
        }
        let mut ledger = self.ledger.lock();
        if ledger.content == Content::Stale {
            ledger.content = Content::Released;
            // SAFETY: the batch with their last execution and its copy has finished, and the caller knows
            // of no later one. `Released` keeps the collector and the drop from doing this again.
            unsafe { self.slots.give_back() };
        }
    }

    /// Appends what an unfinished execution has written so far, and changes nothing.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn peek(&self, execution: ExecutionId, out: &mut Vec<u64>) -> Result<(), Blindness> {
        if self.slots.store.path != ResultPath::Host {
            return Err(Blindness::CopiedResults);
        }
        let ledger = self.ledger.lock();
        if !matches!(ledger.content, Content::Results { of, .. } if of == execution) {
            return Err(Blindness::RepeatedBuffer);
        }
        let start = out.len();
        let awaits_reset = ledger.is_reset_by_gpu;
        drop(ledger);
        // SAFETY: the caller keeps the device alive, each pool on the host path is reset when it is
        // made, and the read does not wait.
        unsafe { self.slots.read_from_host(out) };
        // Until the GPU has got to that reset, the slots hold all of the previous execution.
        let stamps = self.slots.split_results(&out[start..])[QueryKind::TIMESTAMP.index()];
        if awaits_reset && stamps.last() != Some(&0) {
            out[start..].fill(0);
        }
        Ok(())
    }

    /// Appends the results of a finished execution to `out`, and frees the slots if nothing has
    /// claimed them since.
    ///
    /// Returns `Pending` while a copy of the results has yet to finish. An execution that was not
    /// wanted has no results.
    ///
    /// # Safety
    /// The device is live, and `is_reached` is true only of batches that have finished, among them
    /// the execution's own.
    pub unsafe fn collect(
        &self,
        execution: ExecutionId,
        is_reached: impl Fn(QueuePoint) -> bool,
        out: &mut Vec<u64>,
    ) -> Poll<Result<(), Reason>> {
        let start = out.len();
        let path = self.slots.store.path;
        let is_in_slots = self.ledger.lock().content
            == Content::Results {
                of: execution,
                is_wanted: true,
            };
        // The lock is not held while reading, so that a submit never waits for that. If one comes
        // in between, what was read is thrown away below.
        if is_in_slots && path == ResultPath::Host {
            // SAFETY: the caller keeps the device alive, and on the host path each pool is reset
            // when it is made.
            unsafe { self.slots.read_from_host(out) };
        }

        let mut ledger = self.ledger.lock();
        let mut copied = None;
        let outcome = if let Some(at) = ledger
            .set_aside
            .iter()
            .position(|results| results.of == execution)
        {
            out.truncate(start);
            if !is_reached(ledger.set_aside[at].ready_at) {
                return Poll::Pending;
            }
            ledger
                .set_aside
                .remove(at)
                .copy
                .map(|slice| copied = Some(slice))
        } else if let Content::Results { of, is_wanted } = ledger.content
            && of == execution
        {
            if is_wanted && !is_in_slots {
                // A failed submit had taken the slots at the first check above, and has put them
                // back since.
                return Poll::Pending;
            }
            ledger.content = Content::Stale;
            if path == ResultPath::Host {
                // SAFETY: the latest execution has finished, and the lock keeps another from being
                // submitted meanwhile.
                unsafe { self.slots.reset_from_host() };
                ledger.content = Content::Reset;
            }
            if out.len() > start {
                Ok(())
            } else {
                Err(Reason::Unavailable)
            }
        } else {
            out.truncate(start);
            Err(Reason::Unavailable)
        };

        if self.runs_once && ledger.latest_use == Some(execution.batch) && is_free(ledger.content) {
            ledger.content = Content::Released;
            // SAFETY: its only execution has finished, and the one-time flag forbids another
            // (VUID-vkQueueSubmit-pCommandBuffers-00070). `Released` keeps the drop from doing this
            // again.
            unsafe { self.slots.give_back() };
        }
        // A submit must not wait for this either.
        drop(ledger);
        if let Some(slice) = copied {
            // SAFETY: the batch with the copy and its barrier to the host has finished, and the device is live.
            out.extend_from_slice(unsafe { slice.results() });
        }
        Poll::Ready(outcome)
    }
}

/// On the host path the slots are never left stale, so free slots have been reset there.
fn is_free(content: Content) -> bool {
    matches!(content, Content::Reset | Content::Stale)
}

impl Drop for Queries {
    fn drop(&mut self) {
        // Results are left in the slots only when the device is lost or the process ends. Those
        // blocks are not used again.
        if is_free(self.ledger.get_mut().content) {
            // SAFETY: the command buffer has been reset or freed, and each batch holds this until
            // it has finished.
            unsafe { self.slots.give_back() };
        }
    }
}
