//! Adds the layer's own command buffers to the program's submits.
//!
//! ```text
//! waits | RESET | the program's buffers… | COPY | signals + the layer's signal
//! waits | RESET | A B | COPY, RESET | A | COPY | …                                 (A is submitted twice)
//! ```
//!
//! Every execution of a recorded query is preceded by a reset, here or in a self-contained recording. A paused capture, a full buffer or a fault may drop the
//! copy, but never that. Only the program's submitting thread ever touches a queue, and it never waits.
//!
//! `plan` finds where a batch may be cut, `inserts` records what goes into the cuts, `batch` builds the copies of the
//! program's structures, and `submitter` drives the three for one call.

mod batch;
mod inserts;
mod own_buffers;
mod pending;
mod plan;
mod progress;
mod queue;
mod submitter;

pub use batch::SubmitBatch;
pub use pending::{Execution, Pending};
pub use progress::Progress;
pub use queue::Queue;
pub use submitter::release_queries_early;
