//! The state that belongs to the whole process. It is never freed, since Vulkan calls may come from
//! exit handlers.

use crate::{fault, platform};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use tickline_control::journal::{self, Milestone};

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(null_mut());

/// Who this process is, and how far it has got. A forked child gets a new one.
pub struct Process {
    pub pid: u32,
    pub program: String,
    /// It has made a surface or enabled frame marks, so submits no longer end frames.
    pub has_own_frames: AtomicBool,
    pub launch_folder: Option<PathBuf>,
    journal: Option<PathBuf>,
    milestones: AtomicU32,
}

impl Process {
    pub fn current() -> &'static Self {
        static HOOKS: Once = Once::new();
        loop {
            if let Some(process) = Self::existing() {
                return process;
            }
            HOOKS.call_once(|| {
                fault::install_panic_hook();
                // A forked child has none of the layer's threads and may have inherited held locks.
                // It starts afresh.
                extern "C" fn forget_parent() {
                    CURRENT.store(null_mut(), Ordering::Release);
                }
                platform::after_fork_in_child(forget_parent);
            });
            let process = Box::leak(Box::new(Self {
                pid: std::process::id(),
                program: platform::program_name(),
                has_own_frames: AtomicBool::new(false),
                launch_folder: std::env::var_os(journal::FOLDER_VARIABLE).map(PathBuf::from),
                journal: std::env::var_os(journal::VARIABLE).map(PathBuf::from),
                milestones: AtomicU32::new(0),
            }));
            // The loser of a race leaks its copy, and takes the winner's on the next turn.
            let _ =
                CURRENT.compare_exchange(null_mut(), process, Ordering::AcqRel, Ordering::Acquire);
        }
    }

    fn existing() -> Option<&'static Self> {
        // SAFETY: the pointer is null or a leaked `Process`.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    /// False for state that a forked child inherited.
    pub fn is_current(&self) -> bool {
        std::ptr::eq(self, CURRENT.load(Ordering::Relaxed))
    }

    /// Returns whether this is the first time.
    pub fn reach(&self, milestone: Milestone) -> bool {
        let bit = 1 << milestone as u32;
        let is_first = self.milestones.fetch_or(bit, Ordering::Relaxed) & bit == 0;
        if let Some(path) = self.journal.as_ref().filter(|_| is_first) {
            // The tool may be gone, and only its hints depend on this.
            let library = (milestone == Milestone::Instance)
                .then(own_library)
                .flatten();
            let _ = journal::append(
                path,
                &journal::Entry {
                    pid: self.pid,
                    program: self.program.clone(),
                    milestone,
                    library,
                },
            );
        }
        is_first
    }
}

fn own_library() -> Option<journal::Library> {
    let path = std::fs::canonicalize(platform::own_library_path()?).ok()?;
    Some(journal::Library {
        hash: xxhash_rust::xxh3::xxh3_64(&std::fs::read(&path).ok()?),
        path: path.to_string_lossy().into(),
    })
}
