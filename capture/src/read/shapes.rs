//! The shapes that a device's executions may refer to.

use crate::format::wire::Cursor;
use crate::format::{Malformed, counters};
use crate::model::{Op, Shape};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Where a shape is defined.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The chunk's offset in the file.
    pub chunk: u64,
    /// The offsets of the shape's start and end in the chunk's records.
    pub at: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct ShapeTable {
    /// By id. A replay has only those that its chunk uses.
    entries: Vec<Option<Entry>>,
    weight: usize,
    /// Shapes from earlier chunks, each listed at its first use in a later one. For the caller to
    /// drain.
    pub borrowed: Vec<(usize, Origin)>,
}

pub struct Entry {
    pub shape: Arc<Shape>,
    pub outline: Outline,
    origin: Origin,
    latest_chunk: u64,
    /// The counters of its latest execution in that chunk.
    latest_counters: Vec<u64>,
}

/// What an execution of a shape takes from its record and leaves to its queue, known without walking it.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    /// A measured execution has this many of each.
    pub ticks: usize,
    counters: usize,
    pub secondaries: usize,
    pub leaves_labels_open: bool,
}

impl Outline {
    fn of(shape: &Shape) -> Self {
        let mut outline = Self::default();
        let mut open_labels = 0usize;
        for op in &shape.ops {
            match op {
                Op::Command(command) => {
                    outline.ticks += usize::from(command.untimed.is_none());
                    outline.counters += command.counters.len();
                }
                Op::Stamp => outline.ticks += 1,
                Op::Execute => outline.secondaries += 1,
                Op::BeginLabel(_) => open_labels += 1,
                Op::EndLabel => open_labels = open_labels.saturating_sub(1),
                _ => {}
            }
        }
        outline.leaves_labels_open = open_labels > 0;
        outline
    }
}

impl ShapeTable {
    /// The next shape to be defined gets the id `len`.
    pub fn with_gaps(len: usize) -> Self {
        Self {
            entries: (0..len).map(|_| None).collect(),
            ..Self::default()
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    pub fn define(&mut self, shape: Arc<Shape>, origin: Origin) {
        self.entries.push(None);
        self.fill(self.len() - 1, shape, origin);
    }

    pub fn fill(&mut self, id: usize, shape: Arc<Shape>, origin: Origin) {
        let outline = Outline::of(&shape);
        self.weight += shape.weight();
        if let Some(entry) = self.entries.get_mut(id) {
            *entry = Some(Entry {
                shape,
                outline,
                origin,
                latest_chunk: origin.chunk,
                latest_counters: vec![0; outline.counters],
            });
        }
    }

    pub fn use_in(&mut self, chunk: u64, id: usize) -> Result<&mut Entry, Malformed> {
        let entry = self.entries.get_mut(id).and_then(Option::as_mut);
        let entry = entry.ok_or(Malformed(
            "an execution names a shape that was never defined",
        ))?;
        if std::mem::replace(&mut entry.latest_chunk, chunk) != chunk {
            entry.latest_counters.fill(0);
            self.borrowed.push((id, entry.origin));
        }
        Ok(entry)
    }
}

impl Entry {
    pub fn read_counters(&mut self, items: &mut Cursor<'_>) -> Result<&[u64], Malformed> {
        if !self.latest_counters.is_empty() {
            counters::decode(items, &mut self.latest_counters)?;
        }
        Ok(&self.latest_counters)
    }
}
