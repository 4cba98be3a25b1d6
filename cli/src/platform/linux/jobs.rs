//! Programs that can be ended together with all that they started.

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::{HashMap, HashSet};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io};

/// A process has this long to clean up, before it is killed.
const GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck in a driver, or that belongs to root, may outlast a kill.
const LONGEST_END: Duration = Duration::from_secs(10);

/// A tree of processes, which is ended when this is dropped. Meanwhile this process must start no
/// other child, since the job reaps them all.
///
/// `timeout` leaves its process group and `setsid` its session, so the tree is followed by
/// parentage. This process adopts the orphans, which keeps them in it.
pub struct Job {
    first: u32,
    /// These are children from before the job, such as those of a shell that has called `exec`.
    strangers: Vec<Pid>,
    statuses: HashMap<u32, ExitStatus>,
}

struct Member {
    pid: Pid,
    parent: Pid,
    name: String,
}

impl Job {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        let strangers = descendants(&[]).iter().map(|it| it.pid).collect();
        Ok(Self {
            first: command.process_group(0).spawn()?.id(),
            strangers,
            statuses: HashMap::new(),
        })
    }

    /// Returns that of the first process.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        Ok(self.status_of_child(self.first))
    }

    /// This is known for the first process, and for one that has ended after its parent.
    pub fn status_of_child(&mut self, pid: u32) -> Option<ExitStatus> {
        self.reap();
        self.statuses.get(&pid).copied()
    }

    /// Returns the name of some process that is still there.
    pub fn survivor(&mut self) -> Option<String> {
        self.members().pop().map(|it| it.name)
    }

    fn members(&mut self) -> Vec<Member> {
        loop {
            let members = descendants(&self.strangers);
            // One that has ended since the list was begun may have started another first.
            if !self.reap() {
                return members;
            }
        }
    }

    /// Returns whether any child had ended.
    fn reap(&mut self) -> bool {
        let mut has_any_ended = false;
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            let status = ExitStatus::from_raw(status.as_raw());
            self.statuses.insert(pid.as_raw_pid() as u32, status);
            has_any_ended = true;
        }
        has_any_ended
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let started = Instant::now();
        let mut asked = HashSet::new();
        loop {
            let members = self.members();
            if members.is_empty() || started.elapsed() > LONGEST_END {
                return;
            }
            for Member { pid, .. } in members {
                if started.elapsed() > GRACE {
                    let _ = kill_process(pid, Signal::KILL);
                } else if asked.insert(pid) {
                    let _ = kill_process(pid, Signal::TERM);
                }
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Returns this process's descendants, parents first, but for the strangers and theirs.
fn descendants(strangers: &[Pid]) -> Vec<Member> {
    let read = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // It reads "PID (NAME) STATE PARENT", and the name may hold anything.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let parent = Pid::from_raw(rest.split_whitespace().nth(1)?.parse().ok()?)?;
        let name = name.into();
        (!strangers.contains(&pid)).then_some(Member { pid, parent, name })
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others = Vec::from_iter(entries.filter_map(read));
    let mut found = Vec::new();
    let mut parents = vec![getpid()];
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |it| it.parent == parent) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

/// A job does not get the terminal's Ctrl-C, so whoever started it has to end it.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        let has_come = Arc::new(AtomicBool::new(false));
        for signal in super::signals::unless_ignored(&[SIGINT, SIGTERM, SIGHUP]) {
            signal_hook::flag::register(signal, has_come.clone())?;
        }
        Ok(Self(has_come))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
