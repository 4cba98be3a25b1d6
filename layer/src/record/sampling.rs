//! Chooses the commands that are timed under `--budget`.
//!
//! The collector sets a rate for each pipeline. A recording adds up the rates of its commands, and
//! times the command at which the sum passes a whole number. So each command has exactly its rate
//! as its chance, and yet the number that are timed hardly varies from frame to frame.

use super::step::SHADER_SET;
use crate::pipelines::ShaderSet;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

/// Pipelines beyond this many share rates, which costs only precision.
const KEYS: usize = 4096;
/// Pipelines beyond this many may miss having their first calls timed.
const COUNTED_PIPELINES: usize = 1 << 18;
/// Each pipeline has this many calls timed whatever the rates are. The first is the only chance for
/// one that runs once, but may compile it, so the second is the first that stands for others.
const CALLS_ALWAYS_TIMED: u8 = 2;
/// 2³² divided by the golden ratio. Its multiples spread as evenly as any can, whatever the
/// program's own period is.
const GOLDEN_STEP: u32 = 0x9e37_79b9;
/// A pipeline's rate until the collector has seen it run. It is low, since what was affordable
/// before says nothing of the new work.
const FIRST_RATE: u32 = u32::MAX / 2048;

/// What a rate is kept under: a pipeline, or for commands without one their category.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SamplingKey(u32);

impl SamplingKey {
    pub const SLOTS: usize = KEYS;

    /// Its index in a table of [`Self::SLOTS`] entries.
    #[inline]
    pub fn slot(self) -> usize {
        self.0 as usize % KEYS
    }

    /// `pipeline` and `category` are as in a step of the recording that has these sets of shader
    /// objects.
    #[inline]
    pub fn new(pipeline: u32, category: u8, shader_sets: &[ShaderSet]) -> Self {
        let number = if pipeline == 0 {
            u32::from(category).wrapping_neg()
        } else if pipeline & SHADER_SET != 0 {
            let shaders = shader_sets[(pipeline & !SHADER_SET) as usize].0;
            shaders.into_iter().fold(0u32, |hash, shader| {
                hash.wrapping_mul(31).wrapping_add(shader)
            })
        } else {
            pipeline
        };
        Self(number)
    }
}

/// One device's rates, as fractions of 2³². The collector writes them, and recording threads read
/// them without a lock.
pub struct SamplingRates {
    by_key: Box<[AtomicU32]>,
    /// How many of each pipeline's first calls have been timed. Threads that race here time a few
    /// more.
    first_calls: Box<[AtomicU8]>,
    latest_start: AtomicU32,
}

impl Default for SamplingRates {
    fn default() -> Self {
        Self {
            by_key: (0..KEYS).map(|_| AtomicU32::new(FIRST_RATE)).collect(),
            first_calls: (0..COUNTED_PIPELINES).map(|_| AtomicU8::new(0)).collect(),
            latest_start: AtomicU32::new(0),
        }
    }
}

impl SamplingRates {
    /// The sum that a new recording starts from.
    pub fn start(&self) -> u32 {
        self.latest_start.fetch_add(GOLDEN_STEP, Relaxed)
    }

    /// Returns the rate for the next call, or `None` if that is a first call which is to be timed.
    #[inline]
    pub fn rate(&self, key: SamplingKey) -> Option<u32> {
        let first_calls = &self.first_calls[key.0 as usize % COUNTED_PIPELINES];
        let timed = first_calls.load(Relaxed);
        if timed < CALLS_ALWAYS_TIMED {
            first_calls.store(timed + 1, Relaxed);
            return None;
        }
        Some(self.by_key[key.slot()].load(Relaxed))
    }

    /// `share` is from 0 to 1.
    pub fn set(&self, key: SamplingKey, share: f64) {
        let rate = (share * f64::from(u32::MAX)) as u32;
        self.by_key[key.slot()].store(rate.max(1), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_many_pipelines_has_its_first_two_calls_timed() {
        let rates = SamplingRates::default();
        for pipeline in 1..10_000 {
            let key = SamplingKey::new(pipeline, 1, &[]);
            let calls = [(); 3].map(|()| rates.rate(key));
            assert_eq!(calls, [None, None, Some(FIRST_RATE)], "{pipeline}");
        }
    }
}
