//! Encodes track events. There are two for each span, so they go straight to their bytes: building `prost`'s
//! messages first took most of an export's time.

use super::interning::{Interner, Table};
use prost::encoding::{WireType, encode_varint};
use serde_json::Value;
use tickline_capture::format::wire::Put;
use tickline_capture::timeline::{Argument, Arguments};

/// These are the numbers of the fields in Perfetto's messages.
mod packet {
    pub const IN_TRACE: u32 = 1;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
}

mod track_event {
    pub const CATEGORY_IID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const KIND: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const NAME: u32 = 23;
    pub const COUNTER_VALUE: u32 = 30;
    pub const FLOW_ID: u32 = 47;
}

mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const UINT: u32 = 3;
    pub const DOUBLE: u32 = 5;
    pub const STRING: u32 = 6;
    pub const NAME: u32 = 10;
    pub const DICT_ENTRY: u32 = 11;
    pub const ARRAY_VALUE: u32 = 12;
    pub const STRING_IID: u32 = 17;
}

pub const NEEDS_STATE: u32 = 2;

#[derive(Clone, Copy)]
pub enum TrackEvent<'a> {
    /// The number is that of its arrow.
    Begin(Caption<'a>, Option<u64>),
    End,
    Instant(Caption<'a>),
    Counter(u64),
}

#[derive(Clone, Copy)]
pub struct Caption<'a> {
    pub category: &'static str,
    pub name: &'a str,
    pub arguments: &'a Arguments<'a>,
}

pub struct Encoder<'a> {
    pub out: &'a mut Vec<u8>,
    pub interner: &'a mut Interner,
    pub sequence: u32,
}

#[inline(always)]
fn number(out: &mut Vec<u8>, field: u32, value: u64) {
    key(out, field, WireType::Varint);
    out.number(value);
}

/// The capture's numbers are protobuf's varints, and unlike `prost`'s they are inlined.
#[inline(always)]
fn key(out: &mut Vec<u8>, field: u32, wire_type: WireType) {
    out.number(field << 3 | wire_type as u32);
}

fn text(out: &mut Vec<u8>, field: u32, text: &str) {
    key(out, field, WireType::LengthDelimited);
    out.bytes(text.as_bytes());
}

/// Takes the fields for a text's number, and for the text itself.
#[inline(always)]
fn interned(out: &mut Vec<u8>, table: &mut Table, [by_number, in_full]: [u32; 2], words: &str) {
    match table.number(words) {
        0 => text(out, in_full, words),
        iid => number(out, by_number, iid),
    }
}

