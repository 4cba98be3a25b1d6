//! Where the CPU's time went.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::model::ThreadState;

/// One thread, after start-up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadReport {
    pub id: u32,
    pub name: String,
    pub is_main: bool,
    pub watched_ns: u64,
    /// These add up to that time.
    pub states_ns: BTreeMap<ThreadState, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionReport {
    /// Code without a symbol has its binary's name, in brackets.
    pub name: String,
    /// This is the time in its own code.
    pub self_ns: u64,
    /// This takes in what it called too.
    pub total_ns: u64,
    /// This is its own time as a share of all threads' samples.
    pub share: f64,
    /// This is the name of the thread that spent most time in it.
    pub thread: String,
    /// This is the most common way into it, from its caller outwards.
    pub callers: Vec<String>,
}
