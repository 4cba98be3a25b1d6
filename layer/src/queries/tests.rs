//! How slots and readback memory are handed out.

use super::{
    ExecutionId, Queries, QueryKind, QueryStore, Readback, ReadbackCursor, SlotAllocator,
    SlotCounts,
};
use crate::driver::ResultPath;
use crate::driver::fake::{self, MOST_POOLS, MOST_VIEWS, POOLS};
use ash::vk::Handle;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::HashSet;
use std::sync::Arc;

fn store() -> Arc<QueryStore> {
    fake::with_device(|_, _, calls| {
        Arc::new(QueryStore::new(calls.clone(), ResultPath::Copy, MOST_VIEWS))
    })
}

fn allocator(store: &Arc<QueryStore>) -> SlotAllocator {
    SlotAllocator::new(store.clone(), &SlotCounts::default())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::with_cases(100) })]

    /// A driver that keeps a view mask writes up to `MOST_VIEWS` slots at each query, and must hit
    /// no other recording's.
    #[test]
    fn recordings_that_take_turns_never_share_a_slot(takes in prop::collection::vec((0..3usize, any::<bool>(), 1..=6u8), 0..600)) {
        let store = store();
        let mut allocators = [0, 1, 2].map(|_| allocator(&store));
let mut taken = HashSet::new();
let mut counts = [SlotCounts::default(); 3];
        let mut within_reach = [0, 1, 2].map(|_| HashSet::new());
        for (recording, is_timestamp, count) in takes {
            let kind = if is_timestamp { QueryKind::TIMESTAMP } else { QueryKind::statistics(QueryKind::OF_DISPATCHES) };
            let first = allocators[recording].take(kind, count).unwrap();
            let slots = |count: u32| (first.index..first.index + count).map(|index| (first.pool, index));
            prop_assert!(slots(count.into()).all(|slot| taken.insert(slot)));
            prop_assert!(first.index + MOST_VIEWS <= POOLS.with_borrow(|sizes| sizes[first.pool.as_raw() as usize - 1]));
            within_reach[recording].extend(slots(MOST_VIEWS));
            counts[recording][kind.index()] += u32::from(count);
        }
        for (one, other) in [(0, 1), (0, 2), (1, 2)] {
            prop_assert!(within_reach[one].is_disjoint(&within_reach[other]));
        }
        prop_assert_eq!(allocators.map(|allocator| allocator.finish().map(|slots| slots.counts()).unwrap_or_default()), counts);
    }
}

#[test]
fn a_recording_that_never_ends_gives_its_blocks_to_the_next() {
    let store = store();
    let fill = || {
        let mut allocator = allocator(&store);
        (0..5000)
            .take_while(|_| allocator.take(QueryKind::TIMESTAMP, 1).is_some())
            .count()
    };
    assert_eq!(fill(), 5000);
    MOST_POOLS.set(POOLS.with_borrow(Vec::len));
    assert_eq!(fill(), 5000);
    assert_eq!(
        allocator(&store).take(QueryKind::CLOSING_TIMESTAMP, 1),
        None
    );
}

#[test]
fn copied_queries_are_free_once_their_batch_has_finished() {
    with_readback(|take| {
        let store = store();
        let mut first = allocator(&store);
        assert!(first.make_room(QueryKind::TIMESTAMP, 1000).is_some());
        let slot = first.take(QueryKind::TIMESTAMP, 1);
        let queries = Queries::new(first.finish().unwrap(), false);
        MOST_POOLS.set(POOLS.with_borrow(Vec::len));
        let free_slots = || {
            let mut allocators = [allocator(&store), allocator(&store)];
            allocators.each_mut().map(|it| {
                it.make_room(QueryKind::TIMESTAMP, 1000)
                    .and_then(|()| it.take(QueryKind::TIMESTAMP, 1))
            })
        };
        let execution = ExecutionId::default();
        let reserve = |_| Ok(take(1).unwrap());
        queries.claim(execution, true, reserve);
        // SAFETY: the fake driver runs nothing.
        let release = |has_finished| unsafe { queries.release_if_copied(|_| has_finished) };
        release(true);
        assert_eq!(free_slots(), [None, None], "no copy is planned yet");
        queries.copy_after_execution(execution.batch, reserve);
        release(false);
        assert_eq!(free_slots(), [None, None]);
        release(true);
        release(true);
        drop(queries);
        assert_eq!(free_slots(), [slot, None]);
    });
}

const MIB_WORDS: usize = (1 << 20) / 8;

fn with_readback(test: impl FnOnce(&dyn Fn(usize) -> Option<super::Slice>)) {
    let readback =
        fake::with_device(|adapter, _, calls| Readback::new(adapter, calls, Vec::new())).unwrap();
    test(&|mib| readback.slice(&mut ReadbackCursor::default(), mib * MIB_WORDS));
}

#[test]
fn readback_memory_is_refused_past_its_budget_until_some_is_read() {
    with_readback(|take| {
        let mut unread = Vec::from_iter(std::iter::from_fn(|| take(16)).take(9));
        assert_eq!(unread.len(), 4);
        unread.pop();
        assert!(take(16).is_some());
    });
}

#[test]
fn a_page_that_was_larger_than_the_budget_does_not_lift_it() {
    with_readback(|take| {
        assert!(
            take(128).is_some(),
            "one submission may exceed the budget by itself"
        );
        let first = take(1);
        assert!(first.is_some() && take(1).is_none());
    });
}
