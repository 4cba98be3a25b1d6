//! Walks streams of PM4, the packets that an AMD GPU's command processor reads.

use crate::memory::Memory;
use std::fmt;

const TYPE_3: u32 = 3;
/// This header stands alone, although its length field says otherwise.
const PADDING: u32 = 0xffff_1000;

const NOP: u32 = 0x10;
const DISPATCH_DIRECT: u32 = 0x15;
const DISPATCH_INDIRECT: u32 = 0x16;
const DRAW_INDEX_2: u32 = 0x27;
const DRAW_INDEX_AUTO: u32 = 0x2d;
const NUM_INSTANCES: u32 = 0x2f;
const WRITE_DATA: u32 = 0x37;
const WAIT_REG_MEM: u32 = 0x3c;
const INDIRECT_BUFFER: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const EVENT_WRITE: u32 = 0x46;
const RELEASE_MEM: u32 = 0x49;
const DMA_DATA: u32 = 0x50;
const ACQUIRE_MEM: u32 = 0x58;
const SET_SH_REG: u32 = 0x76;

const CS_PARTIAL_FLUSH: u32 = 0x07;
const PS_PARTIAL_FLUSH: u32 = 0x10;
const SAMPLE_PIPELINESTAT: u32 = 0x1e;
const COPY_FROM_CLOCK: u32 = 9;
const DMA_FROM_DATA: u32 = 2;
/// The first of the three registers that hold a workgroup's size, counted from the start of their
/// range.
const COMPUTE_NUM_THREAD_X: u32 = 0x207;
/// In a dispatch's last word: its sizes count invocations, and not workgroups.
const USE_THREAD_DIMENSIONS: u32 = 1 << 5;

/// Where the hardware's block of statistics has the counters that are kept up here.
const VERTEX_INVOCATIONS: usize = 3;
const INPUT_PRIMITIVES: usize = 6;
const INPUT_VERTICES: usize = 7;
const COMPUTE_INVOCATIONS: usize = 10;
const COUNTERS: usize = 11;

/// The period that RADV states for every chip of the shim.
const TICK_NS: u64 = 10;
/// Keeps the two clocks apart, so that a reader which skipped calibration would be wrong.
const TICK_OFFSET: u64 = 777_000_000_000;

pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn tick() -> u64 {
    now_ns() / TICK_NS + TICK_OFFSET
}

/// What one submission asks of the GPU.
#[derive(Default)]
pub struct Counts {
    words: u64,
    draws: u64,
    dispatches: u64,
    /// The host's time at each timestamp.
    pub timestamps_ns: Vec<u64>,
    /// Waits until the shaders that are running have finished.
    drains: u64,
    invalidations: u64,
    /// Waits until a word in memory has some value.
    polls: u64,
}

impl fmt::Display for Counts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            words,
            draws,
            dispatches,
            timestamps_ns,
            drains,
            invalidations,
            polls,
        } = self;
        let timestamps = timestamps_ns.len();
        write!(
            out,
            r#"{{"words":{words},"draws":{draws},"dispatches":{dispatches},"timestamps":{timestamps},"#
        )?;
        write!(
            out,
            r#""drains":{drains},"invalidations":{invalidations},"polls":{polls}}}"#
        )
    }
}

struct Processor<'a> {
    memory: &'a Memory,
    counts: Counts,
    statistics: [u64; COUNTERS],
    instances: u64,
    workgroup_size: [u64; 3],
}

/// Each stream is an address and a number of words.
pub fn run(memory: &Memory, streams: &[(u64, u32)]) -> Counts {
    let mut processor = Processor {
        memory,
        counts: Counts::default(),
        statistics: [0; COUNTERS],
        instances: 1,
        workgroup_size: [1; 3],
    };
    for &(address, words) in streams {
        processor.run_stream(address, words);
    }
    processor.counts
}

