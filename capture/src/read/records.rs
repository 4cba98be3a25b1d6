//! Reads the records of one chunk.

use super::expand::DeviceReader;
use super::{Context, Event};
use crate::clock::{Clock, Placement, Window};
use crate::format::submission::SubmissionRecord;
use crate::format::wire::Cursor;
use crate::format::{Malformed, RecordKind, host, limits, shape};
use crate::model::{Closing, Device, Pipeline, Submission, Thread};
use serde::de::DeserializeOwned;
use std::collections::{BTreeMap, VecDeque};

const NO_DEVICE: Malformed = Malformed("a record names a device that was never described");

type Placements = BTreeMap<u32, VecDeque<Option<Placement>>>;

#[derive(Default)]
pub struct RecordReader {
    pub context: Context,
    pub has_process: bool,
    devices: BTreeMap<u32, DeviceReader>,
    chunks: u64,
    /// Kept between submissions for its buffers.
    submission: Submission,
}

impl RecordReader {
    pub fn read(&mut self, bytes: &[u8], visit: &mut impl FnMut(&Context, Event<'_>)) -> Result<(), Malformed> {
        self.chunks += 1;
        let mut placements = self.place_submissions(bytes)?;
        for_each_record(bytes, |kind, body| {
            self.context.closing = None;
            self.read_record(kind, body, &mut placements, visit)
        })
    }

    /// The samples that bracket a submission come after it in the chunk, so the clocks go first.
    fn place_submissions(&mut self, bytes: &[u8]) -> Result<Placements, Malformed> {
        let mut windows = BTreeMap::<u32, Vec<Window>>::new();
        let context = &mut self.context;
        for_each_record(bytes, |kind, body| {
            match kind {
                RecordKind::Device => {
                    let device: Device = json(body)?;
                    let clock = || Clock::new(device.timestamp_period_ns, device.timestamp_bits);
                    context.clocks.entry(device.id).or_insert_with(clock);
                    context.devices.insert(device.id, device);
                }
                RecordKind::ClockSample => {
                    let (device, sample) = host::decode_sample(body)?;
                    context.clocks.get_mut(&device).ok_or(NO_DEVICE)?.add_sample(sample);
                    windows.entry(device).or_default();
                }
                RecordKind::Submission => {
                    let record = SubmissionRecord::decode(body)?;
                    windows.entry(record.device).or_default().extend(record.window());
                }
                _ => {}
            }
            Ok(())
        })?;
        let place = |(device, windows): (u32, Vec<Window>)| {
            Ok((device, context.clocks.get_mut(&device).ok_or(NO_DEVICE)?.place(&windows).into()))
        };
        windows.into_iter().map(place).collect()
    }

    fn read_record(
        &mut self,
        kind: RecordKind,
        mut body: Cursor<'_>,
        placements: &mut Placements,
        visit: &mut impl FnMut(&Context, Event<'_>),
    ) -> Result<(), Malformed> {
        let context = &mut self.context;
        match kind {
            RecordKind::Process => (context.process, self.has_process) = (json(body)?, true),
            RecordKind::Device | RecordKind::ClockSample => {}
            RecordKind::Pipeline => {
                let pipeline: Pipeline = json(body)?;
                context.pipelines.insert((pipeline.device, pipeline.number), pipeline);
            }
            RecordKind::Thread => {
                let thread: Thread = json(body)?;
                context.thread_names.insert(thread.id, thread.name);
            }
            RecordKind::Shape => {
                let device = Some(body.narrow()?).filter(|id| context.devices.contains_key(id)).ok_or(NO_DEVICE)?;
                self.devices.entry(device).or_default().define_shape(shape::decode(&mut body)?);
                if self.devices.values().map(DeviceReader::shapes_weight).sum::<usize>() > limits::READER_SHAPE_WEIGHT {
                    return Err(Malformed("there are more shapes than a writer may keep"));
                }
            }
            RecordKind::ForgetShapes => {
                if let Some(device) = self.devices.get_mut(&body.narrow()?) {
                    device.forget_shapes();
                }
            }
            RecordKind::Submission => {
                let record = SubmissionRecord::decode(body)?;
                if context.devices.get(&record.device).ok_or(NO_DEVICE)?.queues.len() <= record.batch.queue as usize {
                    return Err(Malformed("a submission names a queue that was never described"));
                }
                let placement = record.range.and_then(|_| placements.get_mut(&record.device)?.pop_front()?);
                let device = self.devices.entry(record.device).or_default();
                device.expand(record, placement, self.chunks, &mut self.submission)?;
                visit(context, Event::Submission(&self.submission));
            }
            RecordKind::DeviceEnd => self.end_device(body.narrow()?, visit),
            RecordKind::CpuSpans => host::decode_cpu_spans(body, |span| visit(context, Event::Cpu(span)))?,
            RecordKind::Frames => host::decode_frames(body, |frame| visit(context, Event::Frame(frame)))?,
            RecordKind::ShortWaits => context.short_waits = context.short_waits.saturating_add(body.number()?),
            RecordKind::Memory => visit(context, Event::Memory(host::decode_memory(body)?)),
            RecordKind::Losses => context.losses = json(body)?,
            RecordKind::Closing => {
                let closing: Closing = json(body)?;
                context.losses.clone_from(&closing.losses);
                context.closing = Some(closing);
            }
        }
        Ok(())
    }

    pub fn end_all_devices(&mut self, visit: &mut impl FnMut(&Context, Event<'_>)) {
        while let Some(&device) = self.devices.keys().next() {
            self.end_device(device, visit);
        }
    }

    fn end_device(&mut self, id: u32, visit: &mut impl FnMut(&Context, Event<'_>)) {
        if let Some(device) = self.devices.remove(&id) {
            device.end(id, |labels| visit(&self.context, Event::OpenLabels(labels)));
        }
    }
}

/// Skips the kinds that this version does not know.
fn for_each_record<'a>(
    bytes: &'a [u8],
    mut each: impl FnMut(RecordKind, Cursor<'a>) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    let mut input = Cursor(bytes);
    while !input.is_empty() {
        let (kind, body) = (input.number()?, input.bytes()?);
        if let Some(kind) = u8::try_from(kind).ok().and_then(RecordKind::from_code) {
            each(kind, Cursor(body))?;
        }
    }
    Ok(())
}

fn json<T: DeserializeOwned>(body: Cursor<'_>) -> Result<T, Malformed> {
    serde_json::from_slice(body.0).map_err(|_| Malformed("a description is not the JSON that it should be"))
}
