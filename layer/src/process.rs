//! Who this process is, and what it tells the `tickline run` that launched it.

use crate::binaries::Binaries;
use crate::journal::Journal;
use crate::messages::{self, say};
use crate::per_process::{Generation, PerProcess};
use crate::{fault, platform};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering};
use tickline_control::journal::{self, Event, Milestone, ProcessEvent};
use tickline_control::platform::Folders;
use tickline_control::seccomp::CallSet;

static CURRENT: PerProcess<Process> = PerProcess::new();

/// All that the layer takes from the environment apart from its settings, and how far the process
/// has got.
pub struct Process {
    pub pid: u32,
    pub program: String,
    pub main_thread: u32,
    /// It has made a surface or enabled frame marks, so submits no longer end frames.
    pub has_own_frames: AtomicBool,
    /// A command buffer has had a label that ends a frame, so submits must look for those.
    pub has_frame_labels: AtomicBool,
    pub control_folders: Folders,
    /// These are the id and the working folder of `tickline run`.
    pub launcher: Option<u32>,
    pub launch_folder: Option<PathBuf>,
    journal: Option<Journal>,
    binaries: Binaries,
    milestones: AtomicU32,
    latest_gpu: AtomicU64,
    /// The set of calls that the user has been told the layer does without.
    told_of_calls: AtomicU8,
    generation: Generation,
}

impl Process {
    pub fn current() -> &'static Self {
        CURRENT.get_or_make(|| {
            messages::prepare();
            // A unit test that expects a panic would otherwise end the captures of all the others.
            if !cfg!(test) {
                fault::install_panic_hook();
            }
            Self {
                pid: std::process::id(),
                program: platform::program_name(),
                main_thread: platform::main_thread_id(),
                has_own_frames: AtomicBool::new(false),
                has_frame_labels: AtomicBool::new(false),
                control_folders: Folders::from_environment(),
                launcher: std::env::var(journal::LAUNCHER_VARIABLE)
                    .ok()
                    .and_then(|pid| pid.parse().ok()),
                launch_folder: std::env::var_os(journal::FOLDER_VARIABLE).map(PathBuf::from),
                journal: std::env::var_os(journal::VARIABLE).map(|path| Journal::new(path.into())),
                binaries: Binaries::default(),
                milestones: AtomicU32::new(0),
                latest_gpu: AtomicU64::new(0),
                told_of_calls: AtomicU8::new(0),
                generation: Generation::current(),
            }
        })
    }

    /// This is false for state that a forked child inherited.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.generation.is_current()
    }

    pub fn has_reached(&self, milestone: Milestone) -> bool {
        self.milestones.load(Ordering::Relaxed) & 1 << milestone as u32 != 0
    }

    pub fn reach(&self, milestone: Milestone) {
        self.note(milestone, None);
    }

    /// Tells the user, and also the tool, since the program's standard error may lead nowhere.
    pub fn fail(&self, milestone: Milestone, cause: String) {
        say(format_args!("{cause}"));
        self.note(milestone, Some(cause));
    }

    /// The user has been told of a panic already, but the tool has not.
    pub fn note_any_fault(&self) {
        if let Some(cause) = fault::message().filter(|_| !self.has_reached(Milestone::Fault)) {
            self.note(Milestone::Fault, Some(cause.into()));
        }
    }

    /// Tells the user of the calls that a seccomp filter has newly made the layer do without.
    pub fn tell_of_calls_left_out(&self) {
        let left_out = platform::seccomp::left_out();
        let told = CallSet::from_bits(
            self.told_of_calls
                .fetch_or(left_out.bits(), Ordering::Relaxed),
        );
        if let Some(notice) = left_out.without(told).notice() {
            say(format_args!("{notice}"));
        }
    }

    /// The journal stays open while there is a device, and no longer.
    pub fn note_devices(&self, has_any: bool) {
        if let Some(journal) = &self.journal {
            journal.keep_open(has_any);
        }
    }

    /// Only the first time that a milestone is reached goes into the journal.
    pub fn note(&self, milestone: Milestone, cause: Option<String>) {
        let bit = 1 << milestone as u32;
        let is_first = self.milestones.fetch_or(bit, Ordering::Relaxed) & bit == 0;
        let Some(journal) = self.journal.as_ref().filter(|_| is_first) else {
            return;
        };
        let library_path = (milestone == Milestone::Instance)
            .then(platform::own_library_path)
            .flatten();
        let entry = journal::Entry {
            pid: self.pid,
            program: self.program.clone(),
            milestone,
            library: None,
            cause,
        };
        journal.write(move |file| {
            let library = library_path.as_deref().and_then(describe_library);
            let _ = journal::append(file, &[journal::Entry { library, ..entry }]);
        });
    }

    /// Notes the program and the libraries that are loaded now, since one of them may hold the
    /// shader that is being made and be unloaded soon after. It reads none of them.
    pub fn note_binaries(&self) {
        if self.journal.is_some() {
            self.binaries.scan();
        }
    }

    /// Notes a binary that a call stack leads through.
    pub fn note_binary(&self, path: PathBuf) {
        if self.journal.is_some() {
            self.binaries.add(path);
        }
    }

    /// Tells the tool of the binaries that have been noted since the last time.
    pub fn tell_of_binaries(&self) {
        self.tell(self.binaries.take_untold().into_iter().map(Event::Binary));
    }

    /// The tool reads that GPU's sensors. A program may make thousands of devices on the same one.
    pub fn tell_of_gpu(&self, vendor_id: u32, device_id: u32) {
        let model = u64::from(vendor_id) << 32 | u64::from(device_id);
        if self.latest_gpu.swap(model, Ordering::Relaxed) != model {
            self.tell([Event::Gpu {
                vendor_id,
                device_id,
            }]);
        }
    }

    /// Adds events to the journal, if there is one.
    pub fn tell(&self, events: impl IntoIterator<Item = Event>) {
        let Some(journal) = &self.journal else {
            return;
        };
        let pid = self.pid;
        let events = Vec::from_iter(events.into_iter().map(|event| ProcessEvent { pid, event }));
        if !events.is_empty() {
            journal.write(move |file| drop(journal::append(file, &events)));
        }
    }
}

fn describe_library(path: &Path) -> Option<journal::Library> {
    let path = std::fs::canonicalize(path).ok()?;
    let file = std::fs::File::open(&path).ok()?;
    Some(journal::Library {
        hash: journal::Library::hash_of(&file, file.metadata().ok()?.len()).ok()?,
        path: path.to_string_lossy().into(),
    })
}
