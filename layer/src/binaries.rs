//! The paths of the binaries that the process has had loaded. They go to `tickline run`, which
//! searches them for names, and never into a capture.

use crate::lock::{Mutex, rank};
use crate::platform;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

/// A program that reloads its plugins under ever new names must not use ever more memory.
const MOST_PATHS: usize = 4096;

#[derive(Default)]
pub struct Binaries {
    /// This is the dynamic loader's count of loads at the latest scan.
    loads: AtomicU64,
    paths: Mutex<Paths, rank::Binaries>,
}

#[derive(Default)]
struct Paths {
    known: HashSet<PathBuf>,
    untold: Vec<PathBuf>,
}

impl Binaries {
    /// This costs next to nothing unless a library has been loaded since the last time.
    pub fn scan(&self) {
        let loads = platform::count_of_loads();
        if self.loads.swap(loads, Ordering::Relaxed) == loads {
            return;
        }
        for binary in platform::loaded_binaries() {
            self.add(binary);
        }
    }

    pub fn add(&self, path: PathBuf) {
        let mut paths = self.paths.lock();
        if paths.known.len() < MOST_PATHS && paths.known.insert(path.clone()) {
            // The program may change its working folder later.
            paths.untold.extend(std::path::absolute(path));
        }
    }

    pub fn take_untold(&self) -> Vec<PathBuf> {
        std::mem::take(&mut self.paths.lock().untold)
    }
}
