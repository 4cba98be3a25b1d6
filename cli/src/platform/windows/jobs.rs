//! Programs that are followed or ended together with all that they started, and Ctrl-C.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::ptr::null;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tickline_control::platform::system::{checked, owned, threads_of};
use windows_sys::Win32::Foundation::{
    FALSE, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation, TRUE,
};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

/// Processes that are being ended still have their files open.
const END_TIMEOUT: Duration = Duration::from_secs(2);

fn new_job_with(process: HANDLE, limits: JOB_OBJECT_LIMIT) -> io::Result<OwnedHandle> {
    let mut settings = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    settings.BasicLimitInformation.LimitFlags = limits;
    // SAFETY: the settings are of that class and size, and a bad handle only makes a call fail.
    unsafe {
        let job = owned(CreateJobObjectW(null(), null()))?;
        checked(SetInformationJobObject(
            job.as_raw_handle(),
            JobObjectExtendedLimitInformation,
            (&raw const settings).cast(),
            size_of_val(&settings) as u32,
        ))?;
        checked(AssignProcessToJobObject(job.as_raw_handle(), process))?;
        Ok(job)
    }
}

/// Returns the ids of its processes.
fn members(job: HANDLE) -> Vec<u32> {
    /// This is `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room.
    #[repr(C)]
    struct List {
        assigned: u32,
        listed: u32,
        ids: [usize; 1024],
    }
    let mut list = List {
        assigned: 0,
        listed: 0,
        ids: [0; _],
    };
    // SAFETY: the list has that class's layout, and the size that is given.
    unsafe {
        QueryInformationJobObject(
            job,
            JobObjectBasicProcessIdList,
            (&raw mut list).cast(),
            size_of::<List>() as u32,
            std::ptr::null_mut(),
        )
    };
    Vec::from_iter(
        list.ids
            .iter()
            .take(list.listed as usize)
            .map(|&id| id as u32),
    )
}

/// A tree of processes, which is ended when this is dropped or the tool dies.
pub struct Job {
    first: Child,
    job: OwnedHandle,
}

impl Job {
    /// It starts suspended, so that it can start nothing before it is in the job.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut first = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        let job = new_job_with(first.as_raw_handle(), JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
            .inspect_err(|_| drop(first.kill()))?;
        for id in threads_of(first.id()) {
            // SAFETY: neither call takes a pointer.
            unsafe {
                ResumeThread(owned(OpenThread(THREAD_SUSPEND_RESUME, FALSE, id))?.as_raw_handle())
            };
        }
        Ok(Self { first, job })
    }

    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.first.try_wait()
    }

    /// Returns the name of some process that is still there.
    pub fn survivor(&mut self) -> Option<String> {
        let mut running = super::processes::processes_among(&members(self.job.as_raw_handle()));
        running.pop().map(|it| it.name)
    }

    /// A status is gone with the last handle to its process.
    pub fn status_of_child(&mut self, _: u32) -> Option<ExitStatus> {
        None
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let job = self.job.as_raw_handle();
        let asked = Instant::now();
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(job, 1) };
        while !members(job).is_empty() && asked.elapsed() < END_TIMEOUT {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Keeps Ctrl-C from ending this process. The console gives it to the program as well.
pub struct Interrupt(());

impl Interrupt {
    pub fn catch() -> io::Result<Self> {
        extern "system" fn note(event: u32) -> i32 {
            IS_INTERRUPTED.store(true, Ordering::Relaxed);
            [CTRL_C_EVENT, CTRL_BREAK_EVENT].contains(&event).into()
        }
        // SAFETY: the handler stays callable for as long as the process lives.
        checked(unsafe { SetConsoleCtrlHandler(Some(note), TRUE) }).map(Self)
    }

    pub fn has_come(&self) -> bool {
        IS_INTERRUPTED.load(Ordering::Relaxed)
    }
}

/// This is the job that `run` has put itself in. Wine cannot list a job without its handle.
static LAUNCH: OnceLock<OwnedHandle> = OnceLock::new();
/// This tells the process that stays behind which of its inherited handles is that job's.
const LAUNCH_VARIABLE: &str = "TICKLINE_RUN_JOB";

pub(super) fn members_of_launch() -> Vec<u32> {
    let own = LAUNCH.get().map(AsRawHandle::as_raw_handle);
    let inherited = || std::env::var(LAUNCH_VARIABLE).ok()?.parse().ok();
    own.or_else(|| inherited().map(std::ptr::without_provenance_mut))
        .map_or(Vec::new(), members)
}

pub(super) fn hand_down_launch(command: &mut Command) {
    if let Some(job) = LAUNCH.get().map(AsRawHandle::as_raw_handle) {
        // SAFETY: the handle is open.
        unsafe { SetHandleInformation(job, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) };
        command.env(LAUNCH_VARIABLE, job.addr().to_string());
    }
}

/// Outlives its child, and puts this process in a job so that all descendants can be listed. It
/// must be made before the child is.
pub struct Supervisor(());

impl Supervisor {
    pub fn new() -> anyhow::Result<Self> {
        Interrupt::catch()?;
        // SAFETY: the call takes nothing and cannot fail.
        let own = unsafe { GetCurrentProcess() };
        let _ = LAUNCH.set(new_job_with(own, JOB_OBJECT_LIMIT_BREAKAWAY_OK)?);
        Ok(Self(()))
    }

    pub fn wait(self, child: &mut Child) -> anyhow::Result<ExitStatus> {
        Ok(child.wait()?)
    }
}
