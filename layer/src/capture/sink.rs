//! Where a capture's chunks go.

use super::StopReason;
use once_cell::sync::OnceCell;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use tickline_capture::model::{Hang, Losses, Trigger};
use tickline_capture::write::{Chunk, Records};

/// Why a sink did not take something. It has told the user already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It has room for nothing more but its closing record.
    Full,
    Failed,
}

/// One thread at a time uses a sink, and may block in it. That is not always the same thread.
pub trait Sink: Send {
    /// Gets ready for the calling thread to write. The first call creates the output.
    fn attach(&mut self) -> Result<(), Refusal>;

    fn write(&mut self, chunk: &Chunk) -> Result<(), Refusal>;

    /// These are the totals so far.
    fn write_losses(&mut self, losses: &Losses) -> Result<(), Refusal> {
        let mut records = Records::default();
        records.losses(losses);
        self.write(&records.take_chunk())
    }

    /// Returns true if a reader may later start from here, and so has to be told the threads' names
    /// again. This and the next three are of use only to a sink that does not keep everything.
    fn mark_landmark(&mut self) -> bool {
        false
    }

    fn note_trigger(&mut self, _trigger: Trigger) {}

    fn note_hang(&mut self, _hang: &Hang) {}

    /// Does a bounded part of any work of its own.
    fn catch_up(&mut self) {}

    /// Makes the output complete as it stands. More chunks may follow all the same.
    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal>;

    /// Lets go of whatever belongs to the calling thread.
    fn detach(&mut self);
}

/// How far a capture has got. Any thread can read this without waiting for the sink.
#[derive(Default)]
pub struct Extent {
    pub frames: AtomicU64,
    pub bytes: AtomicU64,
    pub path: OnceCell<PathBuf>,
    /// Once the sink is full, these are the first and the last frame that it has work of.
    pub frames_when_full: OnceCell<[u64; 2]>,
    /// This is the frame that has not ended yet.
    pub open_frame: AtomicU64,
    /// Each device starts a new segment when this has changed.
    pub landmarks: AtomicU64,
}
