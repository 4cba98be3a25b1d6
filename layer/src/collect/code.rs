//! Gives a capture the code of each pipeline that ran in it, once.

use crate::capture::Lease;
use crate::pipelines::{CodeStore, Fetched, Module};
use std::collections::{BTreeSet, HashSet};
use tickline_capture::model::{Code, Loss, Pipeline};
use tickline_capture::write::Records;

#[derive(Default)]
pub struct CodeOfCapture {
    written: HashSet<u64>,
    due: BTreeSet<u64>,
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
            .extend(hashes.filter(|hash| !self.written.contains(hash)));
    }

    /// Counts mean nothing without their module, so that goes ahead of them.
    pub fn write_now(&mut self, module: &Module, lease: &Lease) {
        let hash = module.hash();
        self.due.remove(&hash);
        if self.written.insert(hash)
            && let Some(code) = module.code()
        {
            write_one(hash, &code, lease);
        }
    }

    /// What the disk has no time for now stays due.
    pub fn write(&mut self, store: &CodeStore, lease: &Lease, is_last_chance: bool) {
        while let Some(&hash) = self.due.last()
            && lease.refusal().is_none()
        {
            match store.fetch(hash) {
                Fetched::Code(bytes) => write_one(hash, &bytes, lease),
                Fetched::Lost => lease.lose(Loss::ShaderCode, 1),
                Fetched::Later => break,
            }
            self.due.remove(&hash);
            self.written.insert(hash);
        }
        if is_last_chance {
            lease.lose(Loss::ShaderCode, self.due.len() as u64);
        }
    }
}

/// Each goes in a chunk of its own, so that a reader can fetch just that.
fn write_one(hash: u64, bytes: &[u8], lease: &Lease) {
    let mut records = Records::default();
    records.code(Code { hash, bytes });
    lease.write(records.take_definitions());
}
