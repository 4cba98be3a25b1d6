//! The time of barriers after start-up, by their place and by what they wait for.

use super::scopes::PlaceId;
use rustc_hash::FxHashMap;
use tickline_capture::model::Detail;

/// Beyond these, barriers count only in the account.
const MOST_KINDS: usize = 4096;

#[derive(Default)]
pub struct Barriers {
    /// By place and the hash of the detail.
    pub kinds: FxHashMap<(PlaceId, u64), (Detail, BarrierTime)>,
}

#[derive(Default)]
pub struct BarrierTime {
    pub count: u64,
    measured_ns: f64,
    /// The part of that which their timestamps took.
    own_ns: f64,
}

impl BarrierTime {
    fn add(&mut self, ns: f64, own_ns: f64) {
        self.count += 1;
        self.measured_ns += ns;
        self.own_ns += own_ns;
    }

    /// Their time without that of their timestamps.
    pub fn programs_ns(&self) -> u64 {
        (self.measured_ns - self.own_ns) as u64
    }
}

impl Barriers {
    pub fn add(&mut self, place: PlaceId, detail_hash: u64, detail: &Detail, ns: f64, own_ns: f64) {
        let key = (place, detail_hash);
        if self.kinds.len() < MOST_KINDS || self.kinds.contains_key(&key) {
            self.kinds
                .entry(key)
                .or_insert_with(|| (detail.clone(), BarrierTime::default()))
                .1
                .add(ns, own_ns);
        }
    }
}
