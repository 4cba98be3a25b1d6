//! The timeline in the Chrome trace format, one event a line.

use super::{Arguments, Flow, Format, Sieve, Slice, Track, TrackId, TrackKind, Unit};
use crate::read::{Context, Ending};
use serde::Serialize;
use serde_json::json;
use std::fmt;
use std::io::Write;

/// The text so far, followed by a [`trailer`], is always a valid document.
pub struct JsonFormat {
    /// For the caller to write out and clear.
    pub text: Vec<u8>,
    has_events: bool,
}

impl Default for JsonFormat {
    fn default() -> Self {
        Self {
            text: br#"{"displayTimeUnit":"ns","traceEvents":["#.into(),
            has_events: false,
        }
    }
}

pub fn trailer(context: &Context, ending: &Ending, sieve: &Sieve) -> String {
    let clock = context.worst_clock();
    let about = json!({
        "complete": *ending == Ending::Complete,
        "host_clock": context.process.host_clock(),
        "calibration": { "method": clock.method, "error_ns": clock.error_ns },
        "losses": context.losses,
        "left_out": sieve,
        "note": context.process.note,
        "settings": context.process.settings,
    });
    format!("\n],\"otherData\":{about}}}\n")
}

/// Printed from integers: an `f64` would lose the nanoseconds after a few months of uptime.
struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl JsonFormat {
    /// Its text goes on from that of another, which has at least one event.
    pub fn after_first_event() -> Self {
        Self {
            text: Vec::new(),
            has_events: true,
        }
    }

    /// `fields` are the event's own members, each with its leading comma.
    fn event(
        &mut self,
        phase: char,
        track: TrackId,
        name: &str,
        fields: fmt::Arguments<'_>,
        arguments: &impl Serialize,
    ) {
        let separator = if self.has_events { "," } else { "" };
        self.has_events = true;
        let text = &mut self.text;
        let mut write = || -> std::io::Result<()> {
            write!(
                text,
                "{separator}\n{{\"ph\":\"{phase}\",\"pid\":{},\"tid\":{},\"name\":",
                track.group, track.id
            )?;
            serde_json::to_writer(&mut *text, name)?;
            write!(text, "{fields},\"args\":")?;
            serde_json::to_writer(&mut *text, arguments)?;
            text.write_all(b"}")
        };
        write().expect("writing to memory does not fail");
    }
}

impl Format for JsonFormat {
    fn group(&mut self, id: u32, name: &str, _is_process: bool) {
        self.event(
            'M',
            TrackId { group: id, id },
            "process_name",
            format_args!(""),
            &json!({ "name": name }),
        );
    }

    fn track(&mut self, track: &Track<'_>) {
        if !matches!(track.kind, TrackKind::Counter(_)) {
            self.event(
                'M',
                track.id,
                "thread_name",
                format_args!(""),
                &json!({ "name": track.name }),
            );
        }
    }

    fn slice(&mut self, slice: &Slice<'_>) {
        let start = Microseconds(slice.time.start_ns);
        let duration = Microseconds(slice.time.duration_ns());
        let fields = format_args!(
            r#","cat":"{}","ts":{start},"dur":{duration}"#,
            slice.category
        );
        self.event('X', slice.track, slice.name, fields, &slice.arguments);
        if let Some(Flow::Work {
            number: id,
            from,
            submitted_ns,
            ..
        }) = slice.flow
        {
            let submitted = Microseconds(submitted_ns);
            let none = Arguments::default();
            self.event(
                's',
                from,
                "submit",
                format_args!(r#","cat":"flow","id":{id},"ts":{submitted}"#),
                &none,
            );
            self.event(
                'f',
                slice.track,
                "submit",
                format_args!(r#","cat":"flow","id":{id},"bp":"e","ts":{start}"#),
                &none,
            );
        }
    }

    fn mark(&mut self, track: TrackId, name: &str, time_ns: u64, arguments: &Arguments<'_>) {
        self.event(
            'i',
            track,
            name,
            format_args!(r#","cat":"mark","s":"t","ts":{}"#, Microseconds(time_ns)),
            arguments,
        );
    }

    fn counter(&mut self, track: TrackId, name: &str, time_ns: u64, value: u64, unit: Unit) {
        let value = match unit {
            Unit::Bytes => json!({ "bytes": value }),
            Unit::Nanoseconds => json!({ "ms": value as f64 / 1e6 }),
        };
        self.event(
            'C',
            track,
            name,
            format_args!(r#","ts":{}"#, Microseconds(time_ns)),
            &value,
        );
    }
}
