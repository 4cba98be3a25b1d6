//! Why a ring was saved, and where work hung.

use serde::{Deserialize, Serialize};

/// Where in a longer run a capture from a ring begins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Excerpt {
    /// The file may hold scraps of earlier frames, which a reader passes over.
    pub first_frame: u64,
    /// This is the setting that kept it from reaching back as far as `--ring` asks.
    pub cut_short_by: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TriggerCause {
    Frame,
    Iteration,
    /// `tickline ctl` or a key asked for it.
    Request,
    /// The program did, through the API.
    Program,
    DeviceLost,
    Hang,
    Death,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Something that had the ring saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    pub cause: TriggerCause,
    pub time_ns: u64,
    /// This is the frame that was long, the first of a long iteration, or else the current one.
    pub frame: u64,
    /// These are the length of that frame or iteration, and the length that it had to pass.
    pub length_ns: Option<u64>,
    pub limit_ns: Option<u64>,
    /// This is the `id` of the hang.
    pub hang: Option<u32>,
    /// This is how the program ended, where that is known.
    pub exit_status: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HangKind {
    /// The GPU has a batch, and gets no further in it.
    #[default]
    Gpu,
    /// A batch cannot start, because a semaphore has not been signalled.
    Semaphore,
    /// The GPU has done all that it was given, and the program gives it no more.
    NoSubmits,
    #[serde(other)]
    Unknown,
}

/// Work that makes no progress. It is recorded again for as long as it lasts, and once more if it
/// ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hang {
    pub id: u32,
    pub kind: HangKind,
    /// The work has gone on, so this was no hang after all.
    pub is_over: bool,
    /// Nothing was seen to move between these two times.
    pub since_ns: u64,
    pub seen_ns: u64,
    pub frame: u64,
    /// This is `None` where no work is waiting.
    pub batch: Option<StuckBatch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StuckBatch {
    pub device: u32,
    pub queue: u32,
    pub is_device_lost: bool,
    pub commands: u64,
    /// Says why its timestamps could not be read, so that any of its commands may be the one.
    pub blindness: Option<Blindness>,
    /// The GPU has written the timestamp at its start.
    pub has_begun: bool,
    pub last_finished: Option<StuckCommand>,
    pub first_unfinished: Option<StuckCommand>,
    /// How many commands from that one on have no timestamp between them.
    pub suspects: u64,
    /// The same if timestamps inside render passes are ignored. Formats before 1.2 lack it.
    pub suspects_by_pass: Option<u64>,
    pub wait: Option<UnmetWait>,
}

/// Why the timestamps of a batch do not show how far the GPU got in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blindness {
    /// The results come back only at the batch's end, through a copy by the layer or the driver.
    CopiedResults,
    NoTimestamps,
    /// The same queries are written several times in the batch.
    RepeatedBuffer,
    /// A lost device's queries are undefined, and it was lost before they were first read.
    LostAtOnce,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StuckCommand {
    /// This counts the batch's commands from 1.
    pub position: u64,
    /// This is an index into the process's `commands`.
    pub name: u16,
    /// This is `None` for a command that was only counted with others like it.
    pub arguments: Option<[u32; 3]>,
    /// This is a pipeline's `number`, or 0.
    pub pipeline: u32,
    pub pass: Option<StuckPass>,
    /// The outermost comes first.
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StuckPass {
    /// This counts the batch's passes from 1.
    pub position: u64,
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnmetWait {
    /// This counts the device's semaphores from 1.
    pub semaphore: u64,
    /// For a timeline semaphore, these are the value that is waited for and the one that it has.
    pub value: Option<u64>,
    pub current_value: Option<u64>,
    /// An unfinished batch on this queue would signal it.
    pub signalling_queue: Option<u32>,
}
