//! Keeps a copy of each launched program's ring, so that it outlives a crash or a kill.

use super::{Journal, last_save, programs};
use crate::output::text;
use crate::platform;
use std::collections::BTreeSet;
use std::io::{self, BufReader};
use std::path::Path;
use std::process::ExitStatus;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tickline_capture::model::Process;
use tickline_capture::ring::{Ring, mirror};
use tickline_control::journal::{Place, PlaceKind};
use tickline_control::settings::Settings;
use tickline_control::socket::State;

/// A dead program's connection may take a moment to end.
const PATIENCE: Duration = Duration::from_secs(1);
/// Ctrl-C reaches a launcher and its game at once, and only the launcher's status shows that.
const DEATH_DELAY: Duration = Duration::from_millis(200);

/// A program that is stopped or busy may miss a search.
const SEARCH_PERIOD: Duration = Duration::from_secs(1);

pub struct Keeper<'a> {
    launcher: u32,
    /// This is the launched program, whose status will be known.
    child: Option<u32>,
    settings: &'a Settings,
    output: &'a Path,
    mirrors: Vec<Mirror>,
    ended: Vec<(Process, Ring, Instant)>,
    /// These two are how far the journal had got at the latest look, and at the latest search.
    journal_bytes: usize,
    rings_begun: usize,
    needs_search: bool,
    searched: Instant,
    /// These processes have a ring at work, by the journal.
    with_ring: BTreeSet<u32>,
}

struct Mirror {
    pid: u32,
    thread: JoinHandle<io::Result<(Process, Ring)>>,
}

impl<'a> Keeper<'a> {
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
            mirrors: Vec::new(),
            ended: Vec::new(),
            journal_bytes: 0,
            rings_begun: 0,
            needs_search: false,
            searched: Instant::now(),
            with_ring: BTreeSet::new(),
        }
    }

    pub fn take_turn(&mut self, journal: &mut Journal) {
        self.collect_ended();
        if std::mem::replace(&mut self.journal_bytes, journal.drain()) != self.journal_bytes {
            let mut begun = 0;
            for place in journal.places() {
                match place.kind {
                    PlaceKind::RingAtWork => {
                        begun += 1;
                        self.with_ring.insert(place.pid);
                    }
                    PlaceKind::RingAtRest => _ = self.with_ring.remove(&place.pid),
                    _ => {}
                }
            }
            self.needs_search |= std::mem::replace(&mut self.rings_begun, begun) != begun;
        }
        let is_due = |(process, _, since): &mut (Process, Ring, Instant)| {
            since.elapsed() >= DEATH_DELAY
                && (Some(process.pid) != self.child || platform::runs_with_layer(process.pid))
        };
        for (process, ring, _) in Vec::from_iter(self.ended.extract_if(.., is_due)) {
            self.save_if_dead(journal, &process, &ring, None);
        }
        if self.searched.elapsed() >= SEARCH_PERIOD {
            self.searched = Instant::now();
            let is_missed = |&pid: &u32| !self.has_mirror(pid) && platform::runs_with_layer(pid);
            self.needs_search |= self.with_ring.iter().any(is_missed);
        }
        if std::mem::take(&mut self.needs_search) {
            self.search();
        }
    }

    /// `status` is that of the launched program, if it has just ended.
    pub fn finish(mut self, journal: &mut Journal, status: Option<ExitStatus>) {
        let started = Instant::now();
        let is_ending = |mirror: &Mirror| {
            !mirror.thread.is_finished() && !platform::runs_with_layer(mirror.pid)
        };
        while self.mirrors.iter().any(is_ending) && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.collect_ended();
        if status.is_some_and(platform::was_interrupted) {
            return;
        }
        for (process, ring, _) in std::mem::take(&mut self.ended) {
            let own_status = status.filter(|_| Some(process.pid) == self.child);
            if !own_status.is_some_and(|it| it.success()) {
                self.save_if_dead(journal, &process, &ring, own_status);
            }
        }
    }

    fn has_mirror(&self, pid: u32) -> bool {
        self.mirrors.iter().any(|mirror| mirror.pid == pid)
    }

    fn search(&mut self) {
        for (endpoint, status) in programs::launched_by(self.launcher) {
            let has_ring = status.ring.is_some() && status.state == State::Capturing;
            if has_ring && !self.has_mirror(endpoint.pid) {
                let pid = endpoint.pid;
                let receive = move || mirror::receive(BufReader::new(&endpoint.ask_for_mirror()?));
                self.mirrors.push(Mirror {
                    pid,
                    thread: std::thread::spawn(receive),
                });
            }
        }
    }

    /// A mirror also ends when it falls behind, or when its ring is stopped and another begun.
    fn collect_ended(&mut self) {
        for mirror in self
            .mirrors
            .extract_if(.., |mirror| mirror.thread.is_finished())
        {
            if let Ok(Ok((process, ring))) = mirror.thread.join() {
                self.ended
                    .retain(|(earlier, ..)| earlier.pid != process.pid);
                self.ended.push((process, ring, Instant::now()));
                self.needs_search = true;
            }
        }
    }

    fn save_if_dead(
        &self,
        journal: &mut Journal,
        process: &Process,
        ring: &Ring,
        status: Option<ExitStatus>,
    ) {
        journal.drain();
        let places = Vec::from_iter(
            journal
                .places()
                .into_iter()
                .filter(|it| it.pid == process.pid),
        );
        let is_of_ring =
            |place: &&Place| matches!(place.kind, PlaceKind::RingAtWork | PlaceKind::RingAtRest);
        let was_at_work = places
            .iter()
            .rfind(is_of_ring)
            .is_some_and(|it| it.kind == PlaceKind::RingAtWork);
        if !was_at_work || status.is_none() && platform::runs_with_layer(process.pid) {
            return;
        }
        let how = status.map_or(String::new(), |status| format!(" ({status})"));
        match last_save::write(self.settings, self.output, &places, process, ring, status) {
            Ok(path) => {
                text::say(&format!(
                    "saved {}, because the program died{how}",
                    path.display()
                ));
                journal.name_own_capture(process.pid, path);
            }
            Err(error) => text::say(&format!(
                "the program died{how}, and its ring was not saved: {error:#}"
            )),
        }
    }
}
