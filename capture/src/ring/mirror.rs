//! Sends a ring to another process, whose copy then outlives the first.
//!
//! The stream has a line of JSON with a [`Head`], and then one for each entry. A chunk's bytes
//! follow its line.

use super::{Entry, Limits, Ring};
use crate::format::chunk::{self, CHUNK_HEADER_BYTES};
use crate::model::Process;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, Read, Write};

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub process: Process,
    pub limits: Limits,
}

pub fn send_head(out: &mut impl Write, head: &Head) -> io::Result<()> {
    send_line(out, head)
}

pub fn send(out: &mut impl Write, entry: &Entry) -> io::Result<()> {
    send_line(out, entry)?;
    match entry {
        Entry::Chunk(chunk) => out.write_all(&chunk.bytes),
        _ => Ok(()),
    }
}

/// Returns when the stream ends, however it does, with all the entries that came whole.
pub fn receive(mut input: impl BufRead) -> io::Result<(Process, Ring)> {
    let Head { process, limits } = receive_line(&mut input)?;
    let mut ring = Ring::new(limits);
    while let Ok(entry) = receive_entry(&mut input) {
        ring.push(entry.into());
    }
    Ok((process, ring))
}

fn receive_entry(input: &mut impl BufRead) -> io::Result<Entry> {
    let mut entry = receive_line(input)?;
    if let Entry::Chunk(chunk) = &mut entry {
        let mut header = [0; CHUNK_HEADER_BYTES];
        input.read_exact(&mut header)?;
        let length = chunk::stored_length(&header);
        header
            .chain(input.take(length.into()))
            .read_to_end(&mut chunk.bytes)?;
        chunk.bytes.shrink_to_fit();
        if chunk.bytes.len() - CHUNK_HEADER_BYTES < length as usize {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(entry)
}

fn send_line(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    out.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn receive_line<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
