//! The one reader of captures, finished or still growing.
//!
//! # Internals
//!
//! Bytes may arrive in pieces of any size. The unit of work is the chunk, so the events do not
//! depend on how the input was split. `records` reads a chunk twice: first for the evidence about
//! each device's clock, then in order. `expand` walks a submission's shapes, and `scopes` turns
//! what it meets into spans. `ahead` does all that on a thread of its own.
//!
//! A chunk depends on those before it for its clock, its shapes and its open labels. A [`Bookmark`]
//! notes just that, so that [`Replay`] can read the chunk alone and give the same events.

mod ahead;
mod bookmark;
mod chains;
mod context;
mod details;
mod events;
mod expand;
mod listener;
mod records;
mod scopes;
mod shapes;
mod sums;
mod titles;

pub use bookmark::{Bookmark, Replay};
pub use chains::{Chain, function_names, heaviest_chain};
pub use context::Context;
pub use titles::{TitleSource, shader_title};

use crate::format::chunk::{self, FILE_HEADER_BYTES, FILE_MAGIC};
use crate::format::{MAJOR_VERSION, MINOR_VERSION, Malformed};
use crate::model::{
    BlockCounts, Code, CpuSpan, Creation, Frame, MemoryChanges, MemoryUse, Names, OwnCpu, Peaks,
    QueueMark, Submission, Watch,
};
use listener::Listener;
use records::RecordReader;
use serde::{Deserialize, Serialize};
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
    unread: Vec<u8>,
    /// The offset of the first unread byte.
    offset: u64,
    unpacked: Vec<u8>,
    records: RecordReader,
    damage: Option<Malformed>,
    minor_version: u16,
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
            false if self.offset == 0 && self.unread.is_empty() => Err(ReadError::Empty),
            false => Err(ReadError::NoRecords),
        }
    }

    /// Feeds it all that `input` has for now.
    pub fn feed_from(
        &mut self,
        mut input: impl BufRead,
        mut visit: Visitor<'_>,
    ) -> Result<(), ReadError> {
        self.tell_of_all(&mut input, &mut visit)
    }

    fn tell_of_all(
        &mut self,
        input: &mut dyn BufRead,
        listener: &mut dyn Listener,
    ) -> Result<(), ReadError> {
        while let bytes @ [_, ..] = input.fill_buf()? {
            self.tell_of(bytes, listener)?;
            let length = bytes.len();
            input.consume(length);
        }
        Ok(())
    }

    pub fn context(&self) -> &Context {
        &self.records.context
    }

    /// Takes the next bytes of the file, and reports the events of every chunk that they complete.
    pub fn feed(&mut self, bytes: &[u8], mut visit: Visitor<'_>) -> Result<(), ReadError> {
        self.tell_of(bytes, &mut visit)
    }

    fn tell_of(&mut self, bytes: &[u8], listener: &mut dyn Listener) -> Result<(), ReadError> {
        if self.damage.is_some() {
            return Ok(());
        }
        self.unread.extend_from_slice(bytes);
        let mut used = 0;
        if self.offset == 0 {
            if !self.read_header()? {
                return Ok(());
            }
            used = FILE_HEADER_BYTES;
        }
        loop {
            match self.read_chunk(used, listener) {
                Ok(Some(length)) => used += length,
                Ok(None) => break,
                Err(cause) => {
                    self.damage = Some(cause);
                    break;
                }
            }
        }
        self.unread.drain(..used);
        self.offset += used as u64;
        Ok(())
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
            None if self.unread.is_empty() && self.context().closing.is_some() => Ending::Complete,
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
            .unread
            .iter()
            .zip(FILE_MAGIC)
            .all(|(&byte, magic)| byte == magic)
        {
            return Err(if self.unread.starts_with(b"{") {
                ReadError::Json
            } else {
                ReadError::NotACapture
            });
        }
        match self.unread.first_chunk().map(chunk::version) {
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

    fn read_chunk(
        &mut self,
        at: usize,
        listener: &mut dyn Listener,
    ) -> Result<Option<usize>, Malformed> {
        let length = chunk::decode(&self.unread[at..], &mut self.unpacked)?;
        if let Some(length) = length {
            let offset = self.offset + at as u64;
            let read = self.records.read(offset, &self.unpacked, listener);
            self.records
                .leave_bookmark(offset..offset + length as u64, listener);
            read?;
        }
        Ok(length)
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
