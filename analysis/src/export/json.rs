//! Streams a timeline to a file as JSON. The batches' slices are nearly all of it, and all cores write those.

use super::Export;
use crate::jobs;
use std::io::{self, Write};
use tickline_capture::model::Submission;
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::json::{self, JsonFormat};
use tickline_capture::timeline::{BatchTracks, Sieve, Timeline};

/// A piece is one job, and a round is what waits in memory.
const SPANS_IN_PIECE: usize = 1000;
const PIECES_IN_ROUND: usize = 32;
/// A span takes about this much text.
const BYTES_OF_SPAN: usize = 400;

#[derive(Default)]
struct Piece {
    /// The other events are text already.
    text: Vec<u8>,
    /// Each comes with the offset in that text at which its slices belong.
    batches: Vec<(usize, BatchTracks, Submission)>,
    spans: usize,
}

impl Piece {
    fn whole_text(&self, context: &Context) -> Vec<u8> {
        let mut format = JsonFormat::after_first_event();
        format.text.reserve(self.spans * BYTES_OF_SPAN);
        let mut copied = 0;
        for (offset, tracks, submission) in &self.batches {
            format.text.extend_from_slice(&self.text[copied..*offset]);
            copied = *offset;
            tracks.write(context, submission, &mut format);
        }
        format.text.extend_from_slice(&self.text[copied..]);
        format.text
    }
}

pub struct JsonTrace<W> {
    timeline: Timeline<JsonFormat>,
    /// Its text is still in the timeline.
    piece: Piece,
    round: Vec<Piece>,
    out: W,
}

impl<W: Write + Send> JsonTrace<W> {
    pub fn new(sieve: Sieve, out: W) -> Self {
        Self {
            timeline: Timeline::sieved(JsonFormat::default(), sieve),
            piece: Piece::default(),
            round: Vec::new(),
            out,
        }
    }

    fn end_piece(&mut self) {
        self.piece.text = std::mem::take(&mut self.timeline.format.text);
        self.round.push(std::mem::take(&mut self.piece));
    }

    /// The context may have come to know more since the batches, and never less.
    fn write_round(&mut self, context: &Context) -> io::Result<()> {
        let round = std::mem::take(&mut self.round);
        jobs::in_order(
            &round,
            |piece| piece.whole_text(context),
            |text| self.out.write_all(&text),
        )
    }
}

impl<W: Write + Send> Export for JsonTrace<W> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        let piece = &mut self.piece;
        self.timeline
            .add_with(context, event, |format, tracks, submission| {
                piece.spans += submission.spans.len();
                piece
                    .batches
                    .push((format.text.len(), tracks, submission.clone()));
            });
        if piece.spans + self.timeline.format.text.len() / BYTES_OF_SPAN >= SPANS_IN_PIECE {
            self.end_piece();
        }
        let spans = self.round.iter().map(|it| it.spans.max(SPANS_IN_PIECE));
        if spans.sum::<usize>() >= PIECES_IN_ROUND * SPANS_IN_PIECE {
            self.write_round(context)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve> {
        self.end_piece();
        self.write_round(context)?;
        let sieve = self.timeline.sieve;
        self.out
            .write_all(json::trailer(context, ending, &sieve).as_bytes())?;
        self.out.flush().map(|()| sieve)
    }
}
