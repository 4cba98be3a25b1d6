//! Query slots, and the two ways in which their results reach the layer.
//!
//! A recording takes `slots` of each `kind` from the blocks of its family's `store`. Once it has
//! ended, its `ledger` says what those slots hold, so that the submitting thread and the collector
//! agree on who resets them and who takes their results. Results that the GPU has to copy go to
//! `readback` memory.

mod commands;
mod kind;
mod ledger;
mod readback;
mod slots;
mod store;
#[cfg(test)]
mod tests;

pub use commands::QueryCommands;
pub use kind::QueryKind;
pub use ledger::{Checkpoint, ExecutionId, Queries, QueuePoint};
pub use readback::{Destination, Readback, ReadbackCursor, SINGLE_USE_BYTES, ScratchImage, Slice};
pub use slots::{SlotAllocator, SlotCounts, Slots};
pub use store::{QueryStore, Slot};
