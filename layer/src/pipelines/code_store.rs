//! Holds the code of every shader for `--shaders`, in bounded memory.
//!
//! A program usually destroys a module as soon as it has a pipeline, long before anybody knows
//! whether that will run. So all code is kept. Most programs' fits in memory. The rest goes to a
//! file without a name, which a thread writes so that the program never waits for the disk.

use crate::lock::{Condvar, Mutex, rank};
use crate::platform::{self, Descriptors};
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// This much stays in memory for good.
const RESIDENT_BYTES: usize = platform::within_address_space(16 << 20);
/// This much more may wait for the disk. Beyond that, code is lost.
const WAITING_BYTES: usize = platform::within_address_space(64 << 20);
const FILE_BYTES: u64 = 8 << 30;
const MOST_ENTRIES: usize = 1 << 20;
const READ_TIMEOUT: Duration = Duration::from_millis(200);

/// Takes code by its hash from any thread, and gives it back to the collector.
pub struct CodeStore {
    shared: Arc<Shared>,
    /// The file goes where the captures do, since a temporary folder is often in memory itself.
    folder: PathBuf,
}

pub enum Fetched {
    Code(Arc<[u8]>),
    /// The disk has not answered yet.
    Later,
    Lost,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State, rank::CodeStore>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    entries: HashMap<u64, Location>,
    resident_bytes: usize,
    /// These are in memory until the thread has written them, oldest first.
    waiting: VecDeque<u64>,
    waiting_bytes: usize,
    reading: Option<Reading>,
    has_thread: bool,
    is_dropped: bool,
}

#[derive(Clone)]
enum Location {
    Memory(Arc<[u8]>),
    File { offset: u64, length: usize },
}

/// Only the thread has the file's descriptor, so it reads for the collector too.
enum Reading {
    Asked(u64),
    Answered(u64, Option<Arc<[u8]>>),
}

impl CodeStore {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            shared: Arc::default(),
            folder,
        }
    }

    pub fn keep(&self, hash: u64, code: &[u8]) {
        let mut state = self.shared.state.lock();
        if state.entries.contains_key(&hash) || state.entries.len() >= MOST_ENTRIES {
            return;
        }
        if state.resident_bytes + code.len() <= RESIDENT_BYTES {
            state.resident_bytes += code.len();
        } else if state.waiting_bytes + code.len() <= WAITING_BYTES {
            state.waiting_bytes += code.len();
            state.waiting.push_back(hash);
            if !state.has_thread {
                let shared = self.shared.clone();
                let folder = self.folder.clone();
                let serve = move || shared.serve(&folder);
                state.has_thread =
                    platform::spawn(c"tickline-code", Descriptors::Own, serve).is_ok();
            }
            self.shared.changed.notify_all();
        } else {
            return;
        }
        state.entries.insert(hash, Location::Memory(code.into()));
    }

    /// This is for one thread at a time.
    pub fn fetch(&self, hash: u64) -> Fetched {
        let mut state = self.shared.state.lock();
        match state.entries.get(&hash) {
            None => return Fetched::Lost,
            Some(Location::Memory(code)) => return Fetched::Code(code.clone()),
            Some(Location::File { .. }) => {}
        }
        let is_answered =
            |state: &State| matches!(state.reading, Some(Reading::Answered(of, _)) if of == hash);
        if !is_answered(&state) {
            state.reading = Some(Reading::Asked(hash));
            self.shared.changed.notify_all();
            state = (self.shared.changed)
                .wait_timeout_while(state, READ_TIMEOUT, |it| !is_answered(it));
        }
        match state.reading.take() {
            Some(Reading::Answered(of, code)) if of == hash => {
                code.map_or(Fetched::Lost, Fetched::Code)
            }
            _ => Fetched::Later,
        }
    }
}

impl Drop for CodeStore {
    fn drop(&mut self) {
        self.shared.state.lock().is_dropped = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    /// This is the whole life of the store's thread. Code that cannot be written stays in memory
    /// and counts as waiting, so a full disk loses only what comes after the limit for that.
    fn serve(&self, folder: &Path) {
        let Ok(mut file) = nameless_file(folder) else {
            return;
        };
        let mut state = self.state.lock();
        let mut end = 0;
        while !state.is_dropped {
            if let Some(Reading::Asked(hash)) = state.reading {
                let location = state.entries.get(&hash).cloned();
                drop(state);
                let code = location.and_then(|location| read(&mut file, location).ok());
                state = self.state.lock();
                state.reading = Some(Reading::Answered(hash, code));
                self.changed.notify_all();
            } else if let Some(hash) = state.waiting.pop_front()
                && let Some(Location::Memory(code)) = state.entries.get(&hash).cloned()
            {
                drop(state);
                let is_written = end < FILE_BYTES && write(&mut file, end, &code).is_ok();
                state = self.state.lock();
                if is_written {
                    let offset = end;
                    let length = code.len();
                    state
                        .entries
                        .insert(hash, Location::File { offset, length });
                    state.waiting_bytes -= length;
                    end += length as u64;
                }
            } else {
                state = self.changed.wait(state);
            }
        }
    }
}

fn nameless_file(folder: &Path) -> io::Result<File> {
    let name = format!(".tickline-{}-{}", platform::thread_id(), platform::now_ns());
    let path = folder.join(name);
    let file = File::create_new(&path)?;
    std::fs::remove_file(path).map(|()| file)
}

fn write(file: &mut File, offset: u64, code: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(code)
}

fn read(file: &mut File, location: Location) -> io::Result<Arc<[u8]>> {
    match location {
        Location::Memory(code) => Ok(code),
        Location::File { offset, length } => {
            let mut code = vec![0; length];
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut code).map(|()| code.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wait::wait_until;

    const MIB: usize = 1 << 20;

    fn first_byte(store: &CodeStore, hash: u64) -> Option<u8> {
        loop {
            match store.fetch(hash) {
                Fetched::Code(code) => return Some(code[0]),
                Fetched::Lost => return None,
                Fetched::Later => {}
            }
        }
    }

    #[test]
    fn what_does_not_fit_in_memory_comes_back_from_the_disk() {
        let store = CodeStore::new(std::env::temp_dir());
        for hash in 0..40 {
            store.keep(hash.into(), &vec![hash; MIB]);
        }
        let is_written = || store.shared.state.lock().waiting_bytes == 0;
        assert!(wait_until(Duration::from_secs(60), is_written));
        let in_memory = |location: &&Location| matches!(location, Location::Memory(_));
        assert_eq!(
            store
                .shared
                .state
                .lock()
                .entries
                .values()
                .filter(in_memory)
                .count(),
            16
        );
        assert!((0..40).all(|hash| first_byte(&store, hash.into()) == Some(hash)));
    }

    #[test]
    fn without_a_disk_it_keeps_what_it_has_and_loses_the_rest() {
        let store = CodeStore::new("/no/such/folder".into());
        for hash in 0..81 {
            store.keep(hash.into(), &vec![hash; MIB]);
        }
        assert_eq!(
            [79, 80].map(|hash| first_byte(&store, hash)),
            [Some(79), None]
        );
    }
}