impl Encoder<'_> {
    pub fn packet(&mut self, track_uuid: u64, time_ns: u64, event: TrackEvent<'_>) {
        self.message(packet::IN_TRACE, |this| {
            number(this.out, packet::TIMESTAMP, time_ns);
            number(this.out, packet::SEQUENCE_ID, this.sequence.into());
            number(this.out, packet::SEQUENCE_FLAGS, NEEDS_STATE.into());
            this.message(packet::TRACK_EVENT, |this| this.event(track_uuid, event));
            if let Some(new) = this.interner.take_new() {
                prost::encoding::message::encode(packet::INTERNED, &new, this.out);
            }
        });
    }

    fn event(&mut self, track_uuid: u64, event: TrackEvent<'_>) {
        number(self.out, track_event::TRACK_UUID, track_uuid);
        let kind = match event {
            TrackEvent::Begin(caption, flow) => {
                self.caption(caption);
                if let Some(id) = flow {
                    prost::encoding::fixed64::encode(track_event::FLOW_ID, &id, self.out);
                }
                1
            }
            TrackEvent::End => 2,
            TrackEvent::Instant(caption) => {
                self.caption(caption);
                3
            }
            TrackEvent::Counter(value) => {
                number(self.out, track_event::COUNTER_VALUE, value);
                4
            }
        };
        number(self.out, track_event::KIND, kind);
    }

    fn caption(
        &mut self,
        Caption {
            category,
            name,
            arguments,
        }: Caption<'_>,
    ) {
        number(
            self.out,
            track_event::CATEGORY_IID,
            self.interner.categories.number(category),
        );
        match category {
            // No two of these have the same name.
            "frame" | "iteration" => text(self.out, track_event::NAME, name),
            _ => interned(
                self.out,
                &mut self.interner.event_names,
                [track_event::NAME_IID, track_event::NAME],
                name,
            ),
        }
        for (name, argument) in arguments.iter() {
            if !is_blank_argument(argument) {
                self.annotation(track_event::ANNOTATION, name, |this| {
                    this.argument(argument)
                });
            }
        }
    }

    #[inline(always)]
    fn annotation(&mut self, field: u32, name: &str, value: impl FnOnce(&mut Self)) {
        self.message(field, |this| {
            interned(
                this.out,
                &mut this.interner.annotation_names,
                [annotation::NAME_IID, annotation::NAME],
                name,
            );
            value(this);
        });
    }

    fn argument(&mut self, argument: &Argument<'_>) {
        match argument {
            &Argument::Number(value) => number(self.out, annotation::UINT, value),
            Argument::Text(words) => self.string(words),
            Argument::Statistics(statistics) => {
                for (counter, value) in statistics.iter() {
                    self.annotation(annotation::DICT_ENTRY, counter.key(), |this| {
                        number(this.out, annotation::UINT, value)
                    });
                }
            }
            Argument::List(items) => {
                for item in items.iter().filter(|it| !is_blank_argument(it)) {
                    self.message(annotation::ARRAY_VALUE, |this| this.argument(item));
                }
            }
            Argument::Shared(value) => self.value(value),
            Argument::Other(value) => self.value(value),
        }
    }

    fn string(&mut self, words: &str) {
        interned(
            self.out,
            &mut self.interner.annotation_values,
            [annotation::STRING_IID, annotation::STRING],
            words,
        );
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => {}
            &Value::Bool(value) => number(self.out, annotation::BOOL, value.into()),
            Value::Number(value) => match value.as_u64() {
                Some(whole) => number(self.out, annotation::UINT, whole),
                None => prost::encoding::double::encode(
                    annotation::DOUBLE,
                    &value.as_f64().unwrap_or_default(),
                    self.out,
                ),
            },
            Value::String(words) => self.string(words),
            Value::Array(items) => {
                for item in items.iter().filter(|it| !is_blank(it)) {
                    self.message(annotation::ARRAY_VALUE, |this| this.value(item));
                }
            }
            Value::Object(entries) => {
                for (name, entry) in entries.iter().filter(|it| !is_blank(it.1)) {
                    self.annotation(annotation::DICT_ENTRY, name, |this| this.value(entry));
                }
            }
        }
    }

    /// A message's length comes before it, and nearly always takes one byte.
    #[inline(always)]
    fn message(&mut self, field: u32, body: impl FnOnce(&mut Self)) {
        key(self.out, field, WireType::LengthDelimited);
        let at = self.out.len();
        self.out.push(0);
        body(self);
        match self.out.len() - at - 1 {
            length @ ..0x80 => self.out[at] = length as u8,
            length => widen_length(self.out, at, length),
        }
    }
}

#[inline(never)]
fn widen_length(out: &mut Vec<u8>, at: usize, length: usize) {
    let mut bytes = [0; 10];
    encode_varint(length as u64, &mut &mut bytes[..]);
    out.splice(
        at..=at,
        bytes[..prost::length_delimiter_len(length)].iter().copied(),
    );
}

/// Perfetto counts an annotation without a value as an error.
fn is_blank_argument(argument: &Argument<'_>) -> bool {
    match argument {
        Argument::Number(_) | Argument::Text(_) | Argument::Statistics(_) => false,
        Argument::List(items) => items.iter().all(is_blank_argument),
        Argument::Shared(value) => is_blank(value),
        Argument::Other(value) => is_blank(value),
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(entries) => entries.values().all(is_blank),
        _ => false,
    }
}
