//! The timeline as a Perfetto trace.

mod events;
mod interning;
mod schema;
mod trace;

pub use trace::PerfettoTrace;

use crate::jobs::Jobs;
use events::{Caption, Encoder, NEEDS_STATE, SEQUENCE, TrackEvent};
use flate2::{Compression, write::ZlibEncoder};
use interning::Interner;
use prost::Message;
use rustc_hash::FxHashMap;
use schema::*;
use std::io::Write;
use tickline_capture::timeline::{Arguments, Flow, Format, Slice, Track, TrackId, TrackKind, Unit};

const CLOCK_MONOTONIC: u32 = 3;
const CLOCK_BOOTTIME: u32 = 6;
const UNIT_NANOSECONDS: i32 = 1;
const UNIT_BYTES: i32 = 3;
/// The number of `Trace.packet`, with the wire type of a message.
const PACKET_TAG: u8 = 1 << 3 | 2;
const STATE_CLEARED: u32 = 1;
const API_VULKAN: i32 = 2;
const CONTEXT_IID: u64 = 1;
/// Perfetto wants a compressed packet to stay under 512 KB.
const BYTES_PER_COMPRESSION: usize = 400_000;

pub struct PerfettoFormat {
    /// For the caller to write out and clear. A trace is any run of whole packets.
    pub bytes: Vec<u8>,
    uncompressed: Vec<u8>,
    compressing: Jobs<Vec<u8>>,
    interner: Interner,
    /// Each track and group has a short number, since every event repeats it.
    uuids: FxHashMap<TrackId, u64>,
    /// These have each queue's device, and the number of its name.
    queues: FxHashMap<TrackId, (u32, u64)>,
    stages: u64,
    /// The tracks and ends of the slices that have begun, innermost last.
    open: Vec<(TrackId, u64)>,
}

impl Default for PerfettoFormat {
    fn default() -> Self {
        let (bytes, uncompressed, compressing, interner, uuids, queues, stages, open) =
            Default::default();
        let mut format = Self {
            bytes,
            uncompressed,
            compressing,
            interner,
            uuids,
            queues,
            stages,
            open,
        };
        let clocks = [CLOCK_MONOTONIC, CLOCK_BOOTTIME]
            .map(|clock_id| Clock {
                clock_id,
                timestamp: Some(0),
            })
            .into();
        let first = Packet {
            sequence_id: SEQUENCE,
            sequence_flags: STATE_CLEARED,
            clock_snapshot: Some(ClockSnapshot {
                clocks,
                primary_trace_clock: CLOCK_MONOTONIC,
            }),
            defaults: Some(PacketDefaults {
                timestamp_clock_id: CLOCK_MONOTONIC,
            }),
            ..Packet::default()
        };
        append(&mut format.bytes, &first);
        format
    }
}

fn append(bytes: &mut Vec<u8>, packet: &Packet) {
    bytes.push(PACKET_TAG);
    packet
        .encode_length_delimited(bytes)
        .expect("a vector grows to fit");
}

/// Returns one packet that holds those.
fn compressed(packets: &[u8]) -> Vec<u8> {
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::new(2));
    let compressed = zlib.write_all(packets).and_then(|()| zlib.finish());
    let packet = Packet {
        compressed_packets: Some(compressed.expect("a vector grows to fit")),
        ..Packet::default()
    };
    let mut bytes = Vec::new();
    append(&mut bytes, &packet);
    bytes
}

impl PerfettoFormat {
    fn write(&mut self, packet: Packet) {
        let interned = packet.interned.or_else(|| self.interner.take_new());
        append(
            &mut self.uncompressed,
            &Packet {
                sequence_id: SEQUENCE,
                sequence_flags: NEEDS_STATE,
                interned,
                ..packet
            },
        );
        self.compress_if_full();
    }

    fn compress_if_full(&mut self) {
        if self.uncompressed.len() >= BYTES_PER_COMPRESSION {
            self.start_compressing();
        }
    }

    fn start_compressing(&mut self) {
        let room = Vec::with_capacity(self.uncompressed.capacity());
        let packets = std::mem::replace(&mut self.uncompressed, room);
        if let Some(oldest) = self.compressing.start(move || compressed(&packets)) {
            self.bytes.extend(oldest);
        }
    }

    /// Moves all that has been written to `bytes`.
    pub fn flush(&mut self) {
        self.start_compressing();
        while let Some(oldest) = self.compressing.finish_oldest() {
            self.bytes.extend(oldest);
        }
    }

    fn uuid(&mut self, track: TrackId) -> u64 {
        let next = self.uuids.len() as u64 + 1;
        *self.uuids.entry(track).or_insert(next)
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
            out: &mut self.uncompressed,
            interner: &mut self.interner,
        };
        encoder.packet(uuid, time_ns, event);
        self.compress_if_full();
    }

    /// Perfetto's GPU tools look for render stages. Draws are parts of one, and get none. A stage
    /// has another name than its slice, so that a query by name does not count the work twice.
    fn render_stage(&mut self, slice: &Slice<'_>) -> Option<()> {
        let kind = slice
            .category
            .strip_prefix("gpu.")
            .filter(|it| ["pass", "dispatch", "trace", "transfer"].contains(it))?;
        let &(device, queue_iid) = self.queues.get(&slice.track)?;
        let stage_iid = self.interner.gpu_name(&format!("{kind}: {}", slice.name))?;
        self.stages += 1;
        let render_stage = Some(RenderStage {
            event_id: self.stages,
            duration: slice.time.duration_ns(),
            context_iid: CONTEXT_IID,
            gpu_id: device as i32,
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
        if is_process {
            let graphics_contexts = vec![GraphicsContext {
                iid: CONTEXT_IID,
                pid: id as i32,
                api: API_VULKAN,
            }];
            self.write(Packet {
                interned: Some(InternedData {
                    graphics_contexts,
                    ..InternedData::default()
                }),
                ..Packet::default()
            });
        }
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
        if let Some(device) = track.device
            && let Some(name) = self.interner.gpu_name(track.name)
        {
            self.queues.insert(track.id, (device, name));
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
