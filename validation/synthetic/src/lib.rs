//! Captures with exactly known contents, made without a GPU, for the tests and benchmarks of all
//! that reads them.
//!
//! They go through the layer's own writer. The GPU's clock is the host's.

#![forbid(unsafe_code)]

mod game;
mod laws;
mod mixture;
mod planted_game;
mod planted_loop;
mod step;

pub use game::Game;
pub use laws::Laws;
pub use mixture::Mixture;
pub use planted_game::PlantedGame;
pub use planted_loop::PlantedLoop;
pub use step::Step;

use std::hash::{DefaultHasher, Hash, Hasher};
use tickline_capture::clock::Sample;
use tickline_capture::format::chunk;
use tickline_capture::model::*;
use tickline_capture::write::{DeviceWriter, Directory, Records};

pub const MS: u64 = 1_000_000;
const START_NS: u64 = 1000 * MS;
const CHUNK_NS: u64 = 200 * MS;
const CHUNK_BYTES: usize = 1 << 20;

pub struct Synthetic {
    /// The program's thread is here.
    pub now_ns: u64,
    /// The id of the thread that calls and submits.
    pub thread: u32,
    pub frame: u64,
    pub frames_end_by: FrameEnd,
    pub losses: Losses,
    /// What each command's timestamp adds to its time. Unless it is 0, the capture says so, as the
    /// layer would.
    pub timestamp_ns: u64,
    file: Vec<u8>,
    directory: Directory,
    device: DeviceWriter,
    host: Records,
    cpu_spans: Vec<CpuSpan>,
    frames: Vec<Frame>,
    frame_start_ns: u64,
    chunk_start_ns: u64,
    queue_ends_ns: [u64; 2],
    calls: u64,
    pipelines: u32,
}

impl Default for Synthetic {
    fn default() -> Self {
        Self::with(|_, _| {})
    }
}

impl Synthetic {
    /// The device has two queues.
    pub fn with(edit: impl FnOnce(&mut Process, &mut Device)) -> Self {
        let command = |name: &str| CommandInfo {
            name: name.into(),
            arguments: Vec::new(),
        };
        let mut process = Process {
            program: "synthetic".into(),
            pid: 1,
            started: "2026-01-01T00:00:00Z".into(),
            commands: ["vkCmdDraw", "vkCmdDispatch", "vkCmdPipelineBarrier"]
                .map(command)
                .into(),
            ..Process::default()
        };
        process.commands.push(CommandInfo {
            name: "vkCmdDrawIndexed".into(),
            arguments: vec!["index_count".into(), "instance_count".into()],
        });
        let queue = |(kind, family): (&str, u32)| Queue {
            family,
            kind: kind.into(),
            ..Queue::default()
        };
        let mut device = Device {
            name: "Synthetic GPU".into(),
            kind: "discrete".into(),
            driver_name: "synthetic".into(),
            api_version: "1.3.0".into(),
            timestamp_period_ns: 1.0,
            timestamp_bits: 64,
            queues: [("graphics", 0), ("compute", 1)].map(queue).into(),
            heaps: vec![Heap::default()],
            ..Device::default()
        };
        edit(&mut process, &mut device);
        let mut host = Records::default();
        let mut device = DeviceWriter::new(&device);
        host.process(&process);
        device.clock_sample(Sample {
            tick: START_NS,
            host_ns: START_NS,
            deviation_ns: 0,
        });
        Self {
            now_ns: START_NS,
            thread: 1,
            frame: 0,
            frames_end_by: FrameEnd::Present,
            losses: Losses::new(),
            timestamp_ns: 0,
            file: [chunk::file_header(), host.take_chunk().bytes].concat(),
            directory: Directory::default(),
            device,
            host,
            cpu_spans: Vec::new(),
            frames: Vec::new(),
            frame_start_ns: START_NS,
            chunk_start_ns: START_NS,
            queue_ends_ns: [0; 2],
            calls: 0,
            pipelines: 0,
        }
    }

    /// Its hashes derive from its name.
    pub fn pipeline(&mut self, name: &str) -> u32 {
        let [id, shaders_hash] =
            ["id", "shaders"].map(|part| format!("{:016x}", hash((part, name))));
        self.described_pipeline(Pipeline {
            id,
            shaders_hash,
            name: Some(name.into()),
            ..Pipeline::default()
        })
    }

    pub fn described_pipeline(&mut self, pipeline: Pipeline) -> u32 {
        self.pipelines += 1;
        self.device.records.pipeline(&Pipeline {
            number: self.pipelines,
            ..pipeline
        });
        self.pipelines
    }

    pub fn hold_memory(&mut self, bytes: u64) {
        self.device.records.memory(&MemoryUse {
            device: 0,
            heap: 0,
            time_ns: self.now_ns,
            bytes,
        });
    }

    /// The thread spends that long in a call.
    pub fn call(&mut self, activity: CpuActivity, ns: u64) {
        self.call_on(self.thread, activity, ns);
        self.now_ns += ns;
    }

    /// The layer takes that long on the thread.
    pub fn own_cpu(&mut self, ns: u64) {
        self.now_ns += ns;
        self.host.own_cpu(&[OwnCpu {
            thread: self.thread,
            time_ns: self.now_ns - 1,
            ns,
        }]);
    }

