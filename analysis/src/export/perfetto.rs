//! The timeline as a Perfetto trace. Only the few messages and fields of Perfetto's schema that it
//! uses are declared.

use prost::Message;
use serde_json::Value;
use tickline_capture::timeline::{Arguments, Flow, Format, Slice, Track, TrackId, TrackKind, Unit};

const CLOCK_MONOTONIC: u32 = 3;
const CLOCK_BOOTTIME: u32 = 6;
const SLICE_BEGIN: i32 = 1;
const SLICE_END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;
const UNIT_NANOSECONDS: i32 = 1;
const UNIT_BYTES: i32 = 3;
/// The number of `Trace.packet`, with the wire type of a message.
const PACKET_TAG: u8 = 1 << 3 | 2;

pub struct PerfettoFormat {
    /// For the caller to write out and clear. A trace is any run of whole packets.
    pub bytes: Vec<u8>,
    /// The tracks and ends of the slices that have begun, innermost last.
    open: Vec<(TrackId, u64)>,
}

impl Default for PerfettoFormat {
    fn default() -> Self {
        let mut format = Self {
            bytes: Vec::new(),
            open: Vec::new(),
        };
        let clocks = [CLOCK_MONOTONIC, CLOCK_BOOTTIME]
            .map(|clock_id| Clock {
                clock_id,
                timestamp: Some(0),
            })
            .into();
        format.write(Packet {
            clock_snapshot: Some(ClockSnapshot {
                clocks,
                primary_trace_clock: CLOCK_MONOTONIC,
            }),
            ..Packet::default()
        });
        format
    }
}

impl PerfettoFormat {
    fn write(&mut self, packet: Packet) {
        self.bytes.push(PACKET_TAG);
        Packet {
            sequence_id: 1,
            ..packet
        }
        .encode_length_delimited(&mut self.bytes)
        .expect("a vector grows to fit");
    }

    fn event(&mut self, track: TrackId, time_ns: u64, event: TrackEvent) {
        let track_event = Some(TrackEvent {
            track_uuid: uuid(track),
            ..event
        });
        self.write(Packet {
            timestamp: Some(time_ns),
            timestamp_clock_id: CLOCK_MONOTONIC,
            track_event,
            ..Packet::default()
        });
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
            self.event(
                track,
                end_ns,
                TrackEvent {
                    kind: SLICE_END,
                    ..TrackEvent::default()
                },
            );
        }
    }
}

fn group_uuid(group: u32) -> u64 {
    u64::from(group) << 32 | u64::from(u32::MAX)
}

fn uuid(track: TrackId) -> u64 {
    u64::from(track.group) << 32 | u64::from(track.id)
}

impl Format for PerfettoFormat {
    fn group(&mut self, id: u32, name: &str, is_process: bool) {
        let process = is_process.then(|| ProcessDescriptor {
            pid: id as i32,
            process_name: name.into(),
        });
        self.describe(TrackDescriptor {
            uuid: group_uuid(id),
            name: name.into(),
            process,
            ..TrackDescriptor::default()
        });
    }

