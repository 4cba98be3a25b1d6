//! The costliest single commands.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A draw or a dispatch in a usual frame. Equal ones in one place are one entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DrawReport {
    /// This is its pipeline's title and its arguments.
    pub title: String,
    pub pipeline_id: String,
    pub place: String,
    pub command: String,
    pub arguments: BTreeMap<String, u32>,
    pub per_frame_ns: u64,
    pub share: f64,
    pub calls: f64,
    /// These are of one call, and `None` where they were not counted.
    pub vertices: Option<u64>,
    pub fragments: Option<u64>,
}

impl DrawReport {
    /// Tells it from all others in the table.
    pub fn key(&self) -> String {
        format!(
            "{} {}",
            super::join_place(&self.place, &self.title),
            self.command
        )
    }
}
