//! Finds the layer's state for a Vulkan handle.

use crate::lock::RwLock;
use crate::lock::rank::{self, Rank};
use ash::vk::Handle;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

const VACANT: u64 = 0;
const CLAIMED: u64 = u64::MAX;

/// A table for the recording path, which takes no lock to read or to write.
///
/// A hash of the handle picks one of `N` buckets. Each bucket is a list whose nodes are reused but
/// never unlinked, so a reader can walk it while others insert and remove. A handle that is
/// inserted twice, as drivers may hand out for equal objects, is there until it has been removed
/// twice.
pub struct HandleTable<const N: usize> {
    buckets: [Node; N],
}

struct Node {
    key: AtomicU64,
    value: AtomicU64,
    next: AtomicPtr<Node>,
}

impl Node {
    const fn new(key: u64, value: u64) -> Self {
        Self {
            key: AtomicU64::new(key),
            value: AtomicU64::new(value),
            next: AtomicPtr::new(null_mut()),
        }
    }
}

impl<const N: usize> HandleTable<N> {
    pub const fn new() -> Self {
        Self {
            buckets: [const { Node::new(VACANT, 0) }; N],
        }
    }

    /// A large table is made in place, since the program's thread may have little stack.
    pub fn boxed() -> Box<Self> {
        // SAFETY: a node of all zeros is a vacant one with no successor.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[inline]
    fn bucket(&self, key: u64) -> &Node {
        // Fibonacci hashing: the high bits of the product depend on all bits of the handle.
        &self.buckets
            [((u128::from(key.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * N as u128) >> 64) as usize]
    }

    #[inline]
    fn nodes(&self, key: u64) -> impl Iterator<Item = &Node> {
        // SAFETY: a linked node is freed only with the table.
        std::iter::successors(Some(self.bucket(key)), |node| unsafe {
            node.next.load(Ordering::Acquire).as_ref()
        })
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<u64> {
        if key == VACANT {
            None
        } else {
            self.get_unless_null(key)
        }
    }

    /// Every hook comes through here, so it is a plain loop, which compiles to fewer instructions
    /// than `nodes`.
    #[inline(always)]
    fn get_unless_null(&self, key: u64) -> Option<u64> {
        let mut node = self.bucket(key);
        while node.key.load(Ordering::Acquire) != key {
            std::hint::cold_path();
            // SAFETY: a linked node is freed only with the table.
            node = unsafe { node.next.load(Ordering::Acquire).as_ref() }?;
        }
        Some(node.value.load(Ordering::Relaxed))
    }

    pub fn insert(&self, key: u64, value: u64) {
        let claim = |node: &&Node| {
            node.key
                .compare_exchange(VACANT, CLAIMED, Ordering::Acquire, Ordering::Relaxed)
                .is_ok()
        };
        if let Some(node) = self.nodes(key).find(claim) {
            node.value.store(value, Ordering::Relaxed);
            node.key.store(key, Ordering::Release);
            return;
        }
        let node = Box::into_raw(Box::new(Node::new(key, value)));
        let _ = self
            .bucket(key)
            .next
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |second| {
                // SAFETY: the node is not linked yet, so nothing else can have freed it.
                unsafe { &*node }.next.store(second, Ordering::Relaxed);
                Some(node)
            });
    }

    pub fn update(&self, key: u64, value: u64) {
        let found = self
            .nodes(key)
            .filter(|node| node.key.load(Ordering::Acquire) == key);
        for node in found {
            node.value.store(value, Ordering::Relaxed);
        }
    }

    pub fn remove(&self, key: u64) -> Option<u64> {
        let claim = |node: &&Node| {
            node.key
                .compare_exchange(key, CLAIMED, Ordering::Acquire, Ordering::Relaxed)
                .is_ok()
        };
        let node = self.nodes(key).filter(|_| key != VACANT).find(claim)?;
        let value = node.value.load(Ordering::Relaxed);
        node.key.store(VACANT, Ordering::Release);
        Some(value)
    }
}

impl<const N: usize> Drop for HandleTable<N> {
    fn drop(&mut self) {
        for bucket in &mut self.buckets {
            let mut next = *bucket.next.get_mut();
            while !next.is_null() {
                // SAFETY: `insert` leaked this box and linked it once, and nothing else can reach
                // the table now.
                next = unsafe { Box::from_raw(next) }.next.into_inner();
            }
        }
    }
}

/// Owns the state of dispatchable objects, whose keys are unique in the process and never null.
pub struct StateTable<T, const N: usize> {
    table: HandleTable<N>,
    state: PhantomData<fn() -> T>,
}

impl<T, const N: usize> StateTable<T, N> {
    pub const fn new() -> Self {
        Self {
            table: HandleTable::new(),
            state: PhantomData,
        }
    }

    pub fn insert(&self, key: u64, state: T) {
        // A key that is still there belongs to an object that went with its parent. Somebody may
        // point to its state.
        self.table.remove(key);
        self.table.insert(
            key,
            Box::into_raw(Box::new(state)).expose_provenance() as u64,
        );
    }

    /// The pointer is valid until the key is removed. Vulkan's rules of synchronization say how it
    /// may be used.
    #[inline]
    pub fn get(&self, key: u64) -> Option<NonNull<T>> {
        NonNull::new(std::ptr::with_exposed_provenance_mut(
            self.table.get_unless_null(key)? as usize,
        ))
    }

    /// # Safety
    /// No pointer from [`get`](Self::get) for this key is used again.
    pub unsafe fn remove(&self, key: u64) -> Option<Box<T>> {
        // SAFETY: `insert` leaked this box, and only one caller can take its entry out of the
        // table.
        self.table.remove(key).map(|address| unsafe {
            Box::from_raw(std::ptr::with_exposed_provenance_mut(address as usize))
        })
    }
}

/// State for objects that no draw looks up. Like [`HandleTable`], it counts a handle that is handed
/// out twice.
pub struct Objects<T, L = rank::Objects> {
    entries: RwLock<FxHashMap<u64, (T, u32)>, L>,
}

impl<T, L> Default for Objects<T, L> {
    fn default() -> Self {
        Self {
            entries: RwLock::default(),
        }
    }
}

impl<T, L: Rank> Objects<T, L> {
    pub fn insert(&self, handle: impl Handle, state: T) {
        let mut entries = self.entries.write();
        let key = handle.as_raw();
        let owners = entries.get(&key).map_or(1, |(_, owners)| owners + 1);
        entries.insert(key, (state, owners));
    }

    pub fn remove(&self, handle: impl Handle) -> Option<T> {
        let mut entries = self.entries.write();
        let Entry::Occupied(mut entry) = entries.entry(handle.as_raw()) else {
            return None;
        };
        entry.get_mut().1 -= 1;
        (entry.get().1 == 0).then(|| entry.remove().0)
    }

    pub fn read<R>(&self, handle: impl Handle, read: impl FnOnce(&T) -> R) -> Option<R> {
        self.entries
            .read()
            .get(&handle.as_raw())
            .map(|(state, _)| read(state))
    }

    /// No object can be removed while `visit` has it.
    pub fn find_map<R>(&self, mut visit: impl FnMut(u64, &T) -> Option<R>) -> Option<R> {
        self.entries
            .read()
            .iter()
            .find_map(|(&handle, (state, _))| visit(handle, state))
    }

    pub fn get(&self, handle: impl Handle) -> Option<T>
    where
        T: Clone,
    {
        self.read(handle, T::clone)
    }

    pub fn change<R>(&self, handle: impl Handle, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.entries
            .write()
            .get_mut(&handle.as_raw())
            .map(|(state, _)| change(state))
    }

    pub fn take_all(&self) -> impl Iterator<Item = T> {
        std::mem::take(&mut *self.entries.write())
            .into_values()
            .map(|(state, _)| state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_stays_until_each_insert_is_removed() {
        let table = HandleTable::<3>::new();
        table.insert(7, 70);
        table.insert(7, 70);
        assert_eq!((table.remove(7), table.get(7)), (Some(70), Some(70)));
        assert_eq!(
            (table.remove(7), table.get(7), table.remove(7)),
            (Some(70), None, None)
        );
        assert_eq!((table.get(0), table.remove(0)), (None, None));
    }

    #[test]
    fn threads_that_share_buckets_see_only_their_own_values() {
        let table = HandleTable::<3>::new();
        std::thread::scope(|scope| {
            for thread in 1..=4u64 {
                let table = &table;
                scope.spawn(move || {
                    for round in 0..20_000 {
                        let keys = [0, 1, 2].map(|key| thread << 32 | (round + key));
                        for &key in keys.iter() {
                            table.insert(key, !key);
                        }
                        for key in keys {
                            assert_eq!(
                                (table.get(key), table.remove(key), table.get(key)),
                                (Some(!key), Some(!key), None)
                            );
                        }
                    }
                });
            }
        });
        assert!(
            (0..3).all(|bucket| table.nodes(bucket).count() <= 13),
            "nodes are reused"
        );
    }
}
