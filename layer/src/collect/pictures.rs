//! Gives a capture the pictures that a finished batch has taken.

use super::walk::{FinishedBatch, Visitor};
use crate::capture::Lease;
use crate::pictures::Shot;
use crate::record::{Recording, Step, Tag};
use std::collections::{HashMap, HashSet};
use tickline_capture::model::{Code, Picture, Unreadable};
use tickline_capture::write::Records;

#[derive(Default)]
pub struct PicturesOfCapture {
    /// By frame and queue, how many passes there have been.
    passes: HashMap<(u64, u32), u32>,
    /// The hashes of the texels that have been written.
    written: HashSet<u64>,
}

/// For each pass of a batch in order, its pictures unless it was recorded without.
#[derive(Default)]
struct Passes<'a>(Vec<Option<&'a [Shot]>>);

impl<'a> Visitor<'a> for Passes<'a> {
    fn step(&mut self, recording: &'a Recording, step: &Step) {
        if step.tag == Tag::END_PASS {
            let index = (step.arguments[0] as usize).checked_sub(1);
            self.0
                .push(index.map(|index| &recording.pictures[index][..]));
        }
    }
}

impl PicturesOfCapture {
    /// This comes before the batch itself is written, and only while the device is not lost.
    pub fn write(&mut self, device: u32, finished: FinishedBatch<'_>, lease: &Lease) {
        let batch = &finished.pending.batch;
        let mut passes = Passes::default();
        finished.walk(&mut passes);
        let unrecorded = [Shot::missing(
            Picture::default(),
            Unreadable::RecordedEarlier,
        )];
        let earlier = self.passes.entry((batch.frame, batch.queue)).or_default();
        let first = std::mem::replace(earlier, *earlier + passes.0.len() as u32);
        let of_passes = (first..)
            .zip(passes.0)
            .map(|(pass, shots)| (Some(pass), shots.unwrap_or(&unrecorded)));
        let presented = finished
            .pending
            .presented
            .as_deref()
            .map(|shots| (None, shots));
        for (pass, shots) in of_passes.chain(presented) {
            for shot in shots {
                // SAFETY: the batch has finished, and the device is destroyed only after the
                // collector's last cycle.
                let (picture, texels) = unsafe { shot.develop() };
                let picture = Picture {
                    device,
                    queue: batch.queue,
                    frame: batch.frame,
                    pass,
                    ..picture
                };
                self.write_one(picture, texels, lease);
            }
        }
    }

    /// Each goes in a chunk of its own, so that a reader can fetch just that, and a ring keeps it.
    fn write_one(&mut self, mut picture: Picture, texels: Option<(u64, Vec<u8>)>, lease: &Lease) {
        let mut records = Records::default();
        match texels {
            Some(_) if lease.refusal().is_some() => {
                (picture.texels, picture.missing) = (None, Some(Unreadable::NoRoom));
            }
            Some((hash, bytes)) if self.written.insert(hash) => records.code(Code {
                hash,
                bytes: &bytes,
            }),
            _ => {}
        }
        records.picture(&picture);
        lease.write(records.take_definitions());
    }
}
