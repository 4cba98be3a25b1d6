//! Streams a timeline to a file. The batches' slices are nearly all of it, and all cores write those.

use crate::jobs;
use std::io::{self, Write};
use tickline_capture::model::Submission;
use tickline_capture::read::{Context, Event};
use tickline_capture::timeline::{BatchTracks, Format, Sieve, Timeline};

/// A format whose file is a run of pieces, each of which can be written without the others.
pub trait PieceFormat: Format + Default {
    /// A piece is one job, and a round is what waits in memory.
    const SPANS_IN_PIECE: usize;
    const PIECES_IN_ROUND: usize;
    /// A span takes about this much.
    const BYTES_OF_SPAN: usize;
    /// What the timeline itself has written of one piece: all but the batches' slices.
    type Outline: Send + Sync;

    fn bytes_of_outline(&self) -> usize;
    fn take_outline(&mut self) -> Self::Outline;
    fn complete(outline: &Self::Outline, batches: &[PendingBatch], context: &Context) -> Vec<u8>;
}

pub struct PendingBatch {
    /// The outline had this many bytes when the batch came.
    pub offset: usize,
    pub tracks: BatchTracks,
    pub submission: Submission,
}

pub struct Pieces<F: PieceFormat, W> {
    pub timeline: Timeline<F>,
    pub out: W,
    /// These two are of the current piece.
    batches: Vec<PendingBatch>,
    spans: usize,
    round: Vec<(F::Outline, Vec<PendingBatch>)>,
    spans_in_round: usize,
}

impl<F: PieceFormat, W: Write + Send> Pieces<F, W> {
    pub fn new(sieve: Sieve, out: W) -> Self {
        Self {
            timeline: Timeline::sieved(F::default(), sieve),
            out,
            batches: Vec::new(),
            spans: 0,
            round: Vec::new(),
            spans_in_round: 0,
        }
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        self.timeline
            .add_with(context, event, |format, tracks, submission| {
                self.spans += submission.spans.len();
                self.batches.push(PendingBatch {
                    offset: format.bytes_of_outline(),
                    tracks,
                    submission: submission.clone(),
                });
            });
        let size = self.spans + self.timeline.format.bytes_of_outline() / F::BYTES_OF_SPAN;
        if size >= F::SPANS_IN_PIECE {
            self.spans_in_round += size;
            self.end_piece();
        }
        if self.spans_in_round >= F::PIECES_IN_ROUND * F::SPANS_IN_PIECE {
            self.write_round(context)?;
        }
        Ok(())
    }

    /// Writes all that the timeline has had so far.
    pub fn write_rest(&mut self, context: &Context) -> io::Result<()> {
        self.end_piece();
        self.write_round(context)
    }

    fn end_piece(&mut self) {
        self.spans = 0;
        let outline = self.timeline.format.take_outline();
        self.round
            .push((outline, std::mem::take(&mut self.batches)));
    }

    /// The context may have come to know more since the batches, and never less.
    fn write_round(&mut self, context: &Context) -> io::Result<()> {
        self.spans_in_round = 0;
        jobs::in_order(
            &std::mem::take(&mut self.round),
            |(outline, batches)| F::complete(outline, batches, context),
            |bytes| self.out.write_all(&bytes),
        )
    }
}
