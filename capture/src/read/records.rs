//! Reads the records of one chunk. Descriptions go into the context here, and the rest to `events`.

use super::events::{EventReader, NO_DEVICE, Placements};
use super::listener::Listener;
use super::{Context, Event};
use crate::clock::{Clock, TickWidth, Window};
use crate::format::submission::SubmissionRecord;
use crate::format::wire::Cursor;
use crate::format::{Malformed, RecordKind, host, watch};
use crate::model::TrialResult;
use crate::model::{Closing, Device, DevicePeaks, GpuState, Hang, Module, Thread};
use crate::vulkan;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct RecordReader {
    pub context: Context,
    pub has_process: bool,
    pub events: EventReader,
    pub skips_events: bool,
    clocks: BTreeMap<u32, Clock>,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: RecordKind,
    pub body: Cursor<'a>,
    /// The offset of its end in the chunk's records.
    pub end: usize,
}

impl RecordReader {
    /// Each of those records then goes to [`read`](Self::read).
    pub fn begin_chunk(
        &mut self,
        offset: u64,
        bytes: &[u8],
        listener: &mut dyn Listener,
    ) -> Result<(), Malformed> {
        let mut devices = BTreeSet::new();
        let placements = self.place_submissions(bytes, &mut devices);
        listener.begin_chunk(&self.context, &devices);
        self.events.begin_chunk(offset, placements?);
        Ok(())
    }

    pub fn read(
        &mut self,
        record: Record<'_>,
        listener: &mut dyn Listener,
    ) -> Result<(), Malformed> {
        describe(&mut self.context, record.kind, record.body)?;
        self.has_process |= record.kind == RecordKind::Process;
        match self.skips_events {
            true => Ok(()),
            false => self.events.read(&self.context, record, listener),
        }
    }

    pub fn leave_bookmark(&mut self, bytes: Range<u64>, listener: &mut dyn Listener) {
        if let Some(mut bookmark) = self.events.bookmark.as_mut().map(std::mem::take) {
            bookmark.bytes = bytes;
            listener.event(&self.context, Event::Bookmark(&bookmark));
        }
    }

    /// The samples that bracket a submission come after it in the chunk, so the clocks go first.
    /// `changed` gets the devices that the chunk describes, or whose clocks it changes.
    fn place_submissions(
        &mut self,
        bytes: &[u8],
        changed: &mut BTreeSet<u32>,
    ) -> Result<Placements, Malformed> {
        let mut windows = BTreeMap::<u32, Vec<Window>>::new();
        let context = &mut self.context;
        let clocks = &mut self.clocks;
        let mut at = 0;
        while let Some(Record { kind, body, .. }) = next_record(bytes, &mut at)? {
            match kind {
                RecordKind::Device => {
                    let device = body.json::<Device>()?.with_words();
                    let clock = || Clock::new(device.timestamp_period_ns, device.counter_bits());
                    context.clocks.insert(
                        device.id,
                        clocks.entry(device.id).or_insert_with(clock).quality(),
                    );
                    changed.insert(device.id);
                    context.devices.insert(device.id, device);
                }
                RecordKind::ClockSample => {
                    let (device, sample) = host::decode_sample(body)?;
                    clocks.get_mut(&device).ok_or(NO_DEVICE)?.add_sample(sample);
                    windows.entry(device).or_default();
                }
                RecordKind::Submission => {
                    let record = SubmissionRecord::decode(body)?;
                    let clock = clocks.get_mut(&record.device).ok_or(NO_DEVICE)?;
                    clock.add_tick_differences(record.tick_differences());
                    let device = context.devices.get(&record.device).ok_or(NO_DEVICE)?;
                    let width = TickWidth::new(device.timestamp_bits_of(record.batch.queue));
                    windows
                        .entry(record.device)
                        .or_default()
                        .extend(record.window(width));
                }
                _ => {}
            }
        }
        let place = |(device, windows): (u32, Vec<Window>)| {
            let clock = clocks.get_mut(&device).ok_or(NO_DEVICE)?;
            let placements = clock.place(&windows);
            context.clocks.insert(device, clock.quality());
            changed.insert(device);
            Ok((device, placements.into()))
        };
        windows.into_iter().map(place).collect()
    }
}

pub fn describe(
    context: &mut Context,
    kind: RecordKind,
    mut body: Cursor<'_>,
) -> Result<(), Malformed> {
    // The tool appends these once the layer has closed the capture.
    if !matches!(
        kind,
        RecordKind::Names | RecordKind::GpuState | RecordKind::Peaks
    ) {
        context.closing = None;
    }
    match kind {
        RecordKind::Process => context.process = body.json()?,
        RecordKind::Pipeline => context.add_pipeline(body.json()?),
        RecordKind::Names => context.add_names(body.json()?),
        RecordKind::Thread => {
            let thread: Thread = body.json()?;
            context.thread_names.insert(thread.id, thread.name);
        }
        RecordKind::Module => {
            let module: Module = body.json()?;
            context.modules.insert(module.number, module);
        }
        RecordKind::Watch if !context.modules.is_empty() => {
            context.note_addresses(&watch::decode(body)?)
        }
        RecordKind::Notice => {
            context.notices.insert(body.json()?);
        }
        RecordKind::GpuState => {
            let state: GpuState = body.json()?;
            context.gpu_states.insert(state.device, state);
        }
        RecordKind::Peaks => {
            let DevicePeaks { device, peaks } = body.json()?;
            context.peaks.insert(device, peaks);
        }
        RecordKind::Picture => context.add_picture(body.json()?),
        RecordKind::TrialResult => {
            let mut result: TrialResult = body.json()?;
            if let TrialResult::Drawn { picture, .. } = &mut result {
                picture.format.put_in_words(&vulkan::FORMAT);
            }
            context.trial_results.push(result);
        }
        RecordKind::Trigger => context.triggers.push(body.json()?),
        RecordKind::Hang => {
            let hang: Hang = body.json()?;
            if hang.is_over {
                context.hangs.remove(&hang.id);
            } else {
                context.hangs.insert(hang.id, hang);
            }
        }
        RecordKind::ShortWaits => {
            context.short_waits = context.short_waits.saturating_add(body.number()?)
        }
        RecordKind::Losses => context.losses = body.json()?,
        RecordKind::Closing => {
            let closing: Closing = body.json()?;
            context.losses.clone_from(&closing.losses);
            context.closing = Some(closing);
        }
        _ => {}
    }
    Ok(())
}

/// Returns the record at that offset among a chunk's, and moves the offset past it. It skips the kinds that this
/// version does not know.
pub fn next_record<'a>(bytes: &'a [u8], at: &mut usize) -> Result<Option<Record<'a>>, Malformed> {
    let mut input = Cursor(&bytes[*at..]);
    while !input.is_empty() {
        let kind = input.number()?;
        let body = Cursor(input.bytes()?);
        *at = bytes.len() - input.0.len();
        if let Some(kind) = u8::try_from(kind).ok().and_then(RecordKind::from_code) {
            return Ok(Some(Record {
                kind,
                body,
                end: *at,
            }));
        }
    }
    Ok(None)
}
