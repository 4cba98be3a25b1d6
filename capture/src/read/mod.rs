//! The one reader of captures, finished or still growing.
//!
//! # Internals
//!
//! Bytes may arrive in pieces of any size. The unit of work is the chunk, so the events do not
//! depend on how the input was split. `records` reads a chunk twice: first for the evidence about
//! each device's clock, then in order. `draft` walks a submission's shapes, and `scopes` turns
//! what it meets into spans. `stages` shares all that among the cores.
//!
//! A chunk depends on those before it for its clock, its shapes and its open labels. A [`Bookmark`]
//! notes just that, so that [`Replay`] can read the chunk alone and give the same events.

mod bookmark;
mod chains;
mod context;
mod details;
mod devices;
mod draft;
mod events;
mod listener;
mod records;
mod scopes;
mod shapes;
mod stages;
mod sums;
mod titles;

pub use bookmark::{Bookmark, Replay};
pub use chains::{Chain, function_names, heaviest_chain};
pub use context::Context;
pub use stages::Stages;
pub use titles::{TitleSource, shader_title};

use crate::format::chunk::{self, FILE_HEADER_BYTES, FILE_MAGIC};
use crate::format::{MAJOR_VERSION, MINOR_VERSION, Malformed};
use crate::model::{
    BlockCounts, Code, CpuSpan, Creation, Frame, MemoryChanges, MemoryUse, Names, OwnCpu, Peaks,
    QueueMark, Submission, Watch,
};
use listener::Listener;
use records::{RecordReader, next_record};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, BufRead};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Submission(&'a Submission),
    /// Labels that were still open when their device's part of the capture ended. This is no batch
    /// of its own.
    OpenLabels(&'a Submission),
    Cpu(CpuSpan),
    OwnCpu(OwnCpu),
    /// Comes before the span of the call that created the pipelines.
    Creation(&'a Creation),
    Watch(&'a Watch),
    QueueMark(&'a QueueMark),
    Code(Code<'a>),
    /// Comes after the batch that it is of.
    BlockCounts(&'a BlockCounts),
    Frame(Frame),
    Memory(MemoryUse),
    MemoryChanges(&'a MemoryChanges),
    /// Replays the events since the previous one. Only from a reader [with
    /// bookmarks](Reader::with_bookmarks).
    Bookmark(&'a Bookmark),
}

/// It is called for each event. As a trait object, it lets all callers share one copy of the
/// reader.
pub type Visitor<'a> = &'a mut dyn FnMut(&Context, Event<'_>);

/// Why nothing at all can be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is empty")]
    Empty,
    #[error("it is not a Tickline capture")]
    NotACapture,
    #[error(
        "it is JSON, not a .tkl capture; a timeline opens in Perfetto, and the other commands need a .tkl"
    )]
    Json,
    #[error("it is cut off or damaged before its first record")]
    NoRecords,
    #[error(
        "it has format version {0}.{1}, and this Tickline reads version {MAJOR_VERSION}; a newer Tickline opens it"
    )]
    NewerVersion(u16, u16),
    #[error("it changed while it was being read")]
    Changed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// How the bytes so far end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Complete,
    /// There is no closing record: the capture is still growing, or its process was killed.
    Cut,
    /// Nothing from this offset on was read.
    Damaged {
        offset: u64,
        cause: String,
    },
}

#[derive(Default)]
pub struct Reader {
    /// The first `used` of these have been read.
    input: Vec<u8>,
    used: usize,
    /// This is the offset of the next of them in the file.
    offset: u64,
    /// The chunk that starts there, once it has been unpacked.
    chunk: Option<OpenChunk>,
    unpacked: Vec<u8>,
    records: RecordReader,
    damage: Option<Malformed>,
    minor_version: u16,
}

#[derive(Clone, Copy)]
struct OpenChunk {
    stored_length: usize,
    /// This is an offset among its unpacked records.
    next_record: usize,
}

impl Reader {
    pub fn with_bookmarks() -> Self {
        let mut reader = Self::default();
        reader.records.events.bookmark = Some(Bookmark::default());
        reader
    }

    /// Such a reader gives no events, and fills its context several times as fast.
    pub fn for_context_only() -> Self {
        let mut reader = Self::default();
        reader.records.skips_events = true;
        reader
    }

    /// Takes names that were found outside the capture. The capture's own come first.
    pub fn add_names(&mut self, names: Names) {
        self.records.context.add_names(names);
    }

    /// Takes peaks that were measured apart from the capture.
    pub fn set_peaks(&mut self, device: u32, peaks: Peaks) {
        self.records.context.peaks.insert(device, peaks);
    }

    /// See [`Context::set_labels`].
    pub fn set_labels(&mut self, labels: BTreeMap<String, String>) {
        self.records.context.set_labels(labels);
    }

    /// Takes what an earlier pass over the same capture has learnt, so that all things have
    /// their final names from the first event on.
    pub fn foresee_names(&mut self, whole: &Context) {
        let context = &mut self.records.context;
        context.devices.clone_from(&whole.devices);
        context.thread_names.clone_from(&whole.thread_names);
        context.labels.clone_from(&whole.labels);
        context.add_names(whole.names().clone());
        whole
            .pipelines()
            .for_each(|pipeline| context.add_pipeline(pipeline.clone()));
    }

    /// Whether enough has been read for a report, or why not.
    pub fn check_started(&self) -> Result<(), ReadError> {
        match self.records.has_process {
            true => Ok(()),
            false if self.offset == 0 && self.input.is_empty() => Err(ReadError::Empty),
            false => Err(ReadError::NoRecords),
        }
    }

    /// Feeds it all that `input` has for now.
    pub fn feed_from(
        &mut self,
        mut input: impl BufRead,
        mut visit: Visitor<'_>,
    ) -> Result<(), ReadError> {
        while self.step_through(&mut input, &mut visit)? {}
        Ok(())
    }

    /// This is the same on all cores, for a large input.
    pub fn feed_in_stages<Note>(
        &mut self,
        input: &mut (dyn BufRead + Send),
        stages: Stages<'_, Note>,
    ) -> Result<(), ReadError> {
        stages.run(Cow::Owned(self.context().clone()), |listener| {
            self.step_through(input, listener)
        })
    }

    /// Returns whether `input` may have more for now.
    fn step_through(
        &mut self,
        input: &mut dyn BufRead,
        listener: &mut dyn Listener,
    ) -> Result<bool, ReadError> {
        if self.step(listener) {
            return Ok(true);
        }
        let bytes = input.fill_buf()?;
        let length = bytes.len();
        self.take(bytes)?;
        input.consume(length);
        Ok(length > 0)
    }

    pub fn context(&self) -> &Context {
        &self.records.context
    }

    /// Takes the next bytes of the file, and reports the events of every chunk that they complete.
    pub fn feed(&mut self, bytes: &[u8], mut visit: Visitor<'_>) -> Result<(), ReadError> {
        self.take(bytes)?;
        while self.step(&mut visit) {}
        Ok(())
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), ReadError> {
        if self.damage.is_none() {
            self.input.drain(..std::mem::take(&mut self.used));
            self.input.extend_from_slice(bytes);
        }
        if self.offset == 0 && self.read_header()? {
            self.move_on(FILE_HEADER_BYTES);
        }
        Ok(())
    }

    fn move_on(&mut self, bytes: usize) {
        self.used += bytes;
        self.offset += bytes as u64;
    }

    /// How many bytes from the start of the file make up its header and its whole, sound chunks.
    pub fn whole_bytes(&self) -> u64 {
        self.offset
    }

    pub fn ending(&self) -> Ending {
        match self.damage {
            Some(cause) if self.minor_version > MINOR_VERSION => Ending::Damaged {
                offset: self.offset,
                cause: format!(
                    "{cause}; it has format {MAJOR_VERSION}.{}, which needs a newer Tickline",
                    self.minor_version
                ),
            },
            Some(cause) => Ending::Damaged {
                offset: self.offset,
                cause: cause.to_string(),
            },
            None if self.used == self.input.len() && self.context().closing.is_some() => {
                Ending::Complete
            }
            None => Ending::Cut,
        }
    }

    /// Says that no more bytes will come.
    pub fn finish(mut self, mut visit: Visitor<'_>) -> Result<(Context, Ending), ReadError> {
        self.check_started()?;
        self.records
            .events
            .end_all_devices(&self.records.context, &mut visit);
        self.records
            .leave_bookmark(self.offset..self.offset, &mut visit);
        let ending = self.ending();
        Ok((self.records.context, ending))
    }

    /// Returns whether all of it is there.
    fn read_header(&mut self) -> Result<bool, ReadError> {
        if !self
            .input
            .iter()
            .zip(FILE_MAGIC)
            .all(|(&byte, magic)| byte == magic)
        {
            return Err(if self.input.starts_with(b"{") {
                ReadError::Json
            } else {
                ReadError::NotACapture
            });
        }
        match self.input.first_chunk().map(chunk::version) {
            Some((major, minor)) if major > MAJOR_VERSION => {
                Err(ReadError::NewerVersion(major, minor))
            }
            Some((_, minor)) => {
                self.minor_version = minor;
                Ok(true)
            }
            None => Ok(false),
        }
    }

    /// Unpacks the next chunk, or reads its next record. Returns `false` once it needs more bytes.
    fn step(&mut self, listener: &mut dyn Listener) -> bool {
        if self.offset == 0 || self.damage.is_some() {
            return false;
        }
        let stepped = match self.chunk {
            None => self.open_chunk(listener),
            Some(chunk) => self.read_record(chunk, listener).map(|()| true),
        };
        stepped.unwrap_or_else(|cause| {
            self.close_chunk(listener);
            self.damage = Some(cause);
            false
        })
    }

    /// Returns whether all of it is there.
    fn open_chunk(&mut self, listener: &mut dyn Listener) -> Result<bool, Malformed> {
        let Some(stored_length) = chunk::decode(&self.input[self.used..], &mut self.unpacked)?
        else {
            return Ok(false);
        };
        self.chunk = Some(OpenChunk {
            stored_length,
            next_record: 0,
        });
        self.records
            .begin_chunk(self.offset, &self.unpacked, listener)?;
        Ok(true)
    }

    fn read_record(
        &mut self,
        mut chunk: OpenChunk,
        listener: &mut dyn Listener,
    ) -> Result<(), Malformed> {
        match next_record(&self.unpacked, &mut chunk.next_record)? {
            Some(record) => {
                self.chunk = Some(chunk);
                self.records.read(record, listener)
            }
            None => {
                self.close_chunk(listener);
                self.move_on(chunk.stored_length);
                Ok(())
            }
        }
    }

    fn close_chunk(&mut self, listener: &mut dyn Listener) {
        if let Some(chunk) = self.chunk.take() {
            let end = self.offset + chunk.stored_length as u64;
            self.records.leave_bookmark(self.offset..end, listener);
        }
    }
}

/// Reads a capture to its present end.
pub fn read_all(
    input: impl BufRead,
    mut visit: impl FnMut(&Context, Event<'_>),
) -> Result<(Context, Ending), ReadError> {
    let mut reader = Reader::default();
    reader.feed_from(input, &mut visit)?;
    reader.finish(&mut visit)
}