    fn track(&mut self, track: &Track<'_>) {
        let (TrackId { group, id }, name) = (track.id, track.name.to_owned());
        let mut descriptor = TrackDescriptor {
            uuid: uuid(track.id),
            ..TrackDescriptor::default()
        };
        if track.kind == TrackKind::Thread {
            descriptor.thread = Some(ThreadDescriptor {
                pid: group as i32,
                tid: id as i32,
                thread_name: name,
            });
        } else {
            (descriptor.name, descriptor.parent_uuid) = (name, group_uuid(group));
            descriptor.counter = match track.kind {
                TrackKind::Counter(Unit::Bytes) => Some(CounterDescriptor { unit: UNIT_BYTES }),
                TrackKind::Counter(Unit::Nanoseconds) => Some(CounterDescriptor {
                    unit: UNIT_NANOSECONDS,
                }),
                _ => None,
            };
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
        let flow_ids = slice
            .flow
            .map(|(Flow::Submit { call } | Flow::Work { call, .. })| call)
            .into_iter()
            .collect();
        let begin = TrackEvent {
            kind: SLICE_BEGIN,
            flow_ids,
            ..named(slice.category, slice.name, &slice.arguments)
        };
        self.event(slice.track, time.start_ns, begin);
        self.open.push((slice.track, time.end_ns));
        if is_aside {
            self.end_slices_while(|track, _| track == slice.track);
        }
    }

    fn end_of_nesting(&mut self) {
        self.end_slices_while(|_, _| true);
    }

    fn mark(&mut self, track: TrackId, name: &str, time_ns: u64, arguments: &Arguments) {
        self.event(
            track,
            time_ns,
            TrackEvent {
                kind: INSTANT,
                ..named("mark", name, arguments)
            },
        );
    }

    fn counter(&mut self, track: TrackId, _name: &str, time_ns: u64, value: u64, _unit: Unit) {
        self.event(
            track,
            time_ns,
            TrackEvent {
                kind: COUNTER,
                counter_value: Some(value as i64),
                ..TrackEvent::default()
            },
        );
    }
}

fn named(category: &str, name: &str, arguments: &Arguments) -> TrackEvent {
    TrackEvent {
        categories: vec![category.into()],
        name: Some(name.into()),
        annotations: annotations(arguments),
        ..TrackEvent::default()
    }
}

/// Perfetto counts an annotation without a value as an error.
fn annotations(arguments: &Arguments) -> Vec<Annotation> {
    arguments
        .iter()
        .filter_map(|(name, value)| {
            Some(Annotation {
                name: name.clone(),
                ..annotation(value)?
            })
        })
        .collect()
}

fn annotation(value: &Value) -> Option<Annotation> {
    let mut annotation = Annotation::default();
    match value {
        Value::Null => {}
        Value::Bool(value) => annotation.bool_value = Some(*value),
        Value::Number(number) if number.is_u64() => annotation.uint_value = number.as_u64(),
        Value::Number(number) => annotation.double_value = number.as_f64(),
        Value::String(text) => annotation.string_value = Some(text.clone()),
        Value::Array(items) => {
            annotation.array_values = items.iter().filter_map(self::annotation).collect()
        }
        Value::Object(entries) => annotation.dict_entries = annotations(entries),
    }
    (annotation != Annotation::default()).then_some(annotation)
}

#[derive(Clone, PartialEq, Message)]
struct Packet {
    #[prost(message, optional, tag = "6")]
    clock_snapshot: Option<ClockSnapshot>,
    #[prost(uint64, optional, tag = "8")]
    timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    track_event: Option<TrackEvent>,
    #[prost(uint32, tag = "58")]
    timestamp_clock_id: u32,
    #[prost(message, optional, tag = "60")]
    track_descriptor: Option<TrackDescriptor>,
}

#[derive(Clone, PartialEq, Message)]
struct ClockSnapshot {
    #[prost(message, repeated, tag = "1")]
    clocks: Vec<Clock>,
    #[prost(uint32, tag = "2")]
    primary_trace_clock: u32,
}

#[derive(Clone, PartialEq, Message)]
struct Clock {
    #[prost(uint32, tag = "1")]
    clock_id: u32,
    #[prost(uint64, optional, tag = "2")]
    timestamp: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, optional, tag = "3")]
    process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = "5")]
    parent_uuid: u64,
    #[prost(message, optional, tag = "8")]
    counter: Option<CounterDescriptor>,
}

#[derive(Clone, PartialEq, Message)]
struct ProcessDescriptor {
    #[prost(int32, tag = "1")]
    pid: i32,
    #[prost(string, tag = "6")]
    process_name: String,
}

#[derive(Clone, PartialEq, Message)]
struct ThreadDescriptor {
    #[prost(int32, tag = "1")]
    pid: i32,
    #[prost(int32, tag = "2")]
    tid: i32,
    #[prost(string, tag = "5")]
    thread_name: String,
}

#[derive(Clone, PartialEq, Message)]
struct CounterDescriptor {
    #[prost(int32, tag = "3")]
    unit: i32,
}

#[derive(Clone, PartialEq, Message)]
struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    kind: i32,
    #[prost(uint64, tag = "11")]
    track_uuid: u64,
    #[prost(string, repeated, tag = "22")]
    categories: Vec<String>,
    #[prost(string, optional, tag = "23")]
    name: Option<String>,
    #[prost(int64, optional, tag = "30")]
    counter_value: Option<i64>,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    flow_ids: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
struct Annotation {
    #[prost(bool, optional, tag = "2")]
    bool_value: Option<bool>,
    #[prost(uint64, optional, tag = "3")]
    uint_value: Option<u64>,
    #[prost(double, optional, tag = "5")]
    double_value: Option<f64>,
    #[prost(string, optional, tag = "6")]
    string_value: Option<String>,
    #[prost(string, tag = "10")]
    name: String,
    #[prost(message, repeated, tag = "11")]
    dict_entries: Vec<Annotation>,
    #[prost(message, repeated, tag = "12")]
    array_values: Vec<Annotation>,
}
