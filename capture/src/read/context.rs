//! What the reader has learnt of a capture so far, apart from its events.

use crate::clock::{Method, Quality};
use crate::model::{
    Closing, CommandInfo, Device, Losses, Pipeline, Process, Queue, Span, SpanName,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Default, Serialize, Deserialize)]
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
    pub(super) clocks: BTreeMap<u32, Quality>,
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
            SpanName::Command(_) => self
                .command(span)
                .map_or("unknown command", |command| &command.name),
            SpanName::Fixed(name) => name,
            SpanName::Given(name) => name,
        }
    }

    pub fn queue_title(&self, device: u32, queue: u32) -> String {
        let queue = self
            .devices
            .get(&device)
            .and_then(|device| device.queues.get(queue as usize));
        queue.map_or_else(|| "queue".into(), Queue::title)
    }

    pub fn thread_name(&self, thread: u32) -> &str {
        self.thread_names
            .get(&thread)
            .filter(|name| !name.is_empty())
            .map_or("thread", String::as_str)
    }

    pub fn clock(&self, device: u32) -> Quality {
        self.clocks.get(&device).copied().unwrap_or(UNTIMED)
    }

    /// Of the device whose times deserve the least trust.
    pub fn worst_clock(&self) -> Quality {
        self.clocks
            .values()
            .copied()
            .max_by_key(|quality| (quality.method, quality.error_ns))
            .unwrap_or(UNTIMED)
    }
}

const UNTIMED: Quality = Quality {
    method: Method::None,
    error_ns: None,
    measured_period_ns: None,
    jumps: 0,
    calibration_refuted: false,
};
