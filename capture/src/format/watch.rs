//! The record of what the program's threads did.

use super::wire::{Cursor, Put};
use super::{Malformed, limits};
use crate::model::{Address, Interval, StackTime, ThreadState, ThreadTime, Watch};

/// The layer's samples are no more exact than this, and the digits below it would not compress.
const UNIT_NS: u64 = 1000;

pub fn encode(out: &mut Vec<u8>, watch: &Watch) {
    out.difference(watch.time.start_ns, 0);
    out.difference(watch.time.end_ns, watch.time.start_ns);
    out.number(watch.late_frame.map_or(0, |frame| frame + 1));
    let mut previous = 0;
    out.list(&watch.threads, |out, thread| {
        out.difference(thread.thread.into(), previous);
        previous = thread.thread.into();
        out.number(thread.time_slices);
        out.number(thread.lock_holder.unwrap_or(0));
        out.list(&Vec::from_iter(thread.times.iter()), |out, &(state, ns)| {
            out.number(state as u8);
            out.number(ns / UNIT_NS);
        });
    });
    out.list(&watch.stacks, |out, stack| {
        out.number(stack.thread);
        out.number(stack.state as u8);
        out.number(stack.ns / UNIT_NS);
        out.list(&stack.addresses, |out, address| {
            out.number(address.module);
            out.number(address.offset);
        });
    });
}

pub fn decode(mut input: Cursor<'_>) -> Result<Watch, Malformed> {
    let start_ns = input.time(0)?;
    let time = Interval {
        start_ns,
        end_ns: input.time(start_ns)?.max(start_ns),
    };
    let late_frame = input.number()?.checked_sub(1);
    let mut id = 0;
    let threads = input.list(limits::WATCHED_THREADS, |input| {
        id = input.difference(id)?;
        let mut thread = ThreadTime {
            thread: id as u32,
            time_slices: input.number()?,
            lock_holder: Some(input.narrow()?).filter(|&holder| holder != 0),
            ..ThreadTime::default()
        };
        input.list(usize::from(u8::MAX), |input| {
            let (state, ns) = decode_state_time(input)?;
            thread.times[state] = (thread.times[state].saturating_add(ns)).min(time.duration_ns());
            Ok(())
        })?;
        Ok(thread)
    })?;
    let stacks = input.list(limits::STACKS_PER_WATCH, decode_stack)?;
    Ok(Watch {
        time,
        late_frame,
        threads,
        stacks,
    })
}

fn decode_state_time(input: &mut Cursor<'_>) -> Result<(ThreadState, u64), Malformed> {
    let state = ThreadState::from_code(input.narrow()?).unwrap_or(ThreadState::Unknown);
    Ok((state, input.number()?.saturating_mul(UNIT_NS)))
}

fn decode_stack(input: &mut Cursor<'_>) -> Result<StackTime, Malformed> {
    let thread = input.narrow()?;
    let (state, ns) = decode_state_time(input)?;
    let addresses = input.list(limits::STACK_DEPTH, |input| {
        Ok(Address {
            module: input.narrow()?,
            offset: input.number()?,
        })
    })?;
    Ok(StackTime {
        thread,
        state,
        ns,
        addresses,
    })
}
