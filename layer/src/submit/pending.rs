//! A batch that has been submitted, on its way to the collector.

use crate::queries::{Slice, Slots};
use crate::record::Recording;
use crate::session::Ticket;
use std::sync::Arc;
use tickline_capture::model::{Batch, Reason};

/// One run of a primary command buffer.
pub struct Execution {
    pub recording: Arc<Recording>,
    /// Why the results of its queries were not copied.
    pub unmeasured: Option<Reason>,
    /// Whether a timestamp of the layer's own comes just before it, and just after it.
    pub opens_bracket: bool,
    pub closes_bracket: bool,
}

impl Execution {
    pub fn is_copied_at_submit(&self) -> bool {
        self.unmeasured.is_none() && self.recording.own_results.is_none()
    }

    /// The results of a measured execution: its own, or the next of the batch's.
    ///
    /// # Safety
    /// The batch has finished, and the device is live.
    pub unsafe fn results<'a>(&'a self, of_batch: &mut &'a [u64]) -> &'a [u64] {
        match &self.recording.own_results {
            // SAFETY: by the contract. The recording has its copy and its barrier, and runs only once.
            Some(own) => unsafe { own.results() },
            None => of_batch.split_off(..self.recording.tree.words).unwrap_or_default(),
        }
    }
}

pub struct Pending {
    /// The queue's progress when it has finished. 0 if the layer added nothing, and so has nothing to wait for.
    pub value: u64,
    /// `None` if it belongs to no capture. It is still followed, for its labels and to keep its queries from reuse.
    pub ticket: Option<Ticket>,
    pub batch: Batch,
    pub executions: Vec<Execution>,
    pub brackets: Option<Slots>,
    /// The results of the executions that were copied at submit, in order, then those of the brackets unless the host reads those.
    pub results: Option<Slice>,
}

impl Pending {
    /// The results that were copied at submit, and the ticks of the brackets.
    ///
    /// # Safety
    /// The batch has finished, and the device is live.
    pub unsafe fn read(&self) -> (&[u64], Vec<Option<u64>>) {
        // SAFETY: by the contract. Brackets that were not copied were reset from the host.
        unsafe {
            let Some(results) = self.results.as_ref().map(|results| results.results()) else {
                return (&[], self.brackets.as_ref().map(|slots| slots.read_from_host()).unwrap_or_default());
            };
            let (words, ticks) = results.split_at(results.len() - self.brackets.as_ref().map_or(0, Slots::words));
            (words, ticks.iter().copied().map(Some).collect())
        }
    }
}
