//! Answers `tickline ctl`, on a thread of its own so that a stalled disk cannot hold up a stop.

use crate::lock::{Mutex, rank};
use crate::messages::say;
use crate::platform::{Descriptors, seccomp};
use crate::process::Process;
use crate::wait::wait_until;
use crate::{fault, platform};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tickline_control::platform::{Connection, Listener};
use tickline_control::seccomp::Calls;

/// The thread checks this often whether it is still wanted and can still be reached, and retries
/// whatever has failed.
const PERIOD: Duration = Duration::from_millis(250);
const LOCK_TIMEOUT: Duration = Duration::from_millis(50);

/// Only the thread itself has the socket's descriptor, so this is all that others know of it.
#[derive(Clone, PartialEq, Eq)]
enum State {
    Starting,
    Listening(PathBuf),
    Failing,
    Closed,
}

/// Stops listening when it is dropped.
pub struct ControlServer(Arc<Mutex<State, rank::ControlState>>);

impl ControlServer {
    pub fn start(
        process: &'static Process,
        answer: impl Fn(Connection) -> io::Result<()> + Send + 'static,
    ) -> Option<Self> {
        if !seccomp::allows(Calls::Control) {
            return None;
        }
        let server = Self(Arc::new(Mutex::new(State::Starting)));
        let state = server.0.clone();
        match platform::spawn(c"tickline-ctl", Descriptors::Own, move || {
            serve(process, &state, answer)
        }) {
            Ok(_) => {
                // A script that has seen the program start expects to reach it.
                wait_until(PERIOD, || {
                    server
                        .0
                        .try_lock()
                        .is_some_and(|state| *state != State::Starting)
                });
            }
            Err(error) => complain(&error),
        }
        Some(server)
    }
}

fn complain(error: &io::Error) {
    say(format_args!(
        "`tickline ctl`, F9 and F10 will not work: {error}"
    ));
}

fn serve(
    process: &Process,
    state: &Mutex<State, rank::ControlState>,
    answer: impl Fn(Connection) -> io::Result<()>,
) {
    let mut listener = None;
    // The program may put all threads under a filter at any time.
    while *state.lock() != State::Closed && seccomp::allows(Calls::Control) {
        if !listener.as_ref().is_some_and(Listener::is_reachable) {
            let mut state = state.lock();
            if *state == State::Closed {
                return;
            }
            let bound = Listener::bind_in(&process.control_folders, process.pid);
            if let (Err(error), State::Starting) = (&bound, &*state) {
                complain(error);
            }
            *state = bound.as_ref().map_or(State::Failing, |listener| {
                State::Listening(listener.path().into())
            });
            listener = bound.ok();
        }
        if listener
            .as_ref()
            .is_none_or(|listener| answer_next(listener, &answer).is_err())
        {
            std::thread::sleep(PERIOD);
        }
    }
}

fn answer_next(
    listener: &Listener,
    answer: impl Fn(Connection) -> io::Result<()>,
) -> io::Result<()> {
    if listener.wait(PERIOD)? && seccomp::allows(Calls::Control) {
        let connection = listener.accept()?;
        fault::contain(|| answer(connection));
    }
    Ok(())
}

impl Drop for ControlServer {
    /// The thread ends as soon as it wakes.
    fn drop(&mut self) {
        if let Some(mut state) = self.0.try_lock_for(LOCK_TIMEOUT)
            && let State::Listening(path) = std::mem::replace(&mut *state, State::Closed)
            && seccomp::allows(Calls::Control)
        {
            Listener::withdraw(&path);
        }
    }
}
