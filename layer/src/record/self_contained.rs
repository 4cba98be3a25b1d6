//! Lets a one-time command buffer reset and copy its own queries.
//!
//! `submit` would add two command buffers for that, which can cost more than a small batch's own work. But a copy waits
//! for the work before it, so inside a batch it would stall the rest. Only a command buffer that was alone in its batch
//! the last time does this. Whatever it cannot do, `submit` still does.

use super::recorder::{Place, Recorder};
use crate::queries::Readback;

impl Recorder {
    /// Before its first action, when that is known to lie outside any pass. How many queries will follow is a guess.
    #[cold]
    pub(super) fn reset_own_queries(&mut self) {
        if self.no_queries.is_none() {
            // SAFETY: this is a primary of a family that can reset queries, and it is outside any pass.
            unsafe { self.slots.reset_ahead(self.buffer) };
        }
    }

    /// After its last query. It runs only once, so its results are never overwritten.
    pub(super) fn copy_own_results(&mut self, readback: &Readback) {
        let has_other_queries = self.secondaries.iter().any(|secondary| secondary.tree.has_queries);
        if self.place != Place::Outside || self.no_queries.is_some() || has_other_queries {
            return;
        }
        let slots = self.slots.settle();
        if slots.words() == 0 || slots.has_multiview_queries() {
            return;
        }
        self.own_results = readback.slice_for_recording(slots.words());
        if let Some(results) = &self.own_results {
            // SAFETY: it is outside any pass, all of the slots were written above, and the slice has room for them.
            unsafe {
                slots.record_copy(self.buffer, results.buffer(), results.first_word, false);
                slots.family.host_barrier(self.buffer);
            }
        }
    }
}
