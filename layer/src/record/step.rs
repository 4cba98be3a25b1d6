//! A recording's log: plain data, cheap to append to and to hash.

use crate::queries::QueryKind;
use bytemuck::{Pod, Zeroable};
use crossbeam_queue::ArrayQueue;

/// Set in a step's `pipeline` when the rest is an index into the recording's sets of shader
/// objects.
pub const SHADER_SET: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Tag(u8);

impl Tag {
    pub const STAMP: Self = Self(0);
    pub const COMMAND: Self = Self(1);
    /// Several commands of one category as one, whose number is the first argument. They are timed
    /// together or not at all. The second argument is how many more draws than commands there are,
    /// modulo 2³², since a multi-draw may also hold none.
    pub const AGGREGATE: Self = Self(2);
    /// The name's offset and length in the recording's bytes are the first two arguments, here and
    /// for a pass.
    pub const BEGIN_LABEL: Self = Self(3);
    pub const END_LABEL: Self = Self(4);
    pub const BEGIN_PASS: Self = Self(5);
    pub const SUSPEND_PASS: Self = Self(6);
    pub const RESUME_PASS: Self = Self(7);
    /// The first argument is one more than the index of the pass's pictures in the recording, or 0.
    pub const END_PASS: Self = Self(8);
    pub const EXECUTE: Self = Self(9);
    pub const BEGIN_SECONDARIES: Self = Self(10);
    pub const END_SECONDARIES: Self = Self(11);
    /// Two timestamps and perhaps a statistics query, around nothing. It is no part of the
    /// recording's shape.
    pub const EMPTY_QUERIES: Self = Self(12);
    pub const INSERT_LABEL: Self = Self(13);
}

/// Enums are held as their codes in the capture format.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    pub tag: Tag,
    pub category: u8,
    pub untimed: u8,
    pub uncounted: u8,
    pub command: u16,
    /// The counters of its statistics query.
    pub counters: u16,
    /// How many slots its timestamp takes, or 0 if it has none.
    pub stamp_slots: u8,
    /// How many slots its statistics query takes, or 0 if it has none.
    pub counter_slots: u8,
    pub counter_kind: QueryKind,
    /// 1 if its queries lie inside a render pass, where they have a cost of their own.
    pub is_in_pass: u8,
    pub pipeline: u32,
    pub arguments: [u32; 3],
    /// One more than the offset of its detail in the recording's bytes, or 0.
    pub detail: u32,
}

impl Step {
    #[inline]
    pub fn new(tag: Tag) -> Self {
        Self {
            tag,
            ..Self::default()
        }
    }
}

const SMALLEST_LOG: usize = 16;
const SIZE_CLASSES: usize = 18;
/// What each size class may hold idle, unless a few logs of that size are more.
const IDLE_STEPS: usize = 1 << 16;

/// Lends out logs by size, without a lock, so that recording allocates nothing once a program has
/// warmed up.
pub struct StepRecycler {
    /// Each of these fills several cache lines, so they are kept off the stack of the thread that
    /// makes the device.
    idle: Vec<ArrayQueue<Vec<Step>>>,
}

impl Default for StepRecycler {
    fn default() -> Self {
        Self {
            idle: Vec::from_iter((0..SIZE_CLASSES).map(|class| {
                ArrayQueue::new((IDLE_STEPS / (SMALLEST_LOG << class)).clamp(4, 256))
            })),
        }
    }
}

impl StepRecycler {
    pub fn take(&self, steps: usize) -> Vec<Step> {
        let capacity = steps.max(SMALLEST_LOG).next_power_of_two();
        self.class(capacity)
            .and_then(ArrayQueue::pop)
            .unwrap_or_else(|| Vec::with_capacity(capacity))
    }

    pub fn give_back(&self, mut log: Vec<Step>) {
        log.clear();
        if let Some(class) = self.class(log.capacity()) {
            let _ = class.push(log);
        }
    }

    #[cold]
    pub fn grow(&self, log: &mut Vec<Step>) {
        let mut larger = self.take(log.len() + 1);
        larger.extend_from_slice(log);
        self.give_back(std::mem::replace(log, larger));
    }

    fn class(&self, capacity: usize) -> Option<&ArrayQueue<Vec<Step>>> {
        self.idle
            .get((capacity / SMALLEST_LOG).checked_ilog2()? as usize)
    }
}
