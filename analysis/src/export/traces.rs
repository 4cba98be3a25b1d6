//! Streams a timeline to a file, in either format.

use super::Export;
use super::perfetto::PerfettoFormat;
use crate::summary::Summary;
use std::io::{self, Write};
use tickline_capture::model::FrameEnd;
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::json::{self, JsonFormat};
use tickline_capture::timeline::{Format, Period, Sieve, Timeline};

fn timeline<F: Format + Default>(sieve: Sieve) -> Timeline<F> {
    let mut timeline = Timeline::new(F::default());
    timeline.sieve = sieve;
    timeline
}

pub struct JsonTrace<W> {
    timeline: Timeline<JsonFormat>,
    out: W,
}

impl<W> JsonTrace<W> {
    pub fn new(sieve: Sieve, out: W) -> Self {
        Self {
            timeline: timeline(sieve),
            out,
        }
    }
}

impl<W: Write> Export for JsonTrace<W> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        self.timeline.add(context, event);
        self.out
            .write_all(self.timeline.format.text.drain(..).as_slice())
    }

    fn finish(mut self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve> {
        self.out.write_all(&self.timeline.format.text)?;
        self.out
            .write_all(json::trailer(context, ending, &self.timeline.sieve).as_bytes())?;
        self.out.flush().map(|()| self.timeline.sieve)
    }
}

pub struct PerfettoTrace<W> {
    timeline: Timeline<PerfettoFormat>,
    /// This finds the iterations in the end. A program that presents has none.
    summary: Option<Summary>,
    out: W,
}

impl<W> PerfettoTrace<W> {
    pub fn new(sieve: Sieve, out: W) -> Self {
        Self {
            timeline: timeline(sieve),
            summary: Some(Summary::default()),
            out,
        }
    }
}

impl<W: Write> Export for PerfettoTrace<W> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        if matches!(event, Event::Frame(frame) if frame.ended_by != FrameEnd::Submit) {
            self.summary = None;
        }
        if let Some(summary) = &mut self.summary {
            summary.add(context, event);
        }
        self.timeline.add(context, event);
        self.out
            .write_all(self.timeline.format.bytes.drain(..).as_slice())
    }

    fn finish(mut self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve> {
        if let Some(summary) = &mut self.summary {
            summary.report(context, ending);
            let times = summary
                .groups()
                .into_iter()
                .flatten()
                .filter_map(|row| row.time);
            for (number, time) in (1..).zip(times) {
                self.timeline
                    .period(context, Period::Iteration, number, time);
            }
        }
        self.timeline.format.flush();
        self.out.write_all(&self.timeline.format.bytes)?;
        self.out.flush().map(|()| self.timeline.sieve)
    }
}
