//! A capture's file: its name, and its form as a `.tkl` or as a JSON timeline.

use super::Session;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tickline_capture::format::chunk;
use tickline_capture::read::Reader;
use tickline_capture::timeline::Timeline;
use tickline_capture::timeline::json::{self, JsonFormat};
use tickline_control::settings::names_a_folder;

#[derive(PartialEq, Eq)]
pub enum Refusal {
    NoRoom,
}

pub struct Output {
    path: PathBuf,
    file: File,
    /// Without a timeline's trailer.
    length: u64,
    timeline: Option<(Reader, Timeline<JsonFormat>)>,
    /// What the file has to start with, until its first chunk.
    header: Vec<u8>,
}

impl Output {
    /// Never overwrites: a name that is taken gets the process id, and then a count.
    pub fn create(session: &Session, started: SystemTime) -> io::Result<Self> {
        let pid = session.process.pid;
        let given = session.settings.output.clone().or(session.process.launch_folder.clone()).unwrap_or_default();
        let is_folder = given.as_os_str().is_empty() || names_a_folder(&given);
        let wanted = if is_folder { given.join(default_name(session, started)) } else { given };
        let wanted = std::path::absolute(&wanted).map_err(|error| described(error, "create", &wanted))?;
        let own_pid = if is_folder { String::new() } else { format!("-{pid}") };
        let suffixes =
            [String::new(), own_pid.clone()].into_iter().chain((2u64..).map(|count| format!("{own_pid}-{count}")));

        for path in suffixes.map(|suffix| with_suffix(&wanted, &suffix)) {
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(described(error, "create", &path)),
                Ok(file) => {
                    let is_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
                    let timeline = is_json.then(|| (Reader::default(), Timeline::new(JsonFormat::default())));
                    return Ok(Self { path, file, length: 0, timeline, header: chunk::file_header() });
                }
            }
        }
        unreachable!("there are more suffixes than files")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> u64 {
        self.length
    }

    /// Refuses a chunk that would add more than `room` bytes. Only a closing record may follow that.
    pub fn append(&mut self, chunk: &[u8], room: u64) -> io::Result<Option<Refusal>> {
        let header = std::mem::take(&mut self.header);
        let bytes = if header.is_empty() { chunk } else { &[&header, chunk].concat() };
        self.try_append(bytes, room).map_err(|error| described(error, "write", &self.path))
    }

    fn try_append(&mut self, bytes: &[u8], room: u64) -> io::Result<Option<Refusal>> {
        let Some((reader, timeline)) = &mut self.timeline else {
            if bytes.len() as u64 > room {
                return Ok(Some(Refusal::NoRoom));
            }
            self.file.write_all(bytes)?;
            self.length += bytes.len() as u64;
            return Ok(None);
        };

        reader.feed(bytes, &mut |context, event| timeline.add(context, event)).map_err(io::Error::other)?;
        let mut text = std::mem::take(&mut timeline.format.text);
        let trailer = json::trailer(reader.context(), &reader.ending(), &timeline.sieve);
        let room = usize::try_from(room).unwrap_or(usize::MAX).saturating_sub(trailer.len());
        let refusal = (text.len() > room).then_some(Refusal::NoRoom);
        if refusal.is_some() {
            // A chunk's text is many times its size, so the events that do fit are worth keeping.
            text.truncate(text[..room].windows(2).rposition(|separator| separator == b",\n").unwrap_or(0));
        }
        let events_length = text.len() as u64;
        text.extend(trailer.bytes());
        // The new events and the trailer replace the old trailer in one write, so the file is valid between any two.
        self.file.seek(SeekFrom::Start(self.length))?;
        self.file.write_all(&text)?;
        self.file.set_len(self.length + text.len() as u64)?;
        self.length += events_length;
        Ok(refusal)
    }
}

fn described(error: io::Error, action: &str, path: &Path) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}

fn default_name(session: &Session, started: SystemTime) -> String {
    let seconds = started
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
        .saturating_add_signed(session.utc_offset_seconds.into());
    let local = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string();
    let time = local.replace(['-', ':', 'Z'], "").replace('T', "-");
    let program = if session.settings.anonymous { "capture" } else { &session.process.program };
    format!("{program}-{time}-{}.tkl", session.process.pid)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path.file_stem().unwrap_or_default());
    name.push(suffix);
    if let Some(ending) = path.extension() {
        name.push(".");
        name.push(ending);
    }
    path.with_file_name(name)
}
