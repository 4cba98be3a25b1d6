//! Has each text written once, and called by a number from then on.

use super::schema::{InternedData, InternedText};
use crate::export::dictionary::Dictionary;

/// Past this many of one kind, new texts are written out each time, so that memory stays bounded.
const MOST_TEXTS: usize = 100_000;

#[derive(Default)]
pub struct Interner {
    pub categories: Table,
    pub event_names: Table,
    pub annotation_names: Table,
    pub annotation_values: Table,
    gpu_names: Table,
}

#[derive(Default)]
pub struct Table {
    texts: Dictionary,
    unwritten: Vec<InternedText>,
}

impl Table {
    /// Returns 0, which stands for no text, if there is no room.
    #[inline]
    pub fn number(&mut self, text: &str) -> u64 {
        match self.texts.find(text) {
            Some(position) => position as u64 + 1,
            None => self.add(text),
        }
    }

    #[cold]
    fn add(&mut self, text: &str) -> u64 {
        if self.texts.len() == MOST_TEXTS {
            return 0;
        }
        let iid = self.texts.add(text) as u64 + 1;
        self.unwritten.push(InternedText {
            iid,
            text: text.into(),
        });
        iid
    }
}

impl Interner {
    /// This goes into the packet that first uses those texts.
    pub fn take_new(&mut self) -> Option<InternedData> {
        let tables = [
            &self.categories,
            &self.event_names,
            &self.annotation_names,
            &self.annotation_values,
            &self.gpu_names,
        ];
        let has_new = tables.iter().any(|it| !it.unwritten.is_empty());
        let take = |table: &mut Table| std::mem::take(&mut table.unwritten);
        has_new.then(|| InternedData {
            categories: take(&mut self.categories),
            event_names: take(&mut self.event_names),
            annotation_names: take(&mut self.annotation_names),
            annotation_values: take(&mut self.annotation_values),
            gpu_names: take(&mut self.gpu_names),
            graphics_contexts: Vec::new(),
        })
    }

    /// This is for a queue or a stage, which cannot be named in any other way.
    pub fn gpu_name(&mut self, name: &str) -> Option<u64> {
        Some(self.gpu_names.number(name)).filter(|&number| number != 0)
    }
}
