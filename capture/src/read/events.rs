//! Turns records into events.

use super::devices::DeviceReader;
use super::draft::Draft;
use super::listener::Listener;
use super::records::Record;
use super::scopes::Scopes;
use super::shapes::Origin;
use super::{Bookmark, Context, Event};
use crate::clock::Placement;
use crate::format::submission::SubmissionRecord;
use crate::format::wire::{Cursor, LATEST_NS};
use crate::format::{Malformed, RecordKind, counts, host, limits, memory, shape, watch};
use crate::model::{Code, Process, QueueMark};
use std::collections::{BTreeMap, VecDeque};

pub const NO_DEVICE: Malformed = Malformed("a record names a device that was never described");

/// By device, one for each of a chunk's submissions that has ticks.
pub type Placements = BTreeMap<u32, VecDeque<Option<Placement>>>;

#[derive(Default)]
pub struct EventReader {
    pub devices: BTreeMap<u32, DeviceReader>,
    /// The current chunk's so far, if bookmarks are wanted.
    pub bookmark: Option<Bookmark>,
    chunk: u64,
    placements: Placements,
    /// These are kept between submissions for their buffers.
    draft: Draft,
    spare_scopes: Scopes,
}

impl EventReader {
    pub fn begin_chunk(&mut self, offset: u64, placements: Placements) {
        if let Some(bookmark) = &mut self.bookmark {
            bookmark.placements.clone_from(&placements);
        }
        self.chunk = offset;
        self.placements = placements;
    }

    pub fn read(
        &mut self,
        context: &Context,
        record: Record<'_>,
        listener: &mut dyn Listener,
    ) -> Result<(), Malformed> {
        listener.record(record);
        let Record {
            kind,
            mut body,
            end,
        } = record;
        match kind {
            RecordKind::Shape => {
                let device = body.narrow()?;
                let origin = Origin {
                    chunk: self.chunk,
                    at: end - body.0.len(),
                    end,
                };
                self.enter(context, device)?.shapes.define(
                    shape::decode(&mut body, &context.process.commands)?.into(),
                    origin,
                );
                if self
                    .devices
                    .values()
                    .map(|device| device.shapes.weight())
                    .sum::<usize>()
                    > limits::READER_SHAPE_WEIGHT
                {
                    return Err(Malformed("there are more shapes than a writer may keep"));
                }
            }
            RecordKind::ForgetShapes => {
                self.enter(context, body.narrow()?)?.shapes = Default::default()
            }
            RecordKind::Submission => {
                self.submission(context, SubmissionRecord::decode(body)?, listener)?
            }
            RecordKind::DeviceEnd => self.end_device(context, body.narrow()?, listener),
            _ => visit_host_events(context, kind, body, listener)?,
        }
        Ok(())
    }

    fn submission(
        &mut self,
        context: &Context,
        record: SubmissionRecord<'_>,
        listener: &mut dyn Listener,
    ) -> Result<(), Malformed> {
        let id = record.device;
        let chunk = self.chunk;
        if context.devices.get(&id).ok_or(NO_DEVICE)?.queues.len() <= record.batch.queue as usize {
            return Err(Malformed(
                "a submission names a queue that was never described",
            ));
        }
        let placement = (self.placements.get_mut(&id))
            .filter(|_| record.has_window())
            .and_then(|placements| placements.pop_front()?);
        let device = self.devices.entry(id).or_default();
        let mark = self
            .bookmark
            .as_mut()
            .map(|bookmark| bookmark.note_device(id, device));
        let read = device.read(record, placement, chunk, &mut self.draft);
        let borrowed = device.shapes.borrowed.drain(..);
        if let Some(mark) = mark {
            mark.borrowed_shapes.extend(borrowed);
        }
        read?;
        if !is_before_excerpt(&context.process, Event::Submission(&self.draft.submission)) {
            listener.submission(context, &mut self.draft, &mut self.spare_scopes);
        }
        Ok(())
    }

    fn enter(&mut self, context: &Context, id: u32) -> Result<&mut DeviceReader, Malformed> {
        context.devices.get(&id).ok_or(NO_DEVICE)?;
        let device = self.devices.entry(id).or_default();
        self.bookmark
            .as_mut()
            .map(|bookmark| bookmark.note_device(id, device));
        Ok(device)
    }

    pub fn end_all_devices(&mut self, context: &Context, listener: &mut dyn Listener) {
        while let Some(&device) = self.devices.keys().next() {
            self.end_device(context, device, listener);
        }
    }

    fn end_device(&mut self, context: &Context, id: u32, listener: &mut dyn Listener) {
        if let Some(device) = self.devices.remove(&id) {
            self.bookmark
                .as_mut()
                .map(|bookmark| bookmark.note_device(id, &device));
            device.end(id, |labels| {
                listener.event(context, Event::OpenLabels(labels))
            });
        }
    }
}

/// This is for the records that need nothing from earlier ones.
pub fn visit_host_events(
    context: &Context,
    kind: RecordKind,
    mut body: Cursor<'_>,
    listener: &mut dyn Listener,
) -> Result<(), Malformed> {
    let mut visit = |event: Event<'_>| {
        if !is_before_excerpt(&context.process, event) {
            listener.event(context, event);
        }
    };
    match kind {
        RecordKind::CpuSpans => host::decode_cpu_spans(body, |span| visit(Event::Cpu(span)))?,
        RecordKind::OwnCpu => host::decode_own_cpu(body, |own| visit(Event::OwnCpu(own)))?,
        RecordKind::Frames => host::decode_frames(body, |frame| visit(Event::Frame(frame)))?,
        RecordKind::Memory => visit(Event::Memory(host::decode_memory(body)?)),
        RecordKind::MemoryChanges => visit(Event::MemoryChanges(&memory::decode(body)?)),
        RecordKind::Creation => visit(Event::Creation(&body.json()?)),
        RecordKind::Watch => visit(Event::Watch(&watch::decode(body)?)),
        RecordKind::QueueMark => {
            let mut mark: QueueMark = body.json()?;
            mark.time_ns = mark.time_ns.min(LATEST_NS);
            visit(Event::QueueMark(&mark))
        }
        RecordKind::BlockCounts => visit(Event::BlockCounts(&counts::decode(body)?)),
        RecordKind::Code => {
            let hash = body.number()?;
            let bytes = body.bytes()?;
            visit(Event::Code(Code { hash, bytes }));
        }
        _ => {}
    }
    Ok(())
}

/// A ring is cut between chunks, and frames do not begin there.
#[inline]
fn is_before_excerpt(process: &Process, event: Event<'_>) -> bool {
    process.excerpt.as_ref().is_some_and(|excerpt| match event {
        Event::Submission(submission) => submission.batch.frame < excerpt.first_frame,
        Event::Frame(frame) => frame.index < excerpt.first_frame,
        Event::BlockCounts(counts) => counts.frame < excerpt.first_frame,
        _ => false,
    })
}
