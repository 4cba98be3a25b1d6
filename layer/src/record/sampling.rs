//! Chooses the commands that are timed under `--budget`.
//!
//! The collector sets a rate for each pipeline. A recording adds up the rates of its commands, and
//! times the command at which the sum passes a whole number. So each command has exactly its rate
//! as its chance, and yet the number that are timed hardly varies from frame to frame.

use super::step::SHADER_SET;
use crate::pipelines::ShaderSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Pipelines beyond this many share rates, which costs only precision.
const KEYS: usize = 4096;
/// Stands for a rate that has not been set.
const UNSEEN: u32 = 0;
/// 2³² divided by the golden ratio. Its multiples spread as evenly as any can, whatever the
/// program's own period is.
const GOLDEN_STEP: u32 = 0x9e37_79b9;
/// These hold until the collector has seen a frame.
const FIRST_RATE: u32 = u32::MAX / 2048;
const FIRST_DISCOVERIES: u32 = 16;

/// What a rate is kept under: a pipeline, or for commands without one their category.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SamplingKey(pub usize);

impl SamplingKey {
    pub const COUNT: usize = KEYS;

    /// `pipeline` and `category` are as in a step of the recording that has these sets of shader
    /// objects.
    #[inline]
    pub fn new(pipeline: u32, category: u8, shader_sets: &[ShaderSet]) -> Self {
        let number = if pipeline == 0 {
            (KEYS - usize::from(category)) as u32
        } else if pipeline & SHADER_SET != 0 {
            let shaders = shader_sets[(pipeline & !SHADER_SET) as usize].0;
            shaders.into_iter().fold(0u32, |hash, shader| {
                hash.wrapping_mul(31).wrapping_add(shader)
            })
        } else {
            pipeline
        };
        Self(number as usize % KEYS)
    }
}

/// One device's rates, as fractions of 2³². The collector writes them, and recording threads read
/// them without a lock.
pub struct SamplingRates {
    by_key: Box<[AtomicU32]>,
    /// The rate of a pipeline that the collector has not seen yet.
    usual: AtomicU32,
    /// How many new pipelines may still have their first call timed. That is the only chance for
    /// one that runs once.
    discoveries: AtomicU32,
    latest_start: AtomicU32,
}

impl Default for SamplingRates {
    fn default() -> Self {
        Self {
            by_key: (0..KEYS).map(|_| AtomicU32::new(UNSEEN)).collect(),
            usual: AtomicU32::new(FIRST_RATE),
            discoveries: AtomicU32::new(FIRST_DISCOVERIES),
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
        let rate = self.by_key[key.0].load(Relaxed);
        if rate != UNSEEN {
            return Some(rate);
        }
        let usual = self.usual.load(Relaxed);
        if self
            .discoveries
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            .is_err()
        {
            return Some(usual);
        }
        self.by_key[key.0].store(usual, Relaxed);
        None
    }

    /// `share` is from 0 to 1.
    pub fn set(&self, key: SamplingKey, share: f64) {
        self.by_key[key.0].store(fixed_point(share), Relaxed);
    }

    pub fn set_for_new_pipelines(&self, share: f64, discoveries: u32) {
        self.usual.store(fixed_point(share), Relaxed);
        self.discoveries.store(discoveries, Relaxed);
    }
}

fn fixed_point(share: f64) -> u32 {
    ((share * f64::from(u32::MAX)) as u32).max(1)
}
