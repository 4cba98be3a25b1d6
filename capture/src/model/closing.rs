//! How a capture ends, and what it lost on the way.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

super::coded_enum! {
    /// A kind of data that is missing from a capture altogether.
    Loss {
        WriterQueueFull = 0, "writer_queue_full";
        CpuEventsDropped = 1, "cpu_events_dropped";
        SubmitFailed = 2, "submit_failed";
        DeviceLost = 3, "device_lost";
        UnfinishedAtExit = 4, "unfinished_at_exit";
        SubmissionTooLarge = 5, "submission_too_large";
        LayerFault = 6, "layer_fault";
        SizeLimit = 7, "size_limit";
        CollectorBehind = 8, "collector_behind";
        DeviceNotProfiled = 9, "device_not_profiled";
        ShaderCode = 10, "shader_code";
        StackSamples = 11, "stack_samples";
    }
}

impl Loss {
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|loss| loss.key() == key)
    }

    /// Returns the explanation with the count before it, as in "1 submission that the driver
    /// refused".
    pub fn counted(self, count: u64) -> String {
        let plurals_to_undo = usize::from(count == 1);
        format!(
            "{count} {}",
            self.explanation().replacen("s ", " ", plurals_to_undo)
        )
    }

    /// What is counted, and why it was lost. It starts with a regular plural, and the rest reads
    /// rightly after a singular too.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::WriterQueueFull => "submissions dropped because the output could not keep up",
            Self::CpuEventsDropped => "CPU events dropped because the buffer was full",
            Self::SubmitFailed => "submissions that the driver refused",
            Self::DeviceLost => "submissions whose results went with the lost device",
            Self::UnfinishedAtExit => "submissions still running when the program ended",
            Self::SubmissionTooLarge => "submissions with more commands than a capture can hold",
            Self::LayerFault => "submissions lost to a fault in Tickline itself",
            Self::CollectorBehind => {
                "submissions dropped because the layer's thread could not keep up"
            }
            Self::DeviceNotProfiled => {
                "devices that the layer could not set itself up on, with any work that went there"
            }
            Self::ShaderCode => "shaders whose code --shaders had no room to keep",
            Self::StackSamples => "stack samples that the layer could not keep up with",
            Self::SizeLimit => "submissions that did not fit under the size limit",
        }
    }
}

/// Totals since the start of the capture, by [`Loss::key`]. Keys are text so that later kinds still
/// show.
pub type Losses = BTreeMap<String, u64>;

/// Whether any of those losses may have taken frames or GPU work with it.
pub fn may_have_lost_work(losses: &Losses) -> bool {
    let is_harmless = |key: &String| {
        matches!(
            Loss::from_key(key),
            Some(Loss::StackSamples | Loss::ShaderCode)
        )
    };
    !losses.keys().all(is_harmless)
}

/// Marks everything before it as whole. More may follow if the program goes on to make another
/// device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Closing {
    /// `device_destroyed`, `exit`, `frames`, `seconds`, `max_size`, `request`, `snapshot`, `saved` or `layer_fault`.
    pub reason: String,
    pub losses: Losses,
    /// Places to seek to among the chunks since the previous closing record, thinned out in long
    /// captures.
    pub directory: Vec<DirectoryEntry>,
    /// The offset of the chunk that holds the previous closing record.
    pub previous: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectoryEntry {
    pub offset: u64,
    /// The frame and the submit time of the chunk's first submission.
    pub frame: u64,
    pub time_ns: u64,
}
