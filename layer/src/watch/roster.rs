//! The program's threads, as the watcher follows them.

use super::account::{Account, Gap};
use crate::platform::{Counters, Probe, Probes, Sighting};
use std::collections::BTreeMap;
use tickline_capture::model::ThreadTime;

/// Each takes two descriptors, of the 1,024 that a table usually has.
const MOST_THREADS: usize = 400;
/// A thread's name is read this often while it runs, and at its first few turns, which is when most
/// threads set it.
const NAME_LIFE_NS: u64 = 5_000_000_000;
const EARLY_READINGS_OF_NAME: u32 = 3;
/// A program's own threads may have names that start alike, so these are listed whole.
const OWN_THREADS: [&[u8]; 8] = [
    b"tickline-mirror",
    b"tickline-gpu",
    b"tickline-write",
    b"tickline-watch",
    b"tickline-ctl",
    b"tickline-code",
    b"tickline-note",
    b"tickline-say",
];

pub struct Roster {
    probes: Probes,
    pub members: BTreeMap<u32, Member>,
    /// The caller takes these ids and names.
    pub new_names: Vec<(u32, Vec<u8>)>,
    pub is_overfull: bool,
}

pub struct Member {
    pub probe: Probe,
    pub account: Account,
    name: Vec<u8>,
    name_read_ns: u64,
    name_readings: u32,
}

impl Roster {
    pub fn new(probes: Probes) -> Self {
        Self {
            probes,
            members: BTreeMap::new(),
            new_names: Vec::new(),
            is_overfull: false,
        }
    }

    /// Returns what each thread has done since the previous look. Most threads have not moved, and
    /// cost one read.
    pub fn look(&mut self, now_ns: u64, elapsed_ns: u64, gap: Gap) -> Vec<ThreadTime> {
        let mut times = Vec::with_capacity(self.members.len());
        self.members.retain(|&thread, member| {
            let Some(counters) = member.probe.counters() else {
                return false;
            };
            let earlier = member.account.counters;
            let mut sighting = member.account.sighting;
            if counters != earlier {
                self.new_names
                    .extend(member.new_name(now_ns).map(|name| (thread, name)));
            }
            if member.is_the_layers() {
                member.account.counters = counters;
                return true;
            }
            // A thread that has been woken, but has had no core yet, shows no change in its
            // counters.
            let may_be_starved = gap == Gap::EndsAtTurn;
            if counters != earlier || !sighting.state.is_blocked() || may_be_starved {
                sighting = self.probes.sight(&member.probe);
            }
            times.push(ThreadTime {
                thread,
                times: member.account.advance(elapsed_ns, gap, counters, sighting),
                time_slices: counters.turns.saturating_sub(earlier.turns),
                lock_holder: sighting.lock_holder,
            });
            true
        });
        for time in times.iter_mut() {
            time.lock_holder
                .take_if(|holder| !self.members.contains_key(holder));
        }
        times
    }

    /// Finds the threads that have begun since the last time. They count from now on.
    pub fn enrol(&mut self, now_ns: u64) {
        for id in self.probes.thread_ids() {
            if self.members.contains_key(&id) {
                continue;
            }
            self.is_overfull |= self.members.len() >= MOST_THREADS;
            if self.members.len() < MOST_THREADS
                && let Ok(probe) = self.probes.open(id)
                && let Some(counters) = probe.counters()
            {
                let sighting = self.probes.sight(&probe);
                let mut member = Member::new(probe, counters, sighting);
                self.new_names
                    .extend(member.new_name(now_ns).map(|name| (id, name)));
                self.members.insert(id, member);
            }
        }
    }
}

impl Member {
    fn new(probe: Probe, counters: Counters, sighting: Sighting) -> Self {
        Self {
            probe,
            account: Account::new(counters, sighting),
            name: Vec::new(),
            name_read_ns: 0,
            name_readings: 0,
        }
    }

    fn is_the_layers(&self) -> bool {
        OWN_THREADS.contains(&&self.name[..])
    }

    fn new_name(&mut self, now_ns: u64) -> Option<Vec<u8>> {
        if self.name_readings >= EARLY_READINGS_OF_NAME && now_ns < self.name_read_ns + NAME_LIFE_NS
        {
            return None;
        }
        (self.name_readings, self.name_read_ns) = (self.name_readings.saturating_add(1), now_ns);
        self.name = self.probe.name().filter(|name| *name != self.name)?;
        (!self.is_the_layers()).then(|| self.name.clone())
    }
}
