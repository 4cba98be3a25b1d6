//! The control socket's messages. A connection carries one request and one answer, each a line of
//! JSON.

use crate::platform::{self, Connection, Endpoint};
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
}

pub fn ask(pid: u32, request: Request) -> io::Result<Status> {
    exchange(&platform::connect(pid)?, request, TIMEOUT)
}

impl Endpoint {
    pub fn ask(&self, request: Request) -> io::Result<Status> {
        self.ask_within(request, TIMEOUT)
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

pub fn answer(connection: &Connection, respond: impl FnOnce(Request) -> Status) -> io::Result<()> {
    send(connection, &respond(receive(connection, TIMEOUT)?))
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
