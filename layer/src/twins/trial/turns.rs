//! Says which variant runs next. Each has one turn in a round, and the order changes from round to round, so
//! that no period of the program's favours one.

use crate::lock::{Mutex, rank};
use crate::twins::Size;
use std::collections::HashMap;
use xxhash_rust::xxh3::xxh3_64;

/// Draws have pictures taken in each of these rounds and the next. A scene may need a while to settle.
const PICTURED_ROUNDS: [u64; 3] = [3, 15, 63];

#[derive(Default)]
pub struct Turns(Mutex<State, rank::TwinSchedule>);

#[derive(Default)]
struct State {
    calls: HashMap<Size, u64>,
    /// This is how many turns draws have had, and the frame of the latest.
    draw_turns: u64,
    frame: Option<u64>,
}

/// One turn of a pipeline's draws.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Turn {
    pub number: u64,
    /// This is an index among the variants that could be built.
    pub variant: usize,
    /// This is there if it gets pictures.
    pub series: Option<u32>,
}

/// Returns the numbers below `variants`, shuffled.
pub fn order(variants: usize, round: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..variants);
    order.sort_by_key(|&it| xxh3_64(bytemuck::bytes_of(&[round, it as u64])));
    order
}

/// The first calls of a size have their results compared, and then ever fewer, in no period.
pub fn is_checked(call: u64) -> bool {
    const FIRST_CALLS: u64 = 8;
    xxh3_64(&call.to_le_bytes()) % (call + 1) < FIRST_CALLS
}

impl Turn {
    pub fn of(number: u64, variants: usize) -> Self {
        let round = number / variants as u64;
        let series = PICTURED_ROUNDS
            .iter()
            .position(|&it| it == round || it + 1 == round);
        // A scene that alternates between two pictures must not pass for a still one.
        let order = match PICTURED_ROUNDS.iter().find(|&&it| it + 1 == round) {
            Some(&before) => order(variants, before).into_iter().rev().collect(),
            None => order(variants, round),
        };
        Self {
            number,
            variant: order[(number % variants as u64) as usize],
            series: series.map(|it| it as u32),
        }
    }
}

impl Turns {
    /// Returns how many dispatches of that size have come before.
    pub fn next_call(&self, size: Size) -> u64 {
        let mut state = self.0.lock();
        let calls = state.calls.entry(size).or_default();
        std::mem::replace(calls, *calls + 1)
    }

    /// All draws of one frame share a turn. Without a frame, this begins a new one.
    pub fn of_draws(&self, frame: Option<u64>) -> u64 {
        let mut state = self.0.lock();
        if std::mem::replace(&mut state.frame, frame) != frame || frame.is_none() {
            state.draw_turns += 1;
        }
        state.draw_turns - 1
    }
}
