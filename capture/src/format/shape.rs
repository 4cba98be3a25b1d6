//! The shape record.

use super::wire::{Cursor, Put};
use super::{Malformed, limits};
use crate::model::{Category, Command, CounterSet, Op, Reason, Shape};

const STAMP: u8 = 0;
// Tags 1 to 5 are commands: the tag is the category.
const BEGIN_LABEL: u8 = 16;
const END_LABEL: u8 = 17;
const BEGIN_PASS: u8 = 18;
const SUSPEND_PASS: u8 = 19;
const RESUME_PASS: u8 = 20;
const END_PASS: u8 = 21;
const EXECUTE: u8 = 22;
const BEGIN_SECONDARIES: u8 = 23;
const END_SECONDARIES: u8 = 24;

pub fn encode(out: &mut Vec<u8>, shape: &Shape) {
    out.list(&shape.ops, |out, op| match op {
        Op::Stamp => out.push(STAMP),
        Op::Command(command) => encode_command(out, command),
        Op::BeginLabel(name) => {
            out.push(BEGIN_LABEL);
            out.bytes(name.as_bytes());
        }
        Op::EndLabel => out.push(END_LABEL),
        Op::BeginPass { name, detail } => {
            out.push(BEGIN_PASS);
            out.optional_text(name);
            out.optional_text(detail);
        }
        Op::SuspendPass => out.push(SUSPEND_PASS),
        Op::ResumePass => out.push(RESUME_PASS),
        Op::EndPass => out.push(END_PASS),
        Op::Execute => out.push(EXECUTE),
        Op::BeginSecondaries => out.push(BEGIN_SECONDARIES),
        Op::EndSecondaries => out.push(END_SECONDARIES),
    });
}

/// The fields that seldom differ between neighbours come first, to give the compressor long matches.
fn encode_command(out: &mut Vec<u8>, command: &Command) {
    out.push(command.category as u8);
    out.number(command.name);
    out.number(command.count);
    out.number(Reason::encode(command.untimed));
    out.number(Reason::encode(command.uncounted));
    out.number(command.counters.0);
    out.optional_text(&command.detail);
    out.number(command.pipeline);
    command.arguments.iter().for_each(|&argument| out.number(argument));
}

pub fn decode(input: &mut Cursor<'_>) -> Result<Shape, Malformed> {
    let ops = input.list(limits::OPS_PER_SUBMISSION, |input| {
        Ok(match input.narrow()? {
            STAMP => Op::Stamp,
            BEGIN_LABEL => Op::BeginLabel(input.text()?),
            END_LABEL => Op::EndLabel,
            BEGIN_PASS => Op::BeginPass { name: input.optional_text()?, detail: input.optional_text()? },
            SUSPEND_PASS => Op::SuspendPass,
            RESUME_PASS => Op::ResumePass,
            END_PASS => Op::EndPass,
            EXECUTE => Op::Execute,
            BEGIN_SECONDARIES => Op::BeginSecondaries,
            END_SECONDARIES => Op::EndSecondaries,
            tag => Op::Command(decode_command(input, tag)?),
        })
    })?;
    Ok(Shape { ops })
}

#[inline(always)]
fn decode_command(input: &mut Cursor<'_>, tag: u8) -> Result<Command, Malformed> {
    let category = Category::from_code(tag).filter(|category| !category.is_scope());
    Ok(Command {
        category: category.ok_or(Malformed("a shape holds an unknown operation"))?,
        name: input.narrow()?,
        count: input.narrow()?,
        untimed: Reason::decode(input.narrow()?),
        uncounted: Reason::decode(input.narrow()?),
        counters: CounterSet(input.narrow()?),
        detail: input.optional_text()?,
        pipeline: input.narrow()?,
        arguments: [input.narrow()?, input.narrow()?, input.narrow()?],
    })
}
