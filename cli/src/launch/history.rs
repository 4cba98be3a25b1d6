//! What the journal of a launch has said so far.

use super::sensors::Model;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use tickline_control::journal::{self, Entry, Event, Milestone, ProcessEvent, RingState};

#[derive(Default)]
pub struct History {
    pub entries: Vec<Entry>,
    pub events: Vec<ProcessEvent>,
    /// The latest capture under each name, unless that has been removed.
    pub captures: BTreeMap<PathBuf, Capture>,
    /// The state of each process's ring, once that has had work.
    pub rings: BTreeMap<u32, RingState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capture {
    /// This tells it from an earlier file under the same name.
    pub id: usize,
    pub pid: u32,
    pub is_closed: bool,
}

impl History {
    pub fn add_lines(&mut self, lines: &[u8]) {
        for entry in journal::parse::<Entry>(lines) {
            // The milestone comes with the first submit, so even an early death does not lack it.
            if entry.milestone == Milestone::Ring {
                self.rings.entry(entry.pid).or_insert(RingState::Recording);
            }
            self.entries.push(entry);
        }
        for event in journal::parse(lines) {
            self.add(event);
        }
    }

    fn add(&mut self, event: ProcessEvent) {
        let pid = event.pid;
        match &event.event {
            Event::CaptureOpened(path) => {
                let capture = Capture {
                    id: self.events.len(),
                    pid,
                    is_closed: false,
                };
                self.captures.insert(path.clone(), capture);
            }
            Event::CaptureClosed(path) => {
                if let Some(capture) = self.captures.get_mut(path).filter(|it| it.pid == pid) {
                    capture.is_closed = true;
                }
            }
            Event::CaptureRemoved(path) => _ = self.captures.remove(path),
            Event::Ring(state) => _ = self.rings.insert(pid, *state),
            _ => {}
        }
        self.events.push(event);
    }

    pub fn has(&self, milestone: Milestone) -> bool {
        self.entries.iter().any(|it| it.milestone == milestone)
    }

    /// Returns the ids of the processes whose ring is in that state.
    pub fn rings_in(&self, state: RingState) -> Vec<u32> {
        let matching = self.rings.iter().filter(|(_, it)| **it == state);
        matching.map(|(&pid, _)| pid).collect()
    }

    /// Whether the process has itself saved a hang or a lost device, since its ring last resumed.
    pub fn has_saved_failure(&self, pid: u32) -> bool {
        let latest_first = self.events.iter().rev().filter(|it| it.pid == pid);
        latest_first
            .take_while(|it| it.event != Event::Ring(RingState::Recording))
            .any(|it| matches!(&it.event, Event::FailureSaved(path) if self.captures.contains_key(path)))
    }

    pub fn binaries_of(&self, pid: u32) -> impl Iterator<Item = &Path> {
        self.events.iter().filter_map(move |it| match &it.event {
            Event::Binary(path) if it.pid == pid => Some(path.as_path()),
            _ => None,
        })
    }

    pub fn gpus_being_captured(&self) -> BTreeSet<Model> {
        let open = self.captures.values().filter(|it| !it.is_closed);
        let mut pids = self.rings_in(RingState::Recording);
        pids.extend(open.map(|it| it.pid));
        let model = |it: &ProcessEvent| match it.event {
            Event::Gpu {
                vendor_id,
                device_id,
            } if pids.contains(&it.pid) => Some((vendor_id, device_id)),
            _ => None,
        };
        self.events.iter().filter_map(model).collect()
    }
}
