//! What the reader has learnt of a capture so far, apart from its events.

use crate::clock::{Clock, Method, Quality};
use crate::model::{Closing, CommandInfo, Device, Losses, Pipeline, Process, Span, SpanName};
use std::collections::{BTreeMap, HashMap};

#[derive(Default)]
pub struct Context {
    pub process: Process,
    pub devices: BTreeMap<u32, Device>,
    pub thread_names: HashMap<u32, String>,
    pub losses: Losses,
    /// Waits that were too short to keep.
    pub short_waits: u64,
    /// Present if it is the last record read.
    pub closing: Option<Closing>,
    pub(super) pipelines: HashMap<(u32, u32), Pipeline>,
    pub(super) clocks: BTreeMap<u32, Clock>,
}

impl Context {
    pub fn pipeline(&self, device: u32, number: u32) -> Option<&Pipeline> {
        self.pipelines.get(&(device, number))
    }

    pub fn command(&self, span: &Span) -> Option<&CommandInfo> {
        match span.name {
            SpanName::Command(index) => self.process.commands.get(usize::from(index)),
            _ => None,
        }
    }

    pub fn span_name<'a>(&'a self, span: &'a Span) -> &'a str {
        match &span.name {
            SpanName::Command(_) => self.command(span).map_or("unknown command", |command| &command.name),
            SpanName::Fixed(name) => name,
            SpanName::Given(name) => name,
        }
    }

    pub fn clock(&self, device: u32) -> Quality {
        self.clocks.get(&device).map_or(UNTIMED, Clock::quality)
    }

    /// Of the device whose times deserve the least trust.
    pub fn worst_clock(&self) -> Quality {
        let qualities = self.clocks.values().map(Clock::quality);
        qualities.max_by_key(|quality| (quality.method, quality.error_ns)).unwrap_or(UNTIMED)
    }
}

const UNTIMED: Quality =
    Quality { method: Method::None, error_ns: None, measured_period_ns: None, jumps: 0, calibration_refuted: false };
