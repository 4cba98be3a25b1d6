//! The timeline as a Perfetto trace.
//!
//! The trace has two sequences of packets. One has the tracks and the CPU's events. The other has the GPU's slices,
//! and starts afresh in each piece, so that no piece needs the interned texts of another.

mod events;
mod interning;
mod packets;
mod schema;
mod trace;

pub use trace::PerfettoTrace;

use super::pieces::{PendingBatch, PieceFormat};
use events::{Caption, Encoder, NEEDS_STATE, TrackEvent};
use interning::Interner;
use packets::Packets;
use rustc_hash::FxHashMap;
use schema::*;
use tickline_capture::read::Context;
use tickline_capture::timeline::{Arguments, Flow, Format, Slice, Track, TrackId, TrackKind, Unit};

const CLOCK_MONOTONIC: u32 = 3;
const CLOCK_BOOTTIME: u32 = 6;
const UNIT_NANOSECONDS: i32 = 1;
const UNIT_BYTES: i32 = 3;
const HOST_SEQUENCE: u32 = 1;
const GPU_SEQUENCE: u32 = 2;
const STATE_CLEARED: u32 = 1;
const API_VULKAN: i32 = 2;
const CONTEXT_IID: u64 = 1;

/// Writes one of the sequences.
pub struct PerfettoFormat {
    sequence: u32,
    packets: Packets,
    interner: Interner,
    tracks: Tracks,
    pieces: u64,
    latest_stage_id: u64,
    /// The tracks and ends of the slices that have begun, innermost last.
    open: Vec<(TrackId, u64)>,
}

#[derive(Clone, Default)]
struct Tracks {
    /// Each track and group has a short number, since every event repeats it.
    uuids: FxHashMap<TrackId, u64>,
    /// Each has its device and its name. They are in the order of their first use.
    queues: Vec<(TrackId, u32, String)>,
}

pub struct Outline {
    /// This counts the pieces from 0.
    number: u64,
    packets: Packets,
    tracks: Tracks,
}

impl Default for PerfettoFormat {
    fn default() -> Self {
        Self::new(HOST_SEQUENCE, Tracks::default())
    }
}

impl PieceFormat for PerfettoFormat {
    /// Each piece repeats the texts that it uses, so they are longer than those of JSON.
    const SPANS_IN_PIECE: usize = 32_000;
    const PIECES_IN_ROUND: usize = 8;
    const BYTES_OF_SPAN: usize = 120;
    type Outline = Outline;

    fn bytes_of_outline(&self) -> usize {
        self.packets.bytes.len()
    }

    fn take_outline(&mut self) -> Outline {
        self.pieces += 1;
        Outline {
            number: self.pieces - 1,
            packets: std::mem::take(&mut self.packets),
            tracks: self.tracks.clone(),
        }
    }

    /// The outline goes first, since it describes the tracks. Perfetto sorts the events by their times.
    fn complete(outline: &Outline, batches: &[PendingBatch], context: &Context) -> Vec<u8> {
        let mut bytes = Vec::new();
        if outline.number == 0 {
            packets::append(&mut bytes, &clock_snapshot());
        }
        outline.packets.compress_into(&mut bytes);
        if !batches.is_empty() {
            let mut gpu = Self::for_gpu_slices(outline, context);
            for batch in batches {
                batch.tracks.write(context, &batch.submission, &mut gpu);
                gpu.end_of_nesting();
                gpu.packets.move_out_if_full(&mut bytes);
            }
            gpu.packets.compress_into(&mut bytes);
        }
        bytes
    }
}

fn clock_snapshot() -> Packet {
    let clocks = [CLOCK_MONOTONIC, CLOCK_BOOTTIME].map(|clock_id| Clock {
        clock_id,
        timestamp: Some(0),
    });
    Packet {
        sequence_id: HOST_SEQUENCE,
        clock_snapshot: Some(ClockSnapshot {
            clocks: clocks.into(),
            primary_trace_clock: CLOCK_MONOTONIC,
        }),
        ..Packet::default()
    }
}

impl PerfettoFormat {
    fn new(sequence: u32, tracks: Tracks) -> Self {
        let mut packets = Packets::default();
        packets.push(&Packet {
            sequence_id: sequence,
            sequence_flags: STATE_CLEARED,
            defaults: Some(PacketDefaults {
                timestamp_clock_id: CLOCK_MONOTONIC,
            }),
            ..Packet::default()
        });
        Self {
            sequence,
            packets,
            interner: Interner::default(),
            tracks,
            pieces: 0,
            latest_stage_id: 0,
            open: Vec::new(),
        }
    }

    fn for_gpu_slices(outline: &Outline, context: &Context) -> Self {
        let mut gpu = Self::new(GPU_SEQUENCE, outline.tracks.clone());
        gpu.latest_stage_id = outline.number << 32;
        let graphics_contexts = vec![GraphicsContext {
            iid: CONTEXT_IID,
            pid: context.process.pid as i32,
            api: API_VULKAN,
        }];
        gpu.write(Packet {
            interned: Some(InternedData {
                graphics_contexts,
                ..InternedData::default()
            }),
            ..Packet::default()
        });
        // Perfetto knows a queue by the number of its name, which must therefore be the same in each piece.
        for (_, _, name) in &outline.tracks.queues {
            gpu.interner.gpu_name(name);
        }
        gpu
    }

