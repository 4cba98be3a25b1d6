//! The usual frame as a tree.

use super::RecurringWork;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    /// The root, which is all of the GPU's time.
    Frame,
    Label,
    Pass,
    /// A run of dispatches that no label is around.
    Dispatches,
    Pipeline,
    Transfers,
    Barriers,
    OtherCommands,
    /// What its siblings leave of their parent. In a pass that is mostly its loads and stores.
    Unaccounted,
}

/// Its children add up to it, and the costliest comes first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BreakdownNode {
    pub name: String,
    pub kind: NodeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline_id: Option<String>,
    /// These three are as in a [`Cost`](super::Cost) and its `usual`.
    pub per_frame_ns: Option<u64>,
    pub share: Option<f64>,
    pub recurring: Option<RecurringWork>,
    pub children: Vec<BreakdownNode>,
}

impl BreakdownNode {
    /// Returns it and all the nodes below it.
    pub fn with_descendants(&self) -> Vec<&Self> {
        let below = self.children.iter().flat_map(Self::with_descendants);
        [self].into_iter().chain(below).collect()
    }
}
