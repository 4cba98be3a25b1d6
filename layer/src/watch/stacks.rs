//! Decides whose call stacks are taken, for `--stacks`.

use super::roster::Roster;
use crate::platform::{Counters, SAMPLE_PERIOD_NS, Sampler, Unwinder};
use std::collections::BTreeMap;
use tickline_capture::model::{Address, StackTime, ThreadState, ThreadTime};

/// A sampler's ring is full after 35 ms.
pub const DRAIN_PERIOD_NS: u64 = 25_000_000;
const MOST_SAMPLERS: usize = 48;
/// A sampler makes each of its thread's turns dearer, so a thread must run for one part in this
/// many to get one, and loses it after a while without.
const BUSY_ONE_IN: u64 = 50;
const IDLE_LIFE_NS: u64 = 5_000_000_000;

pub struct Stacks {
    pub unwinder: Unwinder,
    /// Each has the time at which its thread was last busy.
    samplers: BTreeMap<u32, (Sampler, u64)>,
    /// This says why no more samplers can be opened.
    pub refusal: Option<String>,
    /// A blocked thread's stack holds for as long as its counters do.
    blocked: BTreeMap<u32, (Counters, Vec<Address>)>,
    buffer: Vec<u8>,
}

impl Stacks {
    pub fn new(unwinder: Unwinder) -> Self {
        Self {
            unwinder,
            samplers: BTreeMap::new(),
            refusal: None,
            blocked: BTreeMap::new(),
            buffer: Vec::new(),
        }
    }

    pub fn is_sampling(&self) -> bool {
        !self.samplers.is_empty()
    }

    /// Returns the samples since the last time.
    pub fn of_running(&mut self) -> Vec<StackTime> {
        let mut stacks = Vec::new();
        for (&thread, (sampler, _)) in &mut self.samplers {
            sampler.drain(&mut self.buffer, |sample| {
                stacks.push(StackTime {
                    thread,
                    state: ThreadState::Running,
                    ns: SAMPLE_PERIOD_NS,
                    addresses: self.unwinder.of_sample(&sample),
                })
            });
        }
        stacks
    }

    pub fn sample_the_busy(&mut self, roster: &Roster, times: &[ThreadTime], now_ns: u64) {
        self.samplers.retain(|thread, (_, busy_ns)| {
            roster.members.contains_key(thread) && now_ns < *busy_ns + IDLE_LIFE_NS
        });
        self.blocked
            .retain(|thread, _| roster.members.contains_key(thread));
        let is_busy =
            |it: &&ThreadTime| it.times[ThreadState::Running] * BUSY_ONE_IN > it.times.total_ns();
        for ThreadTime { thread, .. } in times.iter().filter(is_busy) {
            if let Some((_, busy_ns)) = self.samplers.get_mut(thread) {
                *busy_ns = now_ns;
            } else if self.refusal.is_none() && self.samplers.len() < MOST_SAMPLERS {
                match Sampler::open(*thread) {
                    Ok(sampler) => self
                        .samplers
                        .extend(sampler.map(|it| (*thread, (it, now_ns)))),
                    Err(cause) => self.refusal = Some(cause),
                }
            }
        }
    }

    /// Gives each thread's time in the state that it is blocked in now to the stack that it has
    /// now. An idle worker's stack tells nothing, so it is not read.
    pub fn of_blocked(&mut self, roster: &Roster, times: &[ThreadTime]) -> Vec<StackTime> {
        let stack = |&ThreadTime { thread, times, .. }: &ThreadTime| {
            let member = roster.members.get(&thread)?;
            let (counters, sighting) = (member.account.counters, member.account.sighting);
            let place = sighting
                .place
                .filter(|_| sighting.state != ThreadState::Waiting)?;
            if self
                .blocked
                .get(&thread)
                .is_none_or(|known| known.0 != counters)
            {
                let addresses = self.unwinder.of_blocked(place);
                member.probe.counters().filter(|&later| later == counters)?;
                self.blocked.insert(thread, (counters, addresses));
            }
            Some(StackTime {
                thread,
                state: sighting.state,
                ns: times[sighting.state],
                addresses: self.blocked[&thread].1.clone(),
            })
        };
        times.iter().filter_map(stack).collect()
    }
}
