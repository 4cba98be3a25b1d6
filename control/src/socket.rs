//! The control socket's messages. A connection carries one request and one answer, each a line of
//! JSON.

use crate::platform::{Connection, Endpoint};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Duration;

/// Keeps a client that says nothing, or a program that is suspended, from holding up the other
/// side.
const TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_MESSAGE: u64 = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Start,
    Stop,
    Status,
    /// Writes the ring to a file.
    Save,
    /// This stops a capture that is running, starts one if none is, and saves a ring.
    Toggle,
    /// The answer is not a status, but the ring's mirror, for as long as the ring lasts.
    Mirror,
}

/// The numbers are those of `TicklineState` in `tickline.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u32)]
pub enum State {
    /// No capture has started yet.
    #[default]
    Waiting = 0,
    /// One starts with the next frame.
    Starting = 1,
    Capturing = 2,
    /// It takes no new frames, and waits for those that are on the GPU.
    Stopping = 3,
    /// Its file is finished. Another can be started.
    Stopped = 4,
}

impl State {
    pub fn name(self) -> &'static str {
        ["waiting", "starting", "capturing", "stopping", "stopped"][self as usize]
    }
}

/// The figures are those of the latest capture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub program: String,
    pub state: State,
    pub frames: u64,
    pub bytes: u64,
    pub file: Option<OsString>,
    /// This is the id of the `tickline run` that it descends from, which may have returned since.
    #[serde(default)]
    pub launcher: Option<u32>,
    /// This is there with `--ring`. `bytes` are then those in memory, and `file` is the latest that
    /// was saved.
    #[serde(default)]
    pub ring: Option<RingStatus>,
}

/// What the layer or the tool says at the end of a run whose ring is in no file.
pub const NOTHING_SAVED: &str = "nothing was saved: the ring ended without being written to a file";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RingStatus {
    pub files: u64,
    /// These count the triggers so far, and those among them whose file is finished or was refused.
    pub triggers: u64,
    pub settled_triggers: u64,
    /// Says why the latest of those is in no file.
    pub refusal: Option<String>,
}

impl Endpoint {
    pub fn ask(&self, request: Request) -> io::Result<Status> {
        self.ask_within(request, TIMEOUT)
    }

    /// What can then be read is the ring's mirror.
    pub fn ask_for_mirror(&self) -> io::Result<Connection> {
        let connection = self.connect()?;
        send(&connection, &Request::Mirror)?;
        connection.set_read_timeout(None).map(|()| connection)
    }

    pub fn ask_within(&self, request: Request, timeout: Duration) -> io::Result<Status> {
        Ok(Status {
            pid: self.pid,
            ..exchange(&self.connect()?, request, timeout)?
        })
    }
}

fn exchange(connection: &Connection, request: Request, timeout: Duration) -> io::Result<Status> {
    send(connection, &request)?;
    receive(connection, timeout)
}

pub fn receive_request(connection: &Connection) -> io::Result<Request> {
    receive(connection, TIMEOUT)
}

pub fn send_status(connection: &Connection, status: &Status) -> io::Result<()> {
    send(connection, status)
}

fn send(mut connection: &Connection, message: &impl Serialize) -> io::Result<()> {
    connection.set_write_timeout(Some(TIMEOUT))?;
    connection.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(connection: &Connection, timeout: Duration) -> io::Result<T> {
    connection.set_read_timeout(Some(timeout))?;
    let mut line = String::new();
    BufReader::new(connection.take(LONGEST_MESSAGE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
