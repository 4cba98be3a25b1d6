//! Programs that can be ended together with all that they started.

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// To clean up in, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// A process group, which is ended when this is dropped.
pub struct Job(Child);

impl Job {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        command.process_group(0).spawn().map(Self)
    }

    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let (group, asked) = (Pid::from_child(&self.0), Instant::now());
        let _ = kill_process_group(group, Signal::TERM);
        // Its leader stays in the group until it has been waited for.
        while self.status().is_ok() && test_kill_process_group(group).is_ok() {
            if asked.elapsed() > GRACE {
                let _ = kill_process_group(group, Signal::KILL);
                let _ = self.0.wait();
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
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
