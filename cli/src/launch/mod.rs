//! Starts a program under the layer, and follows it until its captures are complete.

pub mod bypass;
mod death_save;
pub mod follower;
mod history;
mod journal;
pub mod loading;
mod naming;
mod outcome;
pub mod programs;
mod ring_mirrors;
mod sensors;
mod setup;
pub mod status_line;
mod watched;

pub use journal::Journal;
pub use outcome::{NOTHING_CAPTURED, Outcome, other_layer_warning, tell_if_no_ring_was_saved};
pub use ring_mirrors::RingMirrors;
pub use setup::Launch;
pub use watched::WatchedRun;
