//! Keeps the details of a command buffer's passes for its next recording.
//!
//! Describing a pass takes three look-ups under locks for each of its targets, and the driver has pushed all of that
//! out of the cache since the pass before. Yet most command buffers get the same passes in each frame.

use crate::record::Ordinal;
use smallvec::SmallVec;

/// All that a pass's detail depends on: the arguments of its command, and the revision of the objects that those name.
pub type PassKey = SmallVec<[u64; 16]>;

#[derive(Default)]
pub struct RecentPasses {
    /// These are keys and their details, in the order in which the passes began.
    passes: Vec<(Vec<u64>, Vec<u8>)>,
    /// This is `None` in a first recording. Many command buffers have no other, and would only pay for the copies.
    next: Option<usize>,
}

impl RecentPasses {
    pub fn rewind(&mut self, recording: Ordinal) {
        self.next = (recording == Ordinal::LaterRecording).then_some(0);
    }

    /// Appends the next pass's detail, from `describe` unless the same pass was at that place last time.
    #[inline(always)]
    pub fn write_detail(
        &mut self,
        key: &[u64],
        out: &mut Vec<u8>,
        describe: &dyn Fn(&mut Vec<u8>),
    ) {
        let Some(position) = self.next else {
            return describe(out);
        };
        self.next = Some(position + 1);
        if position == self.passes.len() {
            self.passes.push(Default::default());
        }
        let (known_key, detail) = &mut self.passes[position];
        if known_key != key {
            known_key.clear();
            detail.clear();
            describe(detail);
            known_key.extend(key);
        }
        out.extend_from_slice(detail);
    }
}
