//! Turns the entries of a window into the chunks of a file.

use super::{Entry, Landmark};
use crate::model::Losses;
use crate::write::{Chunk, Records, Role};
use std::borrow::Cow;

pub struct Cutter {
    /// These have started a segment in the window.
    devices: Vec<u32>,
    earlier_losses: Losses,
    losses: Losses,
}

impl Cutter {
    pub(super) fn after(landmark: &Landmark) -> Self {
        Self {
            devices: Vec::new(),
            earlier_losses: landmark.losses.clone(),
            losses: Losses::new(),
        }
    }

    /// These are of the window alone.
    pub fn losses(&self) -> Losses {
        self.losses.clone()
    }

    /// It must be given each entry in order.
    pub fn chunk_for<'a>(&mut self, entry: &'a Entry) -> Option<Cow<'a, Chunk>> {
        match entry {
            Entry::Landmark(_) => None,
            Entry::Losses(totals) => {
                let since = |(kind, total): (&String, &u64)| {
                    let count = total.saturating_sub(*self.earlier_losses.get(kind).unwrap_or(&0));
                    (count > 0).then(|| (kind.clone(), count))
                };
                self.losses = totals.iter().filter_map(since).collect();
                let mut records = Records::default();
                records.losses(&self.losses);
                Some(Cow::Owned(records.take_chunk()))
            }
            Entry::Chunk(chunk) => {
                match chunk.role {
                    Role::StartsSegment { device } if !self.devices.contains(&device) => {
                        self.devices.push(device)
                    }
                    Role::ContinuesSegment { device } if !self.devices.contains(&device) => {
                        return None;
                    }
                    _ => {}
                }
                Some(Cow::Borrowed(chunk))
            }
        }
    }
}
