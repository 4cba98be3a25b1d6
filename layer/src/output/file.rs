//! A capture's file, in its form as a `.tkl` or as a JSON timeline.

use crate::platform;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use tickline_capture::format::chunk;
use tickline_capture::read::Reader;
use tickline_capture::timeline::Timeline;
use tickline_capture::timeline::json::{self, JsonFormat};
use tickline_control::settings::names_a_timeline;

#[derive(PartialEq, Eq)]
pub enum Appended {
    Whole,
    NoRoom,
}

/// An output file that is valid after each append. Different threads may take turns at writing it.
pub struct CaptureFile {
    path: PathBuf,
    open: Option<OpenFile>,
    /// This leaves out a timeline's trailer.
    length: u64,
    timeline: Option<(Reader, Timeline<JsonFormat>)>,
    /// This is what the file has to start with, until its first chunk is written.
    header: Vec<u8>,
}

/// A descriptor may mean another file on another thread, so only the thread that opened it may use
/// it or close it. And where that thread has no table of its own, the program may have closed the
/// descriptor and been given it again.
struct OpenFile {
    file: ManuallyDrop<File>,
    thread: u32,
    identity: Option<platform::FileIdentity>,
}

impl OpenFile {
    fn new(file: File) -> Self {
        Self {
            identity: platform::file_identity(&file),
            file: ManuallyDrop::new(file),
            thread: platform::thread_id(),
        }
    }

    fn is_usable(&self) -> bool {
        self.thread == platform::thread_id()
            && platform::file_identity(&*self.file) == self.identity
    }
}

impl CaptureFile {
    /// Takes the first of the paths that is free, and so never overwrites.
    pub fn create(candidates: impl Iterator<Item = PathBuf>) -> io::Result<Self> {
        for path in candidates {
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(described(error, "create", &path)),
                Ok(file) => {
                    let timeline = names_a_timeline(&path)
                        .then(|| (Reader::default(), Timeline::new(JsonFormat::default())));
                    let open = Some(OpenFile::new(file));
                    return Ok(Self {
                        path,
                        open,
                        length: 0,
                        timeline,
                        header: chunk::file_header(),
                    });
                }
            }
        }
        unreachable!("there are more names than files")
    }

    pub fn open_on_this_thread(&mut self) -> io::Result<()> {
        if !self.open.as_ref().is_some_and(OpenFile::is_usable) {
            self.open = Some(OpenFile::new(
                self.open_again()
                    .map_err(|error| described(error, "write", &self.path))?,
            ));
        }
        Ok(())
    }

    fn open_again(&self) -> io::Result<File> {
        let file = File::options().write(true).open(&self.path)?;
        // A timeline is longer by its trailer.
        let length = file.metadata()?.len();
        let is_as_left = if self.timeline.is_some() {
            length >= self.length
        } else {
            length == self.length
        };
        if is_as_left {
            Ok(file)
        } else {
            Err(io::Error::other("another file has taken its name"))
        }
    }

    pub fn close_on_this_thread(&mut self) {
        if let Some(open) = self.open.take_if(|open| open.is_usable()) {
            drop(ManuallyDrop::into_inner(open.file));
        }
    }

    pub fn remove(mut self) {
        self.close_on_this_thread();
        let _ = std::fs::remove_file(&self.path);
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> u64 {
        self.length
    }

    /// Refuses a chunk that would add more than `room` bytes. Only a closing record may follow
    /// that.
    pub fn append(&mut self, chunk: &[u8], room: u64) -> io::Result<Appended> {
        let header = std::mem::take(&mut self.header);
        let bytes = if header.is_empty() {
            chunk
        } else {
            &[&header, chunk].concat()
        };
        self.try_append(bytes, room)
            .map_err(|error| described(error, "write", &self.path))
    }

    fn try_append(&mut self, bytes: &[u8], room: u64) -> io::Result<Appended> {
        let file = &mut *self
            .open
            .as_mut()
            .expect("a sink is attached before it is written")
            .file;
        file.seek(SeekFrom::Start(self.length))?;
        let Some((reader, timeline)) = &mut self.timeline else {
            if bytes.len() as u64 > room {
                return Ok(Appended::NoRoom);
            }
            file.write_all(bytes)?;
            self.length += bytes.len() as u64;
            return Ok(Appended::Whole);
        };

        reader
            .feed(bytes, &mut |context, event| timeline.add(context, event))
            .map_err(io::Error::other)?;
        let mut text = std::mem::take(&mut timeline.format.text);
        let trailer = json::trailer(reader.context(), &reader.ending(), &timeline.sieve);
        let room = usize::try_from(room)
            .unwrap_or(usize::MAX)
            .saturating_sub(trailer.len());
        let appended = if text.len() > room {
            Appended::NoRoom
        } else {
            Appended::Whole
        };
        if appended == Appended::NoRoom {
            // A chunk's text is many times its size, so the events that do fit are worth keeping.
            text.truncate(
                text[..room]
                    .windows(2)
                    .rposition(|separator| separator == b",\n")
                    .unwrap_or(0),
            );
        }
        let events_length = text.len() as u64;
        text.extend(trailer.bytes());
        // The new events and the trailer replace the old trailer in one write, so the file is valid
        // between any two.
        file.write_all(&text)?;
        file.set_len(self.length + text.len() as u64)?;
        self.length += events_length;
        Ok(appended)
    }
}

pub fn described(error: io::Error, action: &str, path: &Path) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot {action} {}: {error}", path.display()),
    )
}
