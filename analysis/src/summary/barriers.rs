//! The time of barriers after start-up, by their place and by what they wait for.

use super::scopes::PlaceId;
use rustc_hash::FxHashMap;
use tickline_capture::model::Detail;

/// Beyond these, barriers count only in the totals.
const MOST_KINDS: usize = 4096;

#[derive(Default)]
pub struct Barriers {
    /// By place and the hash of the detail.
    pub kinds: FxHashMap<(PlaceId, u64), BarrierKind>,
    pub count: u64,
    pub total_ns: u64,
    pub some_were_not_sampled: bool,
}

pub struct BarrierKind {
    pub detail: Detail,
    pub count: u64,
    pub total_ns: u64,
}

impl Barriers {
    pub fn add(&mut self, place: PlaceId, detail_hash: u64, detail: &Detail, ns: u64) {
        (self.count, self.total_ns) = (self.count + 1, self.total_ns.saturating_add(ns));
        if let Some(kind) = self.kinds.get_mut(&(place, detail_hash)) {
            (kind.count, kind.total_ns) = (kind.count + 1, kind.total_ns.saturating_add(ns));
        } else if self.kinds.len() < MOST_KINDS {
            self.kinds.insert((place, detail_hash), BarrierKind { detail: detail.clone(), count: 1, total_ns: ns });
        }
    }
}
