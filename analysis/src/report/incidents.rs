//! Why a ring was saved, and where work came to a standstill.

use crate::sentence::Sentence;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::model::{Blindness, HangKind, TriggerCause, UnmetWait};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TriggerReport {
    pub cause: TriggerCause,
    pub frame: u64,
    pub since_start_ns: u64,
    pub time_of_day: Option<String>,
    /// These are the length of the frame or the iteration, and the length that it had to reach.
    pub length_ns: Option<u64>,
    pub limit_ns: Option<u64>,
    pub explanation: Sentence,
}

/// A standstill that had not ended when the capture did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HangReport {
    pub kind: HangKind,
    pub frame: u64,
    /// These two are of its beginning.
    pub since_start_ns: u64,
    pub time_of_day: Option<String>,
    pub lasted_ns: u64,
    /// This and all that follow are of the batch, if work was waiting.
    pub queue: Option<String>,
    pub device_lost: bool,
    pub blindness: Option<Blindness>,
    pub commands: u64,
    pub last_finished: Option<HungCommand>,
    pub first_unfinished: Option<HungCommand>,
    /// From that one on, any of this many may be the one that does not end.
    pub suspects: u64,
    pub wait: Option<UnmetWait>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HungCommand {
    /// This counts the batch's commands from 1.
    pub position: u64,
    pub name: String,
    pub arguments: BTreeMap<String, u32>,
    pub pipeline: Option<String>,
    pub pipeline_id: Option<String>,
    pub pass: Option<String>,
    /// The outermost comes first.
    pub labels: Vec<String>,
}
