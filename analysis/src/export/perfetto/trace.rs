//! Streams a timeline to a file in Perfetto's format.

use super::PerfettoFormat;
use crate::export::Export;
use crate::export::pieces::Pieces;
use crate::summary::Summary;
use std::io::{self, Write};
use tickline_capture::model::FrameEnd;
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::{Period, Sieve};

pub struct PerfettoTrace<W> {
    pieces: Pieces<PerfettoFormat, W>,
    /// This finds the iterations in the end. A program that presents has none.
    summary: Option<Summary>,
}

impl<W: Write + Send> PerfettoTrace<W> {
    pub fn new(sieve: Sieve, out: W) -> Self {
        Self {
            pieces: Pieces::new(sieve, out),
            summary: Some(Summary::default()),
        }
    }
}

impl<W: Write + Send> Export for PerfettoTrace<W> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        if matches!(event, Event::Frame(frame) if frame.ended_by != FrameEnd::Submit) {
            self.summary = None;
        }
        if let Some(summary) = &mut self.summary {
            summary.add(context, event);
        }
        self.pieces.add(context, event)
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
                self.pieces
                    .timeline
                    .period(context, Period::Iteration, number, time);
            }
        }
        self.pieces.write_rest(context)?;
        self.pieces.out.flush().map(|()| self.pieces.timeline.sieve)
    }
}
