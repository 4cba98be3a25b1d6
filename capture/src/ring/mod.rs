//! The latest part of a capture, kept in memory.
//!
//! A ring is a list of entries, with a [`Landmark`] every few seconds. After a landmark each device
//! starts a new segment, so all that follows one makes a capture by itself. The ring forgets from
//! one landmark to the next. A [`Cutter`] turns its entries into the chunks of a file, and `mirror`
//! sends them to another process.

mod cutter;
pub mod mirror;
#[cfg(test)]
mod tests;

pub use cutter::Cutter;

use crate::model::{Excerpt, Losses, Process};
use crate::write::{Chunk, Role};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

/// This is the reason in the closing record of a saved ring.
pub const SAVED: &str = "saved";
/// A window is longer than was asked, or a full ring emptier, by at most this part.
const LANDMARKS_PER_RING: u64 = 8;
/// Each landmark has every pipeline and shape encoded again.
const SHORTEST_STRETCH_NS: u64 = 250_000_000;
/// This is about what an entry takes besides its chunk's bytes.
const ENTRY_BYTES: u64 = 160;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    pub time_ns: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Landmark(Landmark),
    Chunk(Chunk),
    /// These are the totals since the ring began.
    Losses(Losses),
}

/// A place from which a capture can be cut.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Landmark {
    pub time_ns: u64,
    /// The wall-clock time, in milliseconds since 1970. It cannot be derived from `time_ns`, which
    /// stands still while a machine sleeps.
    pub wall_ms: u64,
    /// This frame had begun, so only the later ones follow whole. The ring's first landmark has
    /// none.
    pub open_frame: Option<u64>,
    pub losses: Losses,
}

pub struct Ring {
    limits: Limits,
    /// These are never forgotten.
    definitions: Vec<Arc<Entry>>,
    /// The first is a landmark.
    entries: VecDeque<Arc<Entry>>,
    /// This many entries have come before those, apart from definitions.
    forgotten: u64,
    bytes: u64,
    latest_landmark_ns: u64,
    bytes_since_landmark: u64,
    /// These two are of the latest submission. Time counts back from there, so that a program which
    /// has frozen keeps its last frames.
    latest_work_ns: u64,
    latest_frame: u64,
}

/// How much of a ring somebody has seen.
#[derive(Clone, Copy, Default)]
pub struct Position {
    definitions: usize,
    entries: Option<u64>,
}

/// A part of a ring, up to its end, that makes a capture.
pub struct Window {
    pub process: Process,
    pub entries: VecDeque<Arc<Entry>>,
    pub cutter: Cutter,
}

impl Window {
    /// This is for a ring that has no entries yet.
    pub fn empty(process: &Process) -> Self {
        Self {
            process: process.clone(),
            entries: VecDeque::new(),
            cutter: Cutter::after(&Landmark::default()),
        }
    }
}

impl Entry {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Chunk(chunk) => ENTRY_BYTES + chunk.bytes.len() as u64,
            _ => ENTRY_BYTES,
        }
    }

    fn landmark(&self) -> Option<&Landmark> {
        match self {
            Self::Landmark(landmark) => Some(landmark),
            _ => None,
        }
    }
}

impl Ring {
    /// Its first entry must be a landmark.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            definitions: Vec::new(),
            entries: VecDeque::new(),
            forgotten: 0,
            bytes: 0,
            latest_landmark_ns: 0,
            bytes_since_landmark: 0,
            latest_work_ns: 0,
            latest_frame: 0,
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn latest_work_ns(&self) -> u64 {
        self.latest_work_ns
    }

    pub fn latest_frame(&self) -> u64 {
        self.latest_frame
    }

    /// `most_bytes` is the most that a window may be asked to hold.
    pub fn wants_landmark(&self, now_ns: u64, most_bytes: u64) -> bool {
        let stretch_ns = (self.limits.time_ns / LANDMARKS_PER_RING).max(SHORTEST_STRETCH_NS);
        let is_overdue = now_ns >= self.latest_landmark_ns + stretch_ns
            && self.latest_work_ns > self.latest_landmark_ns;
        is_overdue
            || self.bytes_since_landmark >= self.limits.bytes.min(most_bytes) / LANDMARKS_PER_RING
    }

