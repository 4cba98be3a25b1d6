//! The bytes of a `.tkl` file. Each kind of record is encoded and decoded side by side, so that the
//! two stay in step.

pub mod chunk;
pub(crate) mod counters;
pub(crate) mod counts;
pub mod detail;
pub(crate) mod host;
pub(crate) mod memory;
pub mod shape;
pub(crate) mod submission;
pub(crate) mod watch;
pub mod wire;

/// A reader refuses a later major version. Of a later minor version it reads what it can.
pub const MAJOR_VERSION: u16 = 1;
pub const MINOR_VERSION: u16 = 2;

/// Bounds that keep a damaged file from exhausting the reader. The layer stays within them.
pub mod limits {
    /// Of a chunk's records, before compression.
    pub const CHUNK_BYTES: usize = 256 << 20;
    /// Over all command buffers of one batch.
    pub const OPS_PER_SUBMISSION: usize = 2 << 20;
    /// A writer forgets a device's shapes before a submission once their weight has passed this.
    pub const SHAPE_TABLE_WEIGHT: usize = 32 << 20;
    /// Or once there are more than this, which bounds the writer's own table where each frame has a
    /// new, small shape.
    pub const SHAPE_TABLE_ENTRIES: usize = 14_000;
    /// The most that a device's table can come to, since one submission may add a shape for each of
    /// its operations.
    pub const SHAPES: usize = SHAPE_TABLE_ENTRIES + OPS_PER_SUBMISSION;
    /// A reader refuses to hold more than this, over all devices.
    pub const READER_SHAPE_WEIGHT: usize = 1 << 30;
    /// Of secondary command buffers inside each other.
    pub const NESTING: usize = 64;
    /// When one more label begins, the outermost is taken for one that will never end. So a program
    /// which leaks labels costs no more and more memory, and its sound labels are still timed.
    pub const LABEL_DEPTH: usize = 64;
    pub const WATCHED_THREADS: usize = 1 << 16;
    pub const STACKS_PER_WATCH: usize = 1 << 16;
    /// A deeper call stack loses its outer end.
    pub const STACK_DEPTH: usize = 48;
}

crate::model::coded_enum! {
    RecordKind {
        Process = 1, "process";
        Device = 2, "device";
        Pipeline = 3, "pipeline";
        Thread = 4, "thread";
        Shape = 5, "shape";
        ForgetShapes = 6, "forget shapes";
        ClockSample = 7, "clock sample";
        Submission = 8, "submission";
        DeviceEnd = 9, "device end";
        CpuSpans = 10, "CPU spans";
        Frames = 11, "frames";
        ShortWaits = 12, "short waits";
        Memory = 13, "memory";
        Losses = 14, "losses";
        Closing = 15, "closing";
        Code = 16, "code";
        Creation = 17, "creation";
        Names = 18, "names";
        Watch = 19, "watch";
        Module = 20, "module";
        Notice = 21, "notice";
        QueueMark = 22, "queue mark";
        Trigger = 23, "trigger";
        Hang = 24, "hang";
        GpuState = 25, "GPU state";
        Picture = 26, "picture";
        BlockCounts = 27, "block counts";
        Peaks = 28, "peaks";
        TrialResult = 29, "trial result";
        MemoryChanges = 30, "memory changes";
        OwnCpu = 31, "own CPU time";
    }
}

/// What is wrong with bytes that should have been a record or a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);