fn address(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Processor<'_> {
    fn run_stream(&mut self, address: u64, words: u32) {
        let mut rest = self.memory.stream(address, words);
        while let Some((&header, after_header)) = rest.split_first() {
            let is_packet = header >> 30 == TYPE_3 && header != PADDING;
            let length = if is_packet {
                (header >> 16 & 0x3fff) as usize + 1
            } else {
                0
            };
            let Some((body, after_body)) = after_header.split_at_checked(length) else {
                return;
            };
            let opcode = header >> 8 & 0xff;
            if is_packet && opcode != NOP {
                self.counts.words += 1 + length as u64;
                self.run_packet(opcode, body);
            }
            rest = after_body;
        }
    }

    fn run_packet(&mut self, opcode: u32, body: &[u32]) {
        match (opcode, body) {
            (INDIRECT_BUFFER, &[low, high, control]) => {
                self.run_stream(address(low, high), control & 0xf_ffff)
            }
            (NUM_INSTANCES, &[instances]) => self.instances = instances.into(),
            (DRAW_INDEX_AUTO, &[vertices, ..]) | (DRAW_INDEX_2, &[_, _, _, vertices, ..]) => {
                self.draw(vertices)
            }
            (SET_SH_REG, &[COMPUTE_NUM_THREAD_X, x, y, z, ..]) => {
                self.workgroup_size = [x, y, z].map(|size| u64::from(size & 0xffff));
            }
            (DISPATCH_DIRECT, &[x, y, z, flags]) => self.dispatch([x, y, z], flags),
            (DISPATCH_INDIRECT, _) => self.counts.dispatches += 1,
            (WAIT_REG_MEM, _) => self.counts.polls += 1,
            (ACQUIRE_MEM, _) => self.counts.invalidations += 1,
            (WRITE_DATA, &[_, low, high, ref data @ ..]) => {
                self.memory.write(address(low, high), data)
            }
            (COPY_DATA, &[control, _, _, low, high]) if control & 0xf == COPY_FROM_CLOCK => {
                self.write_timestamp(address(low, high));
            }
            (RELEASE_MEM, &[_, control, low, high, data_low, data_high, ..]) => match control >> 29
            {
                1 => self.memory.write(address(low, high), &[data_low]),
                2 => self
                    .memory
                    .write(address(low, high), &[data_low, data_high]),
                3 => self.write_timestamp(address(low, high)),
                _ => {}
            },
            (EVENT_WRITE, &[event])
                if [CS_PARTIAL_FLUSH, PS_PARTIAL_FLUSH].contains(&(event & 0x3f)) =>
            {
                self.counts.drains += 1;
            }
            (EVENT_WRITE, &[event, low, high]) if event & 0x3f == SAMPLE_PIPELINESTAT => {
                self.memory.write(
                    address(low, high),
                    self.statistics.map(halves).as_flattened(),
                );
            }
            (DMA_DATA, &[control, value, _, low, high, command])
                if control >> 29 & 3 == DMA_FROM_DATA =>
            {
                self.memory.write(
                    address(low, high),
                    &vec![value; (command & 0x3ff_ffff) as usize / 4],
                );
            }
            _ => {}
        }
    }

    fn draw(&mut self, vertices: u32) {
        let vertices = u64::from(vertices) * self.instances;
        self.counts.draws += 1;
        self.statistics[INPUT_VERTICES] += vertices;
        self.statistics[VERTEX_INVOCATIONS] += vertices;
        self.statistics[INPUT_PRIMITIVES] += vertices / 3;
    }

    fn dispatch(&mut self, size: [u32; 3], flags: u32) {
        let each: u64 = if flags & USE_THREAD_DIMENSIONS == 0 {
            self.workgroup_size.iter().product()
        } else {
            1
        };
        self.counts.dispatches += 1;
        self.statistics[COMPUTE_INVOCATIONS] +=
            each * size.into_iter().map(u64::from).product::<u64>();
    }

    fn write_timestamp(&mut self, address: u64) {
        let tick = tick();
        self.counts
            .timestamps_ns
            .push((tick - TICK_OFFSET) * TICK_NS);
        self.memory.write(address, &halves(tick));
    }
}
