//! The twins of `tickline try`, which has one pipeline's variants run against its own code.
//!
//! # Internals
//!
//! `variants` builds a twin for each. The original's code gets one too, so that all are made alike.
//!
//! A kernel whose results are known is replayed: before the program's own call, `replay` saves what it
//! is about to overwrite, runs each variant, and restores that after each. `written` finds and copies
//! those results. Any other call is given to one variant, and `turns` says to which.

mod replay;
mod turns;
mod variants;
mod written;

pub use replay::{Check, Replay};
pub use turns::Turn;
pub use variants::{Variant, Variants};

use crate::lock::{Mutex, rank};
use crate::pictures::Shot;
use crate::process::Process;
use crate::queries::Slice;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tickline_control::journal::Event;
use tickline_control::trial::Plan;
use turns::Turns;

/// What one device has for the trial.
pub struct Trial {
    plan: &'static Plan,
    pub turns: Turns,
    told: Mutex<HashSet<Event>, rank::Replacements>,
}

/// What one recording holds for the trial.
#[derive(Default)]
pub struct TrialLog {
    pub variants: Vec<Arc<Variants>>,
    /// Replays save what they overwrite in the last of these.
    saved: Vec<Slice>,
    pub checks: Vec<Arc<Check>>,
    pub pictures: Vec<(Turn, Vec<Shot>)>,
    /// It gives some call to a variant, and the collector has seen it run.
    pub has_turns: bool,
    pub has_run: AtomicBool,
}

impl Trial {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            turns: Turns::default(),
            told: Mutex::default(),
        }
    }

    pub fn refuse(&self, variant: u32, cause: &str) {
        self.tell(Event::VariantRefused {
            variant,
            cause: cause.into(),
        });
    }

    /// The cause completes "It is unchecked, because…".
    pub fn note_unchecked(&self, cause: &str) {
        self.tell(Event::Unchecked {
            cause: cause.into(),
        });
    }

    pub fn note_fixed_turns(&self) {
        self.tell(Event::FixedTurns);
    }

    fn tell(&self, event: Event) {
        let is_new = self.told.lock().insert(event.clone());
        Process::current().tell(is_new.then_some(event));
    }
}

impl TrialLog {
    pub fn hold(&mut self, variants: &Arc<Variants>) {
        if !self.variants.iter().any(|it| Arc::ptr_eq(it, variants)) {
            self.variants.push(variants.clone());
        }
    }
}
