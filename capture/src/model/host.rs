//! What happened on the CPU.

use super::Interval;
use serde::{Deserialize, Serialize};

super::coded_enum! {
    CpuActivity {
        Record = 1, "record commands";
        Submit = 2, "vkQueueSubmit";
        Acquire = 3, "vkAcquireNextImage";
        Present = 4, "vkQueuePresent";
        WaitForFences = 5, "vkWaitForFences";
        WaitSemaphores = 6, "vkWaitSemaphores";
        QueueWaitIdle = 7, "vkQueueWaitIdle";
        DeviceWaitIdle = 8, "vkDeviceWaitIdle";
        WaitForPresent = 9, "vkWaitForPresent";
        GetQueryResults = 10, "vkGetQueryPoolResults";
        CreatePipelines = 11, "create pipelines";
        BindSparse = 12, "vkQueueBindSparse";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuSpan {
    pub thread: u32,
    pub activity: CpuActivity,
    pub start_ns: u64,
    pub end_ns: u64,
    /// For a submit, the `call` of its submissions. For pipeline creation, how many. Otherwise 0.
    pub subject: u64,
}

impl CpuSpan {
    pub fn time(&self) -> Interval {
        Interval {
            start_ns: self.start_ns,
            end_ns: self.end_ns,
        }
    }
}

impl CpuActivity {
    /// Whether the thread is blocked until the GPU has got somewhere.
    pub fn waits_for_gpu(self) -> bool {
        use CpuActivity::*;
        matches!(
            self,
            WaitForFences | WaitSemaphores | QueueWaitIdle | DeviceWaitIdle | GetQueryResults
        )
    }

    /// Whether the thread may be blocked until the display is ready.
    pub fn waits_for_display(self) -> bool {
        matches!(self, Self::Acquire | Self::Present | Self::WaitForPresent)
    }
}

super::coded_enum! {
    /// What ended a frame.
    FrameEnd {
        Present = 1, "present";
        Mark = 2, "mark";
        Submit = 3, "submit";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Frame {
    /// Counts from the start of the process, not of the capture. Frame 0 is start-up.
    pub index: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub ended_by: FrameEnd,
}

impl Frame {
    pub fn time(&self) -> Interval {
        Interval {
            start_ns: self.start_ns,
            end_ns: self.end_ns,
        }
    }
}

/// The layer's estimate of its own time on one of the program's threads, since the previous one there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnCpu {
    pub thread: u32,
    pub time_ns: u64,
    pub ns: u64,
}

/// A label that the program inserted on a queue, between its submits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueMark {
    pub thread: u32,
    pub time_ns: u64,
    pub name: String,
}
