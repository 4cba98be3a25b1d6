//! A batch that has been submitted, on its way to the collector.

use crate::capture::Lease;
use crate::pictures::Shot;
use crate::queries::Queries;
use crate::record::Recording;
use smallvec::SmallVec;
use std::sync::Arc;
use tickline_capture::model::{Batch, Reason};

/// One time that a primary command buffer runs.
pub struct Execution {
    pub recording: Arc<Recording>,
    /// The segment of the batch that it lies in, counting from 0.
    pub segment: u32,
    /// Why nobody will read the results of its queries.
    pub unmeasured: Option<Reason>,
    /// Whether a timestamp of the layer's own comes just before it, and just after it.
    pub opens_bracket: bool,
    pub closes_bracket: bool,
}

/// Most batches have one or two. Held inline, they spare a submit an allocation that the
/// collector's thread would free.
pub type Executions = SmallVec<[Execution; 2]>;

/// A submitted batch. It keeps its recordings, and with them their queries, until the collector has
/// dealt with it.
pub struct Pending {
    /// The queue's progress when it has finished. It is 0 if the layer added nothing, and so has
    /// nothing to wait for.
    pub value: u64,
    /// `None` if it belongs to no capture. It is still followed, for its labels and to free
    /// its queries.
    pub lease: Option<Lease>,
    pub batch: Batch,
    pub executions: Executions,
    /// The timestamps of its brackets, in order. Their execution counts as segment 0.
    pub brackets: Option<Arc<Queries>>,
    pub final_copies: Option<Box<super::final_copies::FinalCopies>>,
    /// The capture wants the pictures of its passes.
    pub takes_pictures: bool,
    /// It is a batch of the layer's own, which takes these pictures of what is being presented.
    pub presented: Option<Box<[Shot]>>,
}