    fn write(&mut self, packet: Packet) {
        let interned = packet.interned.or_else(|| self.interner.take_new());
        self.packets.push(&Packet {
            sequence_id: self.sequence,
            sequence_flags: NEEDS_STATE,
            interned,
            ..packet
        });
    }

    fn uuid(&mut self, track: TrackId) -> u64 {
        let next = self.tracks.uuids.len() as u64 + 1;
        *self.tracks.uuids.entry(track).or_insert(next)
    }

    fn group_uuid(&mut self, group: u32) -> u64 {
        self.uuid(TrackId {
            group,
            id: u32::MAX,
        })
    }

    fn event(&mut self, track: TrackId, time_ns: u64, event: TrackEvent<'_>) {
        let uuid = self.uuid(track);
        let mut encoder = Encoder {
            out: &mut self.packets.bytes,
            interner: &mut self.interner,
            sequence: self.sequence,
        };
        encoder.packet(uuid, time_ns, event);
        self.packets.end_packet();
    }

    /// Perfetto's GPU tools look for render stages. Draws are parts of one, and get none. A stage
    /// has another name than its slice, so that a query by name does not count the work twice.
    fn render_stage(&mut self, slice: &Slice<'_>) -> Option<()> {
        let kind = slice
            .category
            .strip_prefix("gpu.")
            .filter(|it| ["pass", "dispatch", "trace", "transfer"].contains(it))?;
        let (_, device, queue) = self.tracks.queues.iter().find(|it| it.0 == slice.track)?;
        let queue_iid = self.interner.gpu_name(queue)?;
        let stage_iid = self.interner.gpu_name(&format!("{kind}: {}", slice.name))?;
        self.latest_stage_id += 1;
        let render_stage = Some(RenderStage {
            event_id: self.latest_stage_id,
            duration: slice.time.duration_ns(),
            context_iid: CONTEXT_IID,
            gpu_id: *device as i32,
            queue_iid,
            stage_iid,
        });
        self.write(Packet {
            timestamp: Some(slice.time.start_ns),
            render_stage,
            ..Packet::default()
        });
        Some(())
    }

    fn describe(&mut self, track: TrackDescriptor) {
        self.write(Packet {
            track_descriptor: Some(track),
            ..Packet::default()
        });
    }

    fn end_slices_while(&mut self, has_ended: impl Fn(TrackId, u64) -> bool) {
        while let Some((track, end_ns)) = self
            .open
            .pop_if(|&mut (track, end_ns)| has_ended(track, end_ns))
        {
            self.event(track, end_ns, TrackEvent::End);
        }
    }
}

impl Format for PerfettoFormat {
    const SHOWS_PERIODS: bool = true;

    fn group(&mut self, id: u32, name: &str, is_process: bool) {
        let process = is_process.then(|| ProcessDescriptor {
            pid: id as i32,
            process_name: name.into(),
        });
        let uuid = self.group_uuid(id);
        self.describe(TrackDescriptor {
            uuid,
            name: name.into(),
            process,
            ..TrackDescriptor::default()
        });
    }

    fn track(&mut self, track: &Track<'_>) {
        let (TrackId { group, id }, name) = (track.id, track.name.to_owned());
        let mut descriptor = TrackDescriptor {
            uuid: self.uuid(track.id),
            ..TrackDescriptor::default()
        };
        if track.kind == TrackKind::Thread {
            descriptor.thread = Some(ThreadDescriptor {
                pid: group as i32,
                tid: id as i32,
                thread_name: name,
            });
        } else {
            (descriptor.name, descriptor.parent_uuid) = (name, self.group_uuid(group));
            descriptor.counter = match track.kind {
                TrackKind::Counter(Unit::Bytes) => Some(CounterDescriptor { unit: UNIT_BYTES }),
                TrackKind::Counter(Unit::Nanoseconds) => Some(CounterDescriptor {
                    unit: UNIT_NANOSECONDS,
                }),
                _ => None,
            };
        }
        if let Some(device) = track.device {
            let queue = (track.id, device, track.name.into());
            self.tracks.queues.push(queue);
        }
        self.describe(descriptor);
    }

    fn slice(&mut self, slice: &Slice<'_>) {
        let time = slice.time;
        // Slices in other lanes come in the middle of the main one's, and enclose nothing of it.
        let is_aside = self
            .open
            .first()
            .is_some_and(|&(track, _)| track != slice.track);
        self.end_slices_while(|track, end_ns| {
            track == slice.track && (end_ns <= time.start_ns || end_ns < time.end_ns)
        });
        let flow = slice
            .flow
            .map(|(Flow::Submit { call } | Flow::Work { call, .. })| call);
        let caption = Caption {
            category: slice.category,
            name: slice.name,
            arguments: &slice.arguments,
        };
        self.event(slice.track, time.start_ns, TrackEvent::Begin(caption, flow));
        self.render_stage(slice);
        self.open.push((slice.track, time.end_ns));
        if is_aside {
            self.end_slices_while(|track, _| track == slice.track);
        }
    }

    fn end_of_nesting(&mut self) {
        self.end_slices_while(|_, _| true);
    }

    fn mark(&mut self, track: TrackId, name: &str, time_ns: u64, arguments: &Arguments<'_>) {
        let caption = Caption {
            category: "mark",
            name,
            arguments,
        };
        self.event(track, time_ns, TrackEvent::Instant(caption));
    }

    fn counter(&mut self, track: TrackId, _name: &str, time_ns: u64, value: u64, _unit: Unit) {
        self.event(track, time_ns, TrackEvent::Counter(value));
    }
}
