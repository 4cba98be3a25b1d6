//! Finds the heaps and the resources that grew, shrank or moved.

use super::{Held, MemoryDifference, Side};
use crate::report::{MemoryReport, ResourceKind, heap_in_words};
use crate::sentence::capitalised;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A size has to differ by both of these.
const LEAST_BYTES: u64 = 1 << 20;
const LEAST_SHARE: f64 = 0.05;

/// A heap has no kind.
type Key = (Option<ResourceKind>, String);

/// What has moved comes first, and then what differs most.
pub fn differences(old: &Side, new: &Side) -> Vec<MemoryDifference> {
    let (Some(old_memory), Some(new_memory)) = (of_median_run(old), of_median_run(new)) else {
        return Vec::new();
    };
    // A capture of an older format knows no resources, and the two drivers may number their heaps differently.
    let has_resources = !old_memory.resources.is_empty() && !new_memory.resources.is_empty();
    let layout = |memory: &MemoryReport| Vec::from_iter(memory.heaps.iter().map(|it| it.place));
    let has_like_heaps = layout(old_memory) == layout(new_memory);
    let [old, new] = [old_memory, new_memory].map(holdings);
    let is_comparable = |key: &&Key| {
        if key.0.is_some() {
            has_resources
        } else {
            has_like_heaps
        }
    };
    let difference = |key: &Key| {
        let [old, new] = [&old, &new].map(|side| side.get(key).copied());
        let [old_bytes, new_bytes] = [old, new].map(|it| it.map_or(0, |it| it.bytes));
        let has_moved = old.zip(new).is_some_and(|(old, new)| {
            has_like_heaps && old.heap != new.heap
                || old.place != new.place
                    && [old, new]
                        .iter()
                        .all(|it| it.place != crate::report::Place::Shared)
        });
        let (step, larger) = (old_bytes.abs_diff(new_bytes), old_bytes.max(new_bytes));
        let differs = step >= LEAST_BYTES && step as f64 >= LEAST_SHARE * larger as f64;
        (differs || has_moved && larger >= LEAST_BYTES).then(|| {
            (
                Reverse((has_moved, if has_moved { larger } else { step })),
                MemoryDifference {
                    name: key.1.clone(),
                    kind: key.0,
                    old,
                    new,
                    has_moved,
                },
            )
        })
    };
    let mut all = Vec::from_iter(
        BTreeSet::from_iter(old.keys().chain(new.keys()))
            .into_iter()
            .filter(is_comparable)
            .filter_map(difference),
    );
    all.sort_by_key(|it| it.0);
    all.into_iter().map(|it| it.1).collect()
}

fn of_median_run(side: &Side) -> Option<&MemoryReport> {
    let mut runs = Vec::from_iter(side.runs.iter().filter_map(|run| run.memory.as_ref()));
    runs.sort_by_key(|it| {
        it.heaps
            .iter()
            .map(|heap| heap.allocated_bytes)
            .fold(0, u64::saturating_add)
    });
    runs.get(runs.len() / 2).copied()
}

/// Resources of one name that lie in several heaps go by the heap that has most of them.
fn holdings(memory: &MemoryReport) -> BTreeMap<Key, Held> {
    let heaps = memory.heaps.iter().map(|it| {
        (
            (None, capitalised(&heap_in_words(it.heap, it.place))),
            Held {
                bytes: it.allocated_bytes,
                heap: it.heap,
                place: it.place,
            },
        )
    });
    let resources = memory.resources.iter().filter_map(|it| {
        Some((
            (Some(it.kind), it.name.clone()),
            Held {
                bytes: it.bytes,
                heap: it.heap?,
                place: it.place?,
            },
        ))
    });
    let mut all = BTreeMap::<Key, Held>::new();
    for (key, held) in heaps.chain(resources) {
        all.entry(key)
            .and_modify(|it| it.bytes = it.bytes.saturating_add(held.bytes))
            .or_insert(held);
    }
    all
}
