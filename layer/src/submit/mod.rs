//! Passes the program's submits on, with what the layer's queries need.
//!
//! ```text
//! On the host path:
//!     waits | the program's buffers… | signals + the layer's signal
//! On the host path, if A's earlier results are unread:
//!     waits | COPY, RESET | A | … | signals + the layer's signal
//! On the copy path, with A submitted twice:
//!     waits | RESET | A B | COPY, RESET | A | COPY | signals + the layer's signal
//! ```
//!
//! Every execution of a recorded query is preceded by a reset, on the host or here. A paused
//! capture, a full buffer or a fault may drop the results, but never the reset. Only the program's
//! submitting thread ever touches a queue, and it never waits for the GPU.
//!
//! `plan` finds where a batch may be cut, `cuts` works out what has to go into each cut and records
//! it, `batch` builds the copies of the program's structures, and `submitter` drives the three for
//! one call.

mod batch;
mod cuts;
mod final_copies;
mod own_buffers;
mod pending;
mod plan;
mod progress;
mod queue;
mod queues;
mod submitter;

pub use batch::SubmitBatch;
pub use pending::{Execution, Pending};
pub use progress::Progress;
pub use queue::Queue;
pub use queues::Queues;
pub use submitter::Submission;
