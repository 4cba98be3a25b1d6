//! What creating pipelines cost.

use serde::{Deserialize, Serialize};

/// The counts include libraries and shader objects. Times are summed over threads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Compiles {
    pub created: u64,
    pub total_ns: u64,
    /// How many distinct ones of those ran, and how many whole pipelines never did. They are `None`
    /// where the capture or the range cannot tell.
    pub used: Option<u64>,
    pub never_used: Option<u64>,
    /// Play begins with the first ordinary frame.
    pub play_from: Option<u64>,
    pub during_play: u64,
    pub during_play_ns: u64,
    /// The busiest comes first.
    pub threads: Vec<CompilingThread>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompilingThread {
    pub id: u32,
    pub name: String,
    pub created: u64,
    pub total_ns: u64,
    pub during_play: u64,
    pub during_play_ns: u64,
}
