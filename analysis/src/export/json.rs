//! Streams a timeline to a file as JSON.

use super::Export;
use super::pieces::{PendingBatch, PieceFormat, Pieces};
use std::io::{self, Write};
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::Sieve;
use tickline_capture::timeline::json::{self, JsonFormat};

pub type JsonTrace<W> = Pieces<JsonFormat, W>;

impl PieceFormat for JsonFormat {
    const SPANS_IN_PIECE: usize = 1000;
    const PIECES_IN_ROUND: usize = 32;
    const BYTES_OF_SPAN: usize = 400;
    type Outline = Vec<u8>;

    fn bytes_of_outline(&self) -> usize {
        self.text.len()
    }

    fn take_outline(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.text)
    }

    fn complete(outline: &Vec<u8>, batches: &[PendingBatch], context: &Context) -> Vec<u8> {
        let spans: usize = batches.iter().map(|it| it.submission.spans.len()).sum();
        let mut format = Self::after_first_event();
        format.text.reserve(spans * Self::BYTES_OF_SPAN);
        let mut copied = 0;
        for batch in batches {
            format
                .text
                .extend_from_slice(&outline[copied..batch.offset]);
            copied = batch.offset;
            batch.tracks.write(context, &batch.submission, &mut format);
        }
        format.text.extend_from_slice(&outline[copied..]);
        format.text
    }
}

impl<W: Write + Send> Export for JsonTrace<W> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        Pieces::add(self, context, event)
    }

    fn finish(mut self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve> {
        self.write_rest(context)?;
        let sieve = self.timeline.sieve;
        self.out
            .write_all(json::trailer(context, ending, &sieve).as_bytes())?;
        self.out.flush().map(|()| sieve)
    }
}
