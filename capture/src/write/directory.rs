//! Remembers where chunks lie, for the closing record.

use super::Chunk;
use crate::model::{Closing, DirectoryEntry, Losses};

const MOST_ENTRIES: usize = 1024;

#[derive(Default)]
pub struct Directory {
    entries: Vec<DirectoryEntry>,
    /// One chunk in `1 << thinning` is listed, so that memory stays flat however long the capture
    /// runs.
    thinning: u32,
    chunks: u64,
    previous_closing: Option<u64>,
}

impl Directory {
    pub fn note(&mut self, offset: u64, chunk: &Chunk) {
        let Some((frame, time_ns)) = chunk.first else {
            return;
        };
        if self.entries.len() == MOST_ENTRIES {
            self.entries = self.entries.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
        if self.chunks.trailing_zeros() >= self.thinning {
            self.entries.push(DirectoryEntry {
                offset,
                frame,
                time_ns,
            });
        }
        self.chunks += 1;
    }

    /// An upper bound on the bytes that the closing chunk will take after one more chunk.
    pub fn closing_bytes(&self) -> u64 {
        512 + 96 * (self.entries.len() as u64 + 1)
    }

    /// The closing record for a chunk at `offset`.
    pub fn close(&mut self, offset: u64, reason: &str, losses: Losses) -> Closing {
        let closed = std::mem::replace(
            self,
            Self {
                previous_closing: Some(offset),
                ..Self::default()
            },
        );
        Closing {
            reason: reason.into(),
            losses,
            directory: closed.entries,
            previous: closed.previous_closing,
        }
    }
}
