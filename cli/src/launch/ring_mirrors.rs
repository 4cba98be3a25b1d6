//! Keeps a copy of each launched program's ring, and saves it if the program dies.

use super::death_save::{self, RingCopy};
use super::{Journal, programs};
use crate::output::text;
use crate::platform;
use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::path::Path;
use std::process::ExitStatus;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tickline_capture::ring::mirror;
use tickline_control::journal::{Event, Milestone, RingState};
use tickline_control::settings::Settings;
use tickline_control::socket::State;

/// A dead program's connection may take a moment to end.
const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A signal reaches a launcher and its game at once, and either may be the first to end.
const DEATH_DELAY: Duration = Duration::from_millis(200);
/// A program that is stopped or busy may miss a search, and one may die before it is found.
const CHECK_PERIOD: Duration = Duration::from_secs(1);

pub struct RingMirrors<'a> {
    launcher: u32,
    /// This is the launched program, whose status will be known.
    child: Option<u32>,
    settings: &'a Settings,
    output: &'a Path,
    connections: Vec<Connection>,
    /// What each connection that has ended left, by the process's own id.
    copies: BTreeMap<u32, RingCopy>,
    /// How many starts of a ring the journal had at the latest search.
    starts: usize,
    next_check: Instant,
    has_saved: bool,
}

struct Connection {
    pid: u32,
    thread: JoinHandle<io::Result<RingCopy>>,
}

impl<'a> RingMirrors<'a> {
    pub fn new(
        launcher: u32,
        child: Option<u32>,
        settings: &'a Settings,
        output: &'a Path,
    ) -> Self {
        Self {
            launcher,
            child,
            settings,
            output,
            connections: Vec::new(),
            copies: BTreeMap::new(),
            starts: 0,
            next_check: Instant::now() + CHECK_PERIOD,
            has_saved: false,
        }
    }

    /// Whether it should be polled often, to connect before a ring's first frames.
    pub fn is_waiting(&self) -> bool {
        self.settings.ring.is_some() && self.connections.is_empty()
    }

    pub fn poll(&mut self, journal: &mut Journal) {
        journal.drain();
        if self.collect_copies(journal) {
            self.next_check = self.next_check.min(Instant::now() + DEATH_DELAY);
        }
        let starts = self.count_starts(journal);
        if std::mem::replace(&mut self.starts, starts) != starts {
            self.connect();
        }
        if Instant::now() < self.next_check {
            return;
        }
        self.next_check = Instant::now() + CHECK_PERIOD;
        for pid in journal.history().rings_in(RingState::Recording) {
            if self.is_connected(pid) {
                continue;
            }
            if platform::runs_with_layer(pid) {
                self.connect();
            } else if Some(pid) != self.child {
                self.await_disconnects(journal);
                if journal.history().rings[&pid] == RingState::Recording {
                    self.save(journal, pid, None);
                }
            }
        }
    }

    /// `status` is that of the launched program, if it has just ended.
    pub fn finish(mut self, journal: &mut Journal, status: Option<ExitStatus>) {
        let is_interrupted = status.is_some_and(platform::was_interrupted);
        let failure = status.filter(|status| !status.success() && !is_interrupted);
        if failure.is_some() {
            self.wait_while_any(DEATH_DELAY, |_| true);
        }
        // A program that dies soon after its first submit has told of its ring since the last poll.
        journal.drain();
        let mut ended = Vec::from_iter(journal.history().rings.keys().copied());
        ended.retain(|&pid| !platform::runs_with_layer(pid));
        self.await_disconnects(journal);
        for &pid in &ended {
            let is_child = Some(pid) == self.child;
            match journal.history().rings[&pid] {
                RingState::Stopped => {}
                _ if is_child && failure.is_some() => self.save(journal, pid, failure),
                RingState::Paused => {}
                RingState::Recording if is_child || is_interrupted => {
                    journal.add(pid, Event::Ring(RingState::Stopped));
                }
                RingState::Recording => self.save(journal, pid, None),
            }
        }
        // A script passes on the status of a program that has exited with a failure.
        if failure.is_some() && !self.has_saved {
            let history = journal.history();
            let mut latest_first = history.events.iter().rev().map(|it| it.pid);
            let has_exited =
                |pid: &u32| ended.contains(pid) && history.rings[pid] == RingState::Paused;
            if let Some(pid) = latest_first.find(has_exited) {
                self.save(journal, pid, failure);
            }
        }
    }

