//! A batch that has been submitted, on its way to the collector.

use crate::queries::{Slice, Slots};
use crate::record::Recording;
use crate::session::Ticket;
use std::sync::Arc;
use tickline_capture::model::{Batch, Reason};

/// One run of a primary command buffer.
pub struct Execution {
    pub recording: Arc<Recording>,
    /// Why the results of its queries were not copied.
    pub unmeasured: Option<Reason>,
    /// Whether a timestamp of the layer's own comes just before it, and just after it.
    pub opens_bracket: bool,
    pub closes_bracket: bool,
}

pub struct Pending {
    /// The queue's progress when it has finished. 0 if the layer added nothing, and so has nothing to wait for.
    pub value: u64,
    /// `None` if it belongs to no capture. It is still followed, for its labels and to keep its queries from reuse.
    pub ticket: Option<Ticket>,
    pub batch: Batch,
    pub executions: Vec<Execution>,
    pub brackets: Option<Slots>,
    /// The results of the measured executions in order, then those of the brackets unless the host reads those.
    pub results: Option<Slice>,
}