    /// Definitions may take half of the ring.
    pub fn has_room_for(&self, definitions: &Chunk) -> bool {
        let kept: u64 = self.definitions.iter().map(|entry| entry.bytes()).sum();
        kept + definitions.bytes.len() as u64 <= self.limits.bytes / 2
    }

    pub fn push(&mut self, entry: Arc<Entry>) {
        self.bytes += entry.bytes();
        match &*entry {
            Entry::Chunk(chunk) if chunk.role == Role::Definitions => self.definitions.push(entry),
            Entry::Landmark(landmark) => {
                self.latest_landmark_ns = landmark.time_ns;
                self.bytes_since_landmark = 0;
                self.entries.push_back(entry);
            }
            other => {
                if let Entry::Chunk(Chunk {
                    first: Some((_, time_ns)),
                    last_frame: Some(frame),
                    ..
                }) = *other
                {
                    self.latest_work_ns = self.latest_work_ns.max(time_ns);
                    self.latest_frame = self.latest_frame.max(frame);
                }
                self.bytes_since_landmark += entry.bytes();
                self.entries.push_back(entry);
            }
        }
        while let Some(count) = self.needless_entries() {
            self.bytes -= self
                .entries
                .drain(..count)
                .map(|entry| entry.bytes())
                .sum::<u64>();
            self.forgotten += count as u64;
        }
    }

    /// Counts those before the second landmark, if they are to go.
    fn needless_entries(&self) -> Option<usize> {
        let (count, second) = self.landmarks().nth(1)?;
        let is_old = second.time_ns.saturating_add(self.limits.time_ns) <= self.latest_work_ns;
        (is_old || self.bytes > self.limits.bytes).then_some(count)
    }

    fn landmarks(&self) -> impl Iterator<Item = (usize, &Landmark)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(|(at, entry)| Some((at, entry.landmark()?)))
    }

    /// Returns what has come since that position, and moves it to the end. `None` means that some
    /// of that has been forgotten already.
    pub fn since(&self, position: &mut Position) -> Option<Vec<Arc<Entry>>> {
        let seen = position
            .entries
            .unwrap_or(self.forgotten)
            .checked_sub(self.forgotten)?;
        let news = self.definitions[position.definitions..].iter();
        let news = news
            .chain(self.entries.range(seen as usize..))
            .cloned()
            .collect();
        *position = Position {
            definitions: self.definitions.len(),
            entries: Some(self.forgotten + self.entries.len() as u64),
        };
        Some(news)
    }

    /// Returns the longest window within `room` bytes, or else the shortest that there is.
    /// `process` describes the start of the whole ring, and `room_setting` is what limits the room.
    pub fn window(&self, process: &Process, room: u64, room_setting: &str) -> Option<Window> {
        let mut bytes = self.bytes;
        let mut start = None;
        for (at, entry) in self.entries.iter().enumerate() {
            if let Some(landmark) = entry.landmark() {
                start = Some((at, landmark));
                if bytes <= room {
                    break;
                }
            }
            bytes -= entry.bytes();
        }
        let (at, landmark) = start?;
        let is_short = landmark.open_frame.is_some()
            && landmark.time_ns.saturating_add(self.limits.time_ns) > self.latest_work_ns;
        let cause = if at > 0 { room_setting } else { "ring_size" };
        let (first_frame, partial_frame) = match landmark.open_frame {
            None => (0, process.partial_frame),
            Some(frame) if frame < self.latest_frame => (frame + 1, None),
            Some(frame) => (frame, Some(frame)),
        };
        let started = UNIX_EPOCH + Duration::from_millis(landmark.wall_ms);
        Some(Window {
            process: Process {
                started: humantime::format_rfc3339_millis(started).to_string(),
                started_ns: landmark.time_ns,
                partial_frame,
                excerpt: Some(Excerpt {
                    first_frame,
                    cut_short_by: is_short.then(|| cause.into()),
                }),
                ..process.clone()
            },
            entries: self
                .definitions
                .iter()
                .chain(self.entries.range(at..))
                .cloned()
                .collect(),
            cutter: Cutter::after(landmark),
        })
    }
}