    /// A ring can be mirrored from its capture's start, which comes before its first work.
    fn count_starts(&self, journal: &Journal) -> usize {
        let history = journal.history();
        let entries = history.entries.iter();
        let started =
            entries.filter(|it| it.milestone == Milestone::Started && self.settings.ring.is_some());
        let events = history.events.iter();
        let resumed = events.filter(|it| it.event == Event::Ring(RingState::Recording));
        started.count() + resumed.count()
    }

    fn is_connected(&self, pid: u32) -> bool {
        self.connections.iter().any(|it| it.pid == pid)
    }

    fn connect(&mut self) {
        for (endpoint, status) in programs::launched_by(self.launcher) {
            let has_ring = status.ring.is_some() && status.state == State::Capturing;
            if has_ring && !self.is_connected(endpoint.pid) {
                let pid = endpoint.pid;
                let thread = std::thread::spawn(move || {
                    let stream = endpoint.ask_for_mirror()?;
                    let (process, ring) = mirror::receive(BufReader::new(&stream))?;
                    Ok(RingCopy { process, ring })
                });
                self.connections.push(Connection { pid, thread });
            }
        }
    }

    fn wait_while_any(&self, timeout: Duration, is_awaited: impl Fn(u32) -> bool) {
        let started = Instant::now();
        let is_open = |it: &Connection| !it.thread.is_finished() && is_awaited(it.pid);
        while self.connections.iter().any(is_open) && started.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Takes in all that the processes which have ended had sent.
    fn await_disconnects(&mut self, journal: &mut Journal) {
        self.wait_while_any(DISCONNECT_TIMEOUT, |pid| !platform::runs_with_layer(pid));
        journal.drain();
        self.collect_copies(journal);
    }

    /// Returns whether a connection has ended. One also does when it falls behind, and when its
    /// ring pauses or stops.
    fn collect_copies(&mut self, journal: &Journal) -> bool {
        let ended = Vec::from_iter(
            self.connections
                .extract_if(.., |it| it.thread.is_finished()),
        );
        let has_any_ended = !ended.is_empty();
        for copy in ended
            .into_iter()
            .filter_map(|it| it.thread.join().ok()?.ok())
        {
            // Of the processes that are done with Vulkan, only the latest and the child can still
            // turn out to have failed.
            self.copies.retain(|pid, _| {
                Some(*pid) == self.child
                    || journal.history().rings.get(pid) == Some(&RingState::Recording)
            });
            self.copies.insert(copy.process.pid, copy);
        }
        has_any_ended
    }

    fn save(&mut self, journal: &mut Journal, pid: u32, status: Option<ExitStatus>) {
        self.has_saved = true;
        let history = journal.history();
        if history.rings[&pid] == RingState::Paused && history.has_saved_failure(pid) {
            return;
        }
        journal.add(pid, Event::Ring(RingState::Stopped));
        let copy = self.copies.remove(&pid).unwrap_or_else(|| {
            let entry = journal.history().entries.iter().rfind(|it| it.pid == pid);
            RingCopy::empty(pid, entry.map_or("", |it| &it.program), self.settings)
        });
        let how = status.map_or(String::new(), |status| format!(" ({status})"));
        match death_save::write(self.settings, self.output, &copy, status) {
            Ok(path) => {
                let lack = if copy.ring.latest_work_ns() == 0 {
                    ". That was before any of its work had been measured"
                } else {
                    ""
                };
                let name = path.display();
                text::say(&format!(
                    "saved {name}, because the program died{how}{lack}"
                ));
                journal.add(pid, Event::CaptureOpened(path.clone()));
                journal.add(pid, Event::CaptureClosed(path));
                journal.name_closed_captures();
            }
            Err(error) => text::say(&format!(
                "the program died{how}, and its ring was not saved: {error:#}"
            )),
        }
    }
}
