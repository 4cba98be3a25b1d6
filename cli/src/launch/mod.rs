//! Starts a program under the layer, and follows it until its captures are complete.

pub mod follower;
mod journal;
mod keeper;
mod last_save;
pub mod loading;
mod naming;
mod outcome;
pub mod programs;
mod sensors;
mod setup;
pub mod status_line;

pub use journal::Journal;
pub use keeper::Keeper;
pub use outcome::{NOTHING_CAPTURED, Outcome, other_layer_warning};
pub use setup::Launch;
