//! The order of the layer's locks, which debug builds check.
//!
//! A thread that holds a lock may wait only for those further down this list, so no two threads can
//! wait for each other. A lock that is only tried, or waited for with a timeout, may be taken at any
//! time.

use std::cell::Cell;

/// A place in the order. Each lock names one in its type.
pub trait Rank {
    const INDEX: u32;
}

macro_rules! ranks {
    ($($(#[$comment:meta])* $name:ident,)*) => {
        enum Index { $($name,)* }
        const NAMES: &[&str] = &[$(stringify!($name),)*];
        $(
            $(#[$comment])*
            pub enum $name {}

            impl Rank for $name {
                const INDEX: u32 = Index::$name as u32;
            }
        )*
    };
}

ranks! {
    Sources,
    ControlServer,
    ControlState,
    CollectorThread,
    /// Freeing a command buffer drops its recording, and with that its queries.
    CommandPools,
    Collector,
    Submitter,
    CollectorMode,
    DeferredPipelines,
    Streams,
    Inbox,
    Gate,
    Writer,
    OriginalShaderSets,
    Originals,
    /// A twin may be compiled under this.
    Original,
    TwinCompiler,
    TwinSchedule,
    LatestCounts,
    Swapchains,
    DescriptorPools,
    /// A set is described with the buffers and images that it refers to.
    DescriptorSets,
    Replacements,
    ModuleIdentifiers,
    Catalogue,
    /// Any other table of the program's objects.
    Objects,
    Inventory,
    Description,
    ShaderName,
    CodeStore,
    Fences,
    PendingBatches,
    Ledger,
    ReadbackPages,
    Uninstrumented,
    NewestFrame,
    WatchWindow,
    Ring,
    SaveQuota,
    /// Dropping the last lease on a capture takes this.
    Outbox,
    Binaries,
    Journal,
}

const _: () = assert!(NAMES.len() <= u64::BITS as usize);

// It has a bit for each rank that the thread holds a lock of.
thread_local!(static HELD: Cell<u64> = const { Cell::new(0) });

/// Panics in a debug build if the thread must not wait for a lock of that rank.
#[inline]
#[track_caller]
pub(super) fn check<R: Rank>() {
    if cfg!(debug_assertions)
        && let Some(held) = HELD.get().checked_ilog2().filter(|&held| held >= R::INDEX)
    {
        let [wanted, held] = [R::INDEX, held].map(|index| NAMES[index as usize]);
        panic!("the lock {wanted} is taken while {held} is held");
    }
}

/// Counts a rank as held by this thread, until it is dropped.
pub(super) struct Held {
    /// It is 0 if the thread held another lock of that rank already.
    bit: u64,
}

impl Held {
    #[inline]
    pub fn new<R: Rank>() -> Self {
        if !cfg!(debug_assertions) {
            return Self { bit: 0 };
        }
        let before = HELD.replace(HELD.get() | 1 << R::INDEX);
        Self {
            bit: 1 << R::INDEX & !before,
        }
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if cfg!(debug_assertions) {
            HELD.set(HELD.get() & !self.bit);
        }
    }
}
