//! Works out the newest finished frame's numbers, for a program that asks for them.

use super::results::Results;
use super::walk::{FinishedBatch, Visitor};
use crate::record::{Recording, Step, Tag};
use crate::submit::Execution;
use std::collections::BTreeMap;
use tickline_capture::clock::TickWidth;
use tickline_capture::model::Reason;
use tickline_control::api::Frame;

/// Adds each finished batch to its frame, and hands out a frame once no more work can come for it.
#[derive(Default)]
pub struct FrameMeter {
    /// Frames that may still get more work, with their times in ticks. `None` once some of it went
    /// unmeasured.
    open: BTreeMap<u64, Option<Frame>>,
}

/// Adds one batch to its frame.
struct Stopwatch<'a, 'f> {
    width: TickWidth,
    frame: &'f mut Frame,
    latest: Option<u64>,
    /// The first timestamp of the command buffers that are being timed.
    first: Option<u64>,
    /// The start and the name of the open pass.
    pass: Option<(Option<u64>, &'a [u8])>,
    labels: Vec<&'a [u8]>,
    is_in_bracket: bool,
    /// All of its work so far has a time.
    is_whole: bool,
}

impl FrameMeter {
    pub fn add(&mut self, batch: FinishedBatch<'_>) {
        let index = batch.pending.batch.frame;
        let row = self.open.entry(index).or_insert(Some(Frame {
            index,
            ..Frame::EMPTY
        }));
        let Some(frame) = row else { return };
        let mut stopwatch = Stopwatch {
            width: batch.width,
            frame,
            latest: None,
            first: None,
            pass: None,
            labels: Vec::new(),
            is_in_bracket: false,
            is_whole: true,
        };
        batch.walk(&mut stopwatch);
        if !stopwatch.is_whole {
            *row = None;
        }
    }

    /// Returns the newest whole frame before `first_unfinished`, if it has not been returned yet.
    pub fn take_newest_before(&mut self, first_unfinished: u64, period_ns: f64) -> Option<Frame> {
        let unfinished = self.open.split_off(&first_unfinished);
        let frame = std::mem::replace(&mut self.open, unfinished)
            .into_values()
            .flatten()
            .next_back()?;
        let ns = |ticks: u64| (ticks as f64 * period_ns).round() as u64;
        Some(Frame {
            gpu_ns: ns(frame.gpu_ns),
            longest_pass_ns: ns(frame.longest_pass_ns),
            ..frame
        })
    }
}

impl<'a> Visitor<'a> for Stopwatch<'a, '_> {
    fn open_bracket(&mut self, tick: Option<u64>) {
        self.is_in_bracket = true;
        self.stamp(tick);
    }

    fn close_bracket(&mut self, tick: Option<u64>) {
        self.is_in_bracket = false;
        self.stamp(tick);
    }

    fn begin_recording(&mut self, _: &'a Recording, results: Result<&mut Results<'a>, Reason>) {
        self.is_whole &= results.is_ok();
    }

    fn timestamp(&mut self, _: &Step, tick: Option<u64>) {
        self.stamp(tick);
    }

    fn step(&mut self, recording: &'a Recording, step: &Step) {
        match step.tag {
            Tag::BEGIN_LABEL => self.labels.push(recording.name(step)),
            Tag::END_LABEL => {
                self.labels.pop();
            }
            Tag::BEGIN_PASS => {
                let name = Some(recording.name(step))
                    .filter(|name| !name.is_empty())
                    .or(self.labels.last().copied());
                self.pass = Some((
                    self.latest.filter(|_| recording.queries.is_some()),
                    name.unwrap_or_default(),
                ));
            }
            Tag::END_PASS => self.end_pass(),
            _ => {}
        }
    }

    fn end_execution(&mut self, execution: &Execution) {
        if !self.is_in_bracket {
            let first = self.first.take();
            self.is_whole &= first.is_some() || !execution.recording.has_work();
            self.frame.gpu_ns += self.ticks_since(first);
        }
    }
}

impl Stopwatch<'_, '_> {
    fn stamp(&mut self, tick: Option<u64>) {
        self.latest = tick.or(self.latest);
        self.first = self.first.or(tick);
    }

    fn ticks_since(&self, start: Option<u64>) -> u64 {
        start.zip(self.latest).map_or(0, |(start, end)| {
            self.width.distance(start, end).max(0) as u64
        })
    }

    fn end_pass(&mut self) {
        let Some((start, name)) = self.pass.take() else {
            return;
        };
        let ticks = self.ticks_since(start);
        if ticks > self.frame.longest_pass_ns {
            let name = String::from_utf8_lossy(name);
            let length = (0..self.frame.longest_pass_name.len())
                .rfind(|&length| name.is_char_boundary(length))
                .unwrap_or(0);
            self.frame.longest_pass_ns = ticks;
            self.frame.longest_pass_name = Frame::EMPTY.longest_pass_name;
            self.frame.longest_pass_name[..length].copy_from_slice(&name.as_bytes()[..length]);
        }
    }
}
