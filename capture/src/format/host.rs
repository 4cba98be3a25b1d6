//! The records that hold host times: CPU spans, the layer's own time, frames, memory use and clock samples.

use super::Malformed;
use super::wire::{Cursor, Put};
use crate::clock::Sample;
use crate::model::{CpuActivity, CpuSpan, Frame, FrameEnd, MemoryUse, OwnCpu};

pub fn encode_cpu_spans(out: &mut Vec<u8>, spans: &[CpuSpan]) {
    let mut previous_ns = 0;
    for span in spans {
        out.number(span.thread);
        out.number(span.activity as u8);
        out.difference(span.start_ns, previous_ns);
        out.difference(span.end_ns, span.start_ns);
        out.number(span.subject);
        previous_ns = span.end_ns;
    }
}

/// Skips activities that this version does not know.
pub fn decode_cpu_spans(
    mut input: Cursor<'_>,
    mut each: impl FnMut(CpuSpan),
) -> Result<(), Malformed> {
    let mut end_ns = 0;
    while !input.is_empty() {
        let thread = input.narrow()?;
        let activity = CpuActivity::from_code(input.narrow()?);
        let start_ns = input.time(end_ns)?;
        end_ns = input.time(start_ns)?;
        let subject = input.number()?;
        if let Some(activity) = activity {
            each(CpuSpan {
                thread,
                activity,
                start_ns,
                end_ns: end_ns.max(start_ns),
                subject,
            });
        }
    }
    Ok(())
}

pub fn encode_own_cpu(out: &mut Vec<u8>, all: &[OwnCpu]) {
    let mut previous_ns = 0;
    for own in all {
        out.number(own.thread);
        out.difference(
            own.time_ns,
            std::mem::replace(&mut previous_ns, own.time_ns),
        );
        out.number(own.ns);
    }
}

pub fn decode_own_cpu(
    mut input: Cursor<'_>,
    mut each: impl FnMut(OwnCpu),
) -> Result<(), Malformed> {
    let mut time_ns = 0;
    while !input.is_empty() {
        let thread = input.narrow()?;
        time_ns = input.time(time_ns)?;
        each(OwnCpu {
            thread,
            time_ns,
            ns: input.number()?,
        });
    }
    Ok(())
}

pub fn encode_frames(out: &mut Vec<u8>, frames: &[Frame]) {
    let mut previous_index = 0;
    let mut previous_ns = 0;
    for frame in frames {
        out.difference(frame.index, previous_index);
        out.number(frame.ended_by as u8);
        out.difference(frame.start_ns, previous_ns);
        out.difference(frame.end_ns, frame.start_ns);
        (previous_index, previous_ns) = (frame.index, frame.end_ns);
    }
}

pub fn decode_frames(mut input: Cursor<'_>, mut each: impl FnMut(Frame)) -> Result<(), Malformed> {
    let mut index = 0;
    let mut end_ns = 0;
    while !input.is_empty() {
        index = input.difference(index)?;
        let ended_by = FrameEnd::from_code(input.narrow()?).unwrap_or(FrameEnd::Mark);
        let start_ns = input.time(end_ns)?;
        end_ns = input.time(start_ns)?;
        each(Frame {
            index,
            start_ns,
            end_ns: end_ns.max(start_ns),
            ended_by,
        });
    }
    Ok(())
}

pub fn encode_memory(out: &mut Vec<u8>, memory: &MemoryUse) {
    out.number(memory.device);
    out.number(memory.heap);
    out.difference(memory.time_ns, 0);
    out.number(memory.bytes);
}

pub fn decode_memory(mut input: Cursor<'_>) -> Result<MemoryUse, Malformed> {
    Ok(MemoryUse {
        device: input.narrow()?,
        heap: input.narrow()?,
        time_ns: input.time(0)?,
        bytes: input.number()?,
    })
}

pub fn encode_sample(out: &mut Vec<u8>, device: u32, sample: Sample) {
    out.number(device);
    out.number(sample.tick);
    out.difference(sample.host_ns, 0);
    out.number(sample.deviation_ns);
}

pub fn decode_sample(mut input: Cursor<'_>) -> Result<(u32, Sample), Malformed> {
    Ok((
        input.narrow()?,
        Sample {
            tick: input.number()?,
            host_ns: input.time(0)?,
            deviation_ns: input.narrow()?,
        },
    ))
}
