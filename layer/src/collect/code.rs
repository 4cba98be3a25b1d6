//! Gives a capture the code of each pipeline that ran in it, once.

use crate::capture::Lease;
use crate::pipelines::{CodeStore, Fetched};
use std::collections::HashSet;
use tickline_capture::model::{Code, Loss, Pipeline};
use tickline_capture::write::Records;

#[derive(Default)]
pub struct CodeOfCapture {
    /// The hashes that have been written or are due.
    known: HashSet<u64>,
    due: Vec<u64>,
}

impl CodeOfCapture {
    pub fn note(&mut self, pipeline: &Pipeline) {
        let modules = pipeline
            .shaders
            .iter()
            .filter(|it| it.functions_hash.is_some());
        let hashes =
            (modules.map(|it| &it.hash)).chain(pipeline.listings.iter().map(|it| &it.hash));
        let hashes = hashes.filter_map(|hash| u64::from_str_radix(hash, 16).ok());
        self.due
            .extend(hashes.filter(|&hash| self.known.insert(hash)));
    }

    /// Each goes in a chunk of its own, so that a reader can fetch just that. What the disk has no
    /// time for now stays due.
    pub fn write(&mut self, store: &CodeStore, lease: &Lease, is_last_chance: bool) {
        while let Some(&hash) = self.due.last()
            && lease.refusal().is_none()
        {
            match store.fetch(hash) {
                Fetched::Code(bytes) => {
                    let mut records = Records::default();
                    records.code(Code {
                        hash,
                        bytes: &bytes,
                    });
                    lease.write(records.take_definitions());
                }
                Fetched::Lost => lease.lose(Loss::ShaderCode, 1),
                Fetched::Later => break,
            }
            self.due.pop();
        }
        if is_last_chance {
            lease.lose(Loss::ShaderCode, self.due.len() as u64);
        }
    }
}
