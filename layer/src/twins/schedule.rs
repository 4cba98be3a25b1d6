//! Chooses the calls that `--counts` counts.
//!
//! A frame with a twin has no times, so the counted calls are kept to a few frames. A pipeline gets a
//! turn once it has run in two frames, and again in each of the rounds that all pipelines share. In a
//! turn, each size that it has had is counted in the next frame that has it, with all its calls there.

use crate::driver::Adapter;
use crate::lock::{Mutex, rank};
use ash::vk;
use std::collections::HashMap;
use tickline_capture::model::TwinObstacle;
use tickline_control::settings::{Counting, Settings};

/// The first call may compile, and so it takes a second frame to time a pipeline.
const FRAMES_TIMED_FIRST: u32 = 2;
/// The first rounds begin this many frames after the capture's first draw or dispatch.
const EARLY_ROUNDS: [u64; 3] = [32, 128, 384];
const FRAMES_BETWEEN_LATER_ROUNDS: u64 = 512;
/// A twin may take 30 times as long as its original, and Windows resets a GPU after two seconds.
const MOST_NS_COUNTED_IN_A_FRAME: f64 = 50e6;
const NEGLIGIBLE_SHARE: f64 = 0.001;
const MOST_TIMED_SIZES: usize = 1 << 16;

/// A dispatch's group counts. Draws and indirect dispatches have none.
pub type Size = Option<[u32; 3]>;

/// When a call is being recorded.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Moment {
    pub capture: u64,
    pub frame: u64,
}

/// What all of a device's pipelines share.
pub struct Schedule {
    pub counts_all: bool,
    /// A software device has no timeout.
    has_timeout: bool,
    state: Mutex<State, rank::TwinSchedule>,
}

#[derive(Default)]
struct State {
    /// This is that of the running capture's first draw or dispatch.
    start: Moment,
    /// This has the latest frame with counted calls, and what those take without counting.
    counted_ns: (u64, f64),
    /// These go by the pipeline's number.
    longest_call_ns: HashMap<(u32, Size), f64>,
    total_ns: HashMap<u32, f64>,
    all_ns: f64,
}

impl Schedule {
    pub fn new(adapter: &Adapter<'_>, settings: &Settings) -> Self {
        Self {
            counts_all: settings.counts == Some(Counting::All),
            has_timeout: adapter.properties.device_type != vk::PhysicalDeviceType::CPU,
            state: Mutex::default(),
        }
    }

    /// Takes timed calls, each with its pipeline's number, its size and its time.
    pub fn note_times(&self, calls: &[(u32, Size, f64)]) {
        let state = &mut *self.state.lock();
        if state.longest_call_ns.len() > MOST_TIMED_SIZES {
            *state = State {
                start: state.start,
                ..State::default()
            };
        }
        for &(pipeline, size, ns) in calls {
            let longest_ns = state.longest_call_ns.entry((pipeline, size)).or_default();
            // The first call may have compiled, so it is no part of the total, and the second replaces it.
            let is_second = state.total_ns.get(&pipeline) == Some(&0.0);
            *longest_ns = if is_second { ns } else { longest_ns.max(ns) };
            state
                .total_ns
                .entry(pipeline)
                .and_modify(|total_ns| {
                    *total_ns += ns;
                    state.all_ns += ns;
                })
                .or_default();
        }
    }

    fn round_at(&self, now: Moment) -> u64 {
        let mut state = self.state.lock();
        if state.start.capture != now.capture {
            state.start = now;
        }
        let age = now.frame.saturating_sub(state.start.frame);
        let early = EARLY_ROUNDS.partition_point(|&start| start <= age) as u64;
        early + age.saturating_sub(EARLY_ROUNDS[2]) / FRAMES_BETWEEN_LATER_ROUNDS
    }

    /// Checks that such a call is worth a twin and is safe with one. Returns the time to [`reserve`](Self::reserve)
    /// for it, or `None` if that is not known yet.
    pub fn judge(&self, pipeline: u32, size: Size) -> Result<Option<f64>, TwinObstacle> {
        let state = self.state.lock();
        if state
            .total_ns
            .get(&pipeline)
            .is_some_and(|&ns| ns > 0.0 && ns < NEGLIGIBLE_SHARE * state.all_ns)
        {
            return Err(TwinObstacle::Negligible);
        }
        match state.longest_call_ns.get(&(pipeline, size)) {
            _ if !self.has_timeout => Ok(Some(0.0)),
            Some(&ns) if ns > MOST_NS_COUNTED_IN_A_FRAME => Err(TwinObstacle::TooLong),
            known => Ok(known.copied()),
        }
    }

    /// Returns whether the frame has room for one more counted call, which takes that long uncounted.
    pub fn reserve(&self, frame: u64, ns: f64) -> bool {
        let (latest_frame, counted_ns) = &mut self.state.lock().counted_ns;
        if std::mem::replace(latest_frame, frame) != frame {
            *counted_ns = 0.0;
        }
        let has_room = *counted_ns + ns <= MOST_NS_COUNTED_IN_A_FRAME;
        *counted_ns += if has_room { ns } else { 0.0 };
        has_room
    }
}

/// Follows one pipeline from frame to frame.
#[derive(Default)]
pub struct Turns {
    latest: Moment,
    /// In how many earlier frames of this capture it has run.
    frames: u32,
    round: u64,
}

impl Turns {
    /// Notes a call, and returns whether a turn begins with it.
    pub fn begins(&mut self, now: Moment, schedule: &Schedule) -> bool {
        let before = std::mem::replace(&mut self.latest, now);
        if before == now {
            return false;
        }
        self.frames = if before.capture == now.capture {
            self.frames.saturating_add(1)
        } else {
            0
        };
        let round = schedule.round_at(now);
        let is_new_round = std::mem::replace(&mut self.round, round) != round;
        self.frames == FRAMES_TIMED_FIRST || self.frames > FRAMES_TIMED_FIRST && is_new_round
    }
}

/// Whether one size of a pipeline is to be counted.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Due {
    #[default]
    No,
    /// This is in the next frame that has it.
    Next,
    In(u64),
}
