//! Gathers records into a chunk.

use crate::format::wire::Put;
use crate::format::{RecordKind, chunk, counts, host, memory, watch};
use crate::model::{BlockCounts, DevicePeaks, MemoryChange, OwnCpu, TrialResult};
use crate::model::{
    Closing, Code, CpuSpan, Creation, Device, Frame, GpuState, Hang, Losses, MemoryUse, Module,
    Names, Picture, Pipeline, Process, QueueMark, Thread, Trigger, Watch,
};
use serde::{Deserialize, Serialize};

/// A chunk that is ready to be appended to a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chunk {
    #[serde(skip)]
    pub bytes: Vec<u8>,
    pub submissions: u64,
    /// The frame and the submit time of its first submission.
    pub first: Option<(u64, u64)>,
    /// This is the latest frame that it has a submission of.
    pub last_frame: Option<u64>,
    pub role: Role,
}

/// What a chunk needs of the others, and they of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Independent,
    /// Any later chunk may refer to it.
    Definitions,
    /// Neither it nor that device's later chunks refer to anything in the device's earlier ones.
    StartsSegment {
        device: u32,
    },
    ContinuesSegment {
        device: u32,
    },
}

/// The records of the next chunk.
#[derive(Default)]
pub struct Records {
    bytes: Vec<u8>,
    body: Vec<u8>,
}

impl Records {
    /// Before compression.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn process(&mut self, process: &Process) {
        self.json(RecordKind::Process, process);
    }

    /// Replaces any earlier description of the same device.
    pub fn device(&mut self, device: &Device) {
        self.json(RecordKind::Device, device);
    }

    /// Replaces any earlier description with the same device and number.
    pub fn pipeline(&mut self, pipeline: &Pipeline) {
        self.json(RecordKind::Pipeline, pipeline);
    }

    pub fn code(&mut self, code: Code<'_>) {
        self.record(RecordKind::Code, |out| {
            out.number(code.hash);
            out.bytes(code.bytes);
        });
    }

    /// This goes before the batch that holds its pass.
    pub fn picture(&mut self, picture: &Picture) {
        self.json(RecordKind::Picture, picture);
    }

    /// This goes after its batch in the same chunk, and after the code of its shaders.
    pub fn block_counts(&mut self, counts: &BlockCounts) {
        self.record(RecordKind::BlockCounts, |out| counts::encode(out, counts));
    }

    /// Any texels that it refers to go before it.
    pub fn trial_result(&mut self, result: &TrialResult) {
        self.json(RecordKind::TrialResult, result);
    }

    pub fn peaks(&mut self, peaks: &DevicePeaks) {
        self.json(RecordKind::Peaks, peaks);
    }

    /// This goes before its CPU span, in the same chunk.
    pub fn creation(&mut self, creation: &Creation) {
        self.json(RecordKind::Creation, creation);
    }

    /// Like the names and the peaks, this may follow a closing one and leave the capture complete.
    pub fn gpu_state(&mut self, state: &GpuState) {
        self.json(RecordKind::GpuState, state);
    }

    pub fn names(&mut self, names: &Names) {
        self.json(RecordKind::Names, names);
    }

    pub fn thread(&mut self, thread: &Thread) {
        self.json(RecordKind::Thread, thread);
    }

    /// The modules that its stacks lead through must have come before it.
    pub fn watch(&mut self, watch: &Watch) {
        self.record(RecordKind::Watch, |out| watch::encode(out, watch));
    }

    pub fn module(&mut self, module: &Module) {
        self.json(RecordKind::Module, module);
    }

    /// Says in a sentence what the system kept the layer from recording.
    pub fn notice(&mut self, text: &str) {
        self.json(RecordKind::Notice, &text);
    }

    pub fn trigger(&mut self, trigger: &Trigger) {
        self.json(RecordKind::Trigger, trigger);
    }

    /// Replaces any earlier one with the same id.
    pub fn hang(&mut self, hang: &Hang) {
        self.json(RecordKind::Hang, hang);
    }

    pub fn queue_mark(&mut self, mark: &QueueMark) {
        self.json(RecordKind::QueueMark, mark);
    }

    /// Each thread's spans must be in the order of their ends.
    pub fn cpu_spans(&mut self, spans: &[CpuSpan]) {
        if !spans.is_empty() {
            self.record(RecordKind::CpuSpans, |out| {
                host::encode_cpu_spans(out, spans)
            });
        }
    }

    pub fn own_cpu(&mut self, all: &[OwnCpu]) {
        if !all.is_empty() {
            self.record(RecordKind::OwnCpu, |out| host::encode_own_cpu(out, all));
        }
    }

    pub fn frames(&mut self, frames: &[Frame]) {
        if !frames.is_empty() {
            self.record(RecordKind::Frames, |out| host::encode_frames(out, frames));
        }
    }

    /// Adds to the number of waits that were too short to keep.
    pub fn short_waits(&mut self, count: u64) {
        if count > 0 {
            self.record(RecordKind::ShortWaits, |out| out.number(count));
        }
    }

    pub fn memory(&mut self, memory: &MemoryUse) {
        self.record(RecordKind::Memory, |out| host::encode_memory(out, memory));
    }

    /// These are as in [`MemoryChanges`](crate::model::MemoryChanges).
    pub fn memory_changes(
        &mut self,
        device: u32,
        is_restatement: bool,
        changes: &[(u64, MemoryChange)],
    ) {
        if is_restatement || !changes.is_empty() {
            self.record(RecordKind::MemoryChanges, |out| {
                memory::encode(out, device, is_restatement, changes)
            });
        }
    }

    /// The totals so far, so that even a cut file tells of them.
    pub fn losses(&mut self, losses: &Losses) {
        self.json(RecordKind::Losses, losses);
    }

    pub fn closing(&mut self, closing: &Closing) {
        self.json(RecordKind::Closing, closing);
    }

    pub fn take_chunk(&mut self) -> Chunk {
        let bytes = chunk::encode(&self.bytes);
        self.bytes.clear();
        Chunk {
            bytes,
            ..Chunk::default()
        }
    }

    pub fn take_definitions(&mut self) -> Chunk {
        Chunk {
            role: Role::Definitions,
            ..self.take_chunk()
        }
    }

    pub(crate) fn record(&mut self, kind: RecordKind, encode: impl FnOnce(&mut Vec<u8>)) {
        self.body.clear();
        encode(&mut self.body);
        self.bytes.number(kind as u8);
        self.bytes.bytes(&self.body);
    }

    fn json(&mut self, kind: RecordKind, value: &impl Serialize) {
        self.record(kind, |out| {
            serde_json::to_writer(out, value).expect("the model has only text keys")
        });
    }
}
