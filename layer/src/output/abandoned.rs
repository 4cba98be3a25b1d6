//! The sink that finishes a file whose writer the system has ended.

use crate::capture::{Extent, Refusal, Sink, StopReason};
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use tickline_capture::model::{Closing, Losses};
use tickline_capture::write::{Chunk, Records};
use tickline_control::settings::names_a_timeline;

struct AbandonedFile(File);

/// Cuts the file after that many bytes, which are whole chunks. A timeline cannot be taken up
/// again, and a ring has no file.
pub fn reopen_abandoned(extent: &Extent, whole_bytes: u64) -> Option<Box<dyn Sink>> {
    let path = extent.path.get().filter(|path| !names_a_timeline(path))?;
    let mut file = File::options().write(true).open(path).ok()?;
    file.set_len(whole_bytes).ok()?;
    file.seek(SeekFrom::End(0)).ok()?;
    Some(Box::new(AbandonedFile(file)))
}

impl Sink for AbandonedFile {
    fn attach(&mut self) -> Result<(), Refusal> {
        Ok(())
    }

    fn write(&mut self, chunk: &Chunk) -> Result<(), Refusal> {
        self.0.write_all(&chunk.bytes).map_err(|_| Refusal::Failed)
    }

    /// The directory went with the writer, so a reader has to do without.
    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal> {
        let mut records = Records::default();
        records.closing(&Closing {
            reason: reason.key().into(),
            losses,
            ..Closing::default()
        });
        self.write(&records.take_chunk())
    }

    fn detach(&mut self) {}
}
