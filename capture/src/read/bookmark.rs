//! Reads a chunk again without those before it.

use super::devices::{DeviceReader, QueueReader};
use super::events::{EventReader, Placements};
use super::listener::Listener;
use super::records::next_record;
use super::shapes::{Origin, ShapeTable};
use super::{Context, Event, ReadError, Stages};
use crate::format::wire::Cursor;
use crate::format::{chunk, limits, shape};
use crate::model::Shape;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

/// What a reader knew when it came to a chunk, as far as the chunk needs it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bookmark {
    /// Where the chunk lies in the file. Empty for the end of the file, where the labels that are
    /// still open end.
    pub bytes: Range<u64>,
    pub(super) placements: Placements,
    devices: BTreeMap<u32, DeviceMark>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct DeviceMark {
    queues: BTreeMap<u32, QueueReader>,
    shapes: usize,
    pub borrowed_shapes: Vec<(usize, Origin)>,
}

impl Bookmark {
    /// The first call for a device must come before the chunk changes it.
    pub(super) fn note_device(&mut self, id: u32, device: &DeviceReader) -> &mut DeviceMark {
        let mark = || DeviceMark {
            queues: device.queues.clone(),
            shapes: device.shapes.len(),
            borrowed_shapes: Vec::new(),
        };
        self.devices.entry(id).or_insert_with(mark)
    }
}

/// Reads single chunks of a capture that has been read through before, in any order.
pub struct Replay<R> {
    capture: R,
    events: EventReader,
    /// The offset of the chunk that `records` holds.
    unpacked: Option<u64>,
    records: Vec<u8>,
    /// The offset of the next record among those, while a chunk is being replayed.
    next_record: Option<usize>,
    shapes: HashMap<Origin, Arc<Shape>>,
    shapes_weight: usize,
}

impl<R: Read + Seek> Replay<R> {
    pub fn new(capture: R) -> Self {
        let (events, shapes) = Default::default();
        Self {
            capture,
            events,
            unpacked: None,
            records: Vec::new(),
            next_record: None,
            shapes,
            shapes_weight: 0,
        }
    }

    pub fn chunk(
        &mut self,
        context: &Context,
        bookmark: Bookmark,
        visit: &mut impl FnMut(&Context, Event<'_>),
    ) -> Result<(), ReadError> {
        self.begin_chunk(context, bookmark, visit)?;
        while self.step(context, visit) {}
        Ok(())
    }

    /// This is the same for many chunks, on all cores.
    pub fn chunks<Note>(
        &mut self,
        context: &Context,
        mut bookmarks: impl Iterator<Item = Result<Bookmark, ReadError>> + Send,
        stages: Stages<'_, Note>,
    ) -> Result<(), ReadError>
    where
        R: Send,
    {
        stages.run(Cow::Borrowed(context), |listener| {
            if !self.step(context, listener) {
                let Some(bookmark) = bookmarks.next() else {
                    return Ok(false);
                };
                self.begin_chunk(context, bookmark?, listener)?;
            }
            Ok(true)
        })
    }

    fn begin_chunk(
        &mut self,
        context: &Context,
        bookmark: Bookmark,
        listener: &mut dyn Listener,
    ) -> Result<(), ReadError> {
        self.events.devices.clear();
        for (id, mut mark) in bookmark.devices {
            let mut shapes = ShapeTable::with_gaps(mark.shapes.min(limits::SHAPES));
            // In this order, each chunk that defines some is unpacked once.
            mark.borrowed_shapes.sort_unstable_by_key(|&(id, _)| id);
            for (id, origin) in mark.borrowed_shapes {
                shapes.fill(id, self.shape(context, origin)?, origin);
            }
            self.events.devices.insert(
                id,
                DeviceReader {
                    shapes,
                    queues: mark.queues,
                },
            );
        }
        if bookmark.bytes.is_empty() {
            self.events.end_all_devices(context, listener);
            return Ok(());
        }
        self.unpack(bookmark.bytes.start)?;
        self.events
            .begin_chunk(bookmark.bytes.start, bookmark.placements);
        self.next_record = Some(0);
        Ok(())
    }

    /// Reads the chunk's next record, and returns whether it had one.
    fn step(&mut self, context: &Context, listener: &mut dyn Listener) -> bool {
        // The first reading stopped at the same fault, and has reported it.
        self.next_record = self.next_record.and_then(|mut at| {
            let record = next_record(&self.records, &mut at).ok()??;
            self.events.read(context, record, listener).ok()?;
            Some(at)
        });
        self.next_record.is_some()
    }

    fn shape(&mut self, context: &Context, origin: Origin) -> Result<Arc<Shape>, ReadError> {
        if let Some(shape) = self.shapes.get(&origin) {
            return Ok(shape.clone());
        }
        if self.shapes_weight > limits::SHAPE_TABLE_WEIGHT {
            (self.shapes, self.shapes_weight) = Default::default();
        }
        self.unpack(origin.chunk)?;
        let mut input = Cursor(self.records.get(origin.at..origin.end).unwrap_or_default());
        let shape = shape::decode(&mut input, &context.process.commands);
        let shape = Arc::new(shape.map_err(|_| ReadError::Changed)?);
        self.shapes_weight += shape.weight();
        self.shapes.insert(origin, shape.clone());
        Ok(shape)
    }

    fn unpack(&mut self, offset: u64) -> Result<(), ReadError> {
        if self.unpacked.take() != Some(offset) {
            let mut header = [0; chunk::CHUNK_HEADER_BYTES];
            self.capture.seek(SeekFrom::Start(offset))?;
            self.capture.read_exact(&mut header)?;
            let mut bytes = Vec::from(header);
            self.capture
                .by_ref()
                .take(chunk::stored_length(&header).into())
                .read_to_end(&mut bytes)?;
            chunk::decode(&bytes, &mut self.records)
                .ok()
                .flatten()
                .ok_or(ReadError::Changed)?;
        }
        self.unpacked = Some(offset);
        Ok(())
    }
}
