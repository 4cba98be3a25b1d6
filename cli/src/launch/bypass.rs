//! Notices a program that opens the driver itself, and so bypasses the loader and every layer.
//!
//! Some libraries, such as ncnn, do that with the driver that one of the loader's variables names.

use crate::platform;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use tickline_control::journal::{self, Entry, Milestone};

/// Old loaders know only the second.
pub const DRIVER_VARIABLES: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
const SHORTEST_PERIOD: Duration = Duration::from_millis(5);
const LONGEST_PERIOD: Duration = Duration::from_millis(500);

/// Samples the libraries of a launch's processes, and notes in the journal one that has the driver
/// and no loader. It ends with the first that has either, or when the result is dropped. Returns
/// `None` if no variable names a driver.
pub fn start_probe(journal: &Path) -> Option<mpsc::Sender<()>> {
    let driver = DRIVER_VARIABLES.into_iter().find_map(driver_library)?;
    let journal = PathBuf::from(journal);
    let (running, stopped) = mpsc::channel();
    std::thread::spawn(move || {
        let started = Instant::now();
        let period = || (started.elapsed() / 8).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        while stopped.recv_timeout(period()) == Err(RecvTimeoutError::Timeout) {
            for process in platform::processes_of_launch(&journal) {
                let libraries = process.libraries();
                let has = |name: &str| libraries.iter().any(|it| it.starts_with(name));
                if has("libvulkan.so") {
                    return;
                }
                if has(&driver) {
                    let entry = Entry {
                        pid: process.pid,
                        program: process.name,
                        milestone: Milestone::LoaderBypassed,
                        library: None,
                        cause: None,
                    };
                    let _ =
                        journal::open(&journal).and_then(|file| journal::append(&file, &[entry]));
                    return;
                }
            }
        }
    });
    Some(running)
}

/// Returns the name of its library without the version, which a link may change.
fn driver_library(variable: &str) -> Option<String> {
    let manifest = std::fs::read(std::env::var_os(variable)?).ok()?;
    let manifest: Value = serde_json::from_slice(&manifest).ok()?;
    let path = Path::new(manifest["ICD"]["library_path"].as_str()?);
    let (stem, _) = path.file_name()?.to_str()?.split_once(".so")?;
    Some(format!("{stem}.so"))
}

/// Says how to keep such a program on the loader, if one of the variables is set. It takes the
/// value for one file's name, whereas the loader takes it for a list.
pub fn advice() -> Option<String> {
    let set = DRIVER_VARIABLES
        .into_iter()
        .filter(|it| std::env::var_os(it).is_some());
    let set = Vec::from_iter(set).join(" and ");
    let separator = if cfg!(windows) { "semicolon" } else { "colon" };
    (!set.is_empty()).then(|| {
        format!("Some programs do that when a variable names a driver: unset {set}, or end the value with a {separator}")
    })
}