    /// That thread begins a call now, and the program's own goes on.
    pub fn call_on(&mut self, thread: u32, activity: CpuActivity, ns: u64) {
        self.cpu_spans.push(CpuSpan {
            thread,
            activity,
            start_ns: self.now_ns,
            end_ns: self.now_ns + ns,
            subject: 0,
        });
    }

    /// That much time passes while the layer watches the threads.
    pub fn watch(&mut self, ns: u64, is_late: bool, threads: Vec<ThreadTime>) {
        let start_ns = self.now_ns;
        self.now_ns += ns;
        let end_ns = self.now_ns;
        self.watch_past(Interval { start_ns, end_ns }, is_late, threads);
    }

    /// The time lies in the current frame.
    pub fn watch_past(&mut self, time: Interval, is_late: bool, threads: Vec<ThreadTime>) {
        self.host.watch(&Watch {
            time,
            late_frame: is_late.then_some(self.frame),
            threads,
            stacks: Vec::new(),
        });
    }

    pub fn wait_for_gpu(&mut self) {
        self.wait_until(self.gpu_end_ns());
    }

    /// Waits for a fence that is signalled at that time.
    pub fn wait_until(&mut self, ns: u64) {
        self.call(CpuActivity::WaitForFences, ns.saturating_sub(self.now_ns));
    }

    fn gpu_end_ns(&self) -> u64 {
        self.queue_ends_ns.into_iter().fold(self.now_ns, u64::max)
    }

    /// One command buffer, which starts as soon as its queue is free. The call takes no time. Returns
    /// when the GPU is done with it.
    pub fn submit(&mut self, queue: usize, steps: &[Step<'_>]) -> u64 {
        let shape_hash = hash(Vec::from_iter(steps.iter().map(|step| step.shape()))).into();
        let shape = self.device.known_shape(shape_hash).unwrap_or_else(|| {
            let ops = [Op::Stamp]
                .into_iter()
                .chain(steps.iter().flat_map(|step| step.ops()));
            self.device.define_shape(
                shape_hash,
                &Shape {
                    ops: ops.collect(),
                    ..Shape::default()
                },
            )
        });
        let mut counters = Vec::new();
        for step in steps {
            match *step {
                Step::Draw { vertices: v, .. } => {
                    counters.extend([v, v / 3, v, v / 3, v / 3, 10 * v])
                }
                Step::DrawIndexed {
                    indices, fragments, ..
                } => {
                    let v = u64::from(indices);
                    counters.extend([v, v / 3, v, v / 3, v / 3, fragments])
                }
                Step::Dispatch { invocations, .. } => counters.push(invocations),
                _ => {}
            }
        }
        self.device.measured_execution(shape, &counters);
        let end_ns = &mut self.queue_ends_ns[queue];
        *end_ns = self.now_ns.max(*end_ns);
        self.device.tick(Some(*end_ns));
        let mut own_ns = 0;
        for step in steps {
            match *step {
                Step::Draw { ns, .. }
                | Step::DrawIndexed { ns, .. }
                | Step::Dispatch { ns, .. }
                | Step::Barrier { ns } => {
                    *end_ns += ns + self.timestamp_ns;
                    own_ns += self.timestamp_ns;
                }
                Step::Skipped { ns, .. } | Step::Unrecorded { ns } => *end_ns += ns,
                Step::BeginPass(_) | Step::BeginPassTo(_) => {}
                _ => continue,
            }
            self.device.tick(Some(*end_ns));
        }
        if self.timestamp_ns > 0 {
            let cost = QueryCost {
                timestamp: self.timestamp_ns as f64,
                statistics: 0.0,
            };
            self.device.own_time(OwnTime {
                total: own_ns as f64,
                of_scopes: 0.0,
                outside_pass: cost,
                inside_pass: cost,
            });
        }
        self.calls += 1;
        let frame = self.frame;
        let call = self.calls;
        let submitted_ns = self.now_ns;
        let seen_ns = *end_ns;
        let batch = Batch {
            queue: queue as u32,
            frame,
            call,
            thread: self.thread,
            submitted_ns,
            seen_ns,
            ..Batch::default()
        };
        self.device.finish_submission(batch);
        seen_ns
    }

    pub fn end_frame(&mut self) {
        let start_ns = std::mem::replace(&mut self.frame_start_ns, self.now_ns);
        self.frames.push(Frame {
            index: self.frame,
            start_ns,
            end_ns: self.now_ns,
            ended_by: self.frames_end_by,
        });
        self.frame += 1;
        if self.now_ns >= self.chunk_start_ns + CHUNK_NS || self.device.records.len() >= CHUNK_BYTES
        {
            self.write_chunks();
        }
    }

    /// Returns the file so far.
    pub fn write_chunks(&mut self) -> &[u8] {
        self.host.cpu_spans(&std::mem::take(&mut self.cpu_spans));
        self.host.frames(&std::mem::take(&mut self.frames));
        self.file.extend(self.host.take_chunk().bytes);
        let end_ns = self.gpu_end_ns();
        self.device.clock_sample(Sample {
            tick: end_ns,
            host_ns: end_ns,
            deviation_ns: 0,
        });
        let chunk = self.device.take_chunk();
        self.directory.note(self.file.len() as u64, &chunk);
        self.file.extend(chunk.bytes);
        self.chunk_start_ns = self.now_ns;
        &self.file
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.device.end_device();
        self.write_chunks();
        self.host.closing(
            &self
                .directory
                .close(self.file.len() as u64, "exit", self.losses),
        );
        self.file.extend(self.host.take_chunk().bytes);
        self.file
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
