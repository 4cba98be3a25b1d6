//! The shape record.

use super::wire::{Burst, Cursor, Put};
use super::{Malformed, limits};
use crate::model::{
    Category, Command, CommandInfo, CounterSet, DescriptorSets, Detail, Op, Reason, Shape,
    StoredDetail,
};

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
const INSERT_LABEL: u8 = 25;
/// The number of draws that a merged run with a multi-draw holds, and then that run as a command.
const MERGED_MULTI_DRAW: u8 = 26;

/// The list of the shape's descriptor sets, and then its first operation.
const DESCRIPTOR_SETS: u8 = 27;

const OPS_PER_BURST: usize = 16;
/// A command has eleven numbers, of five bytes at most.
const BURST_BYTES: usize = OPS_PER_BURST * 11 * 5;

pub fn encode(out: &mut Vec<u8>, shape: &Shape) {
    out.number(shape.ops.len() as u64);
    if !shape.descriptor_sets.is_empty() && !shape.ops.is_empty() {
        out.push(DESCRIPTOR_SETS);
        out.list(&shape.descriptor_sets, |out, set| out.bytes(set));
    }
    let mut burst = Burst::new();
    for ops in shape.ops.chunks(OPS_PER_BURST) {
        for op in ops {
            if let Op::Command(command) = op {
                encode_command(out, &mut burst, command);
            } else {
                burst.move_to(out);
                encode_structure(out, op);
            }
        }
        burst.move_to(out);
    }
}

fn encode_structure(out: &mut Vec<u8>, op: &Op) {
    match op {
        Op::Stamp => out.push(STAMP),
        Op::Command(_) => unreachable!("commands go through a burst"),
        Op::BeginLabel(name) => {
            out.push(BEGIN_LABEL);
            out.bytes(name.as_bytes());
        }
        Op::EndLabel => out.push(END_LABEL),
        Op::InsertLabel(name) => {
            out.push(INSERT_LABEL);
            out.bytes(name.as_bytes());
        }
        Op::BeginPass { name, detail } => {
            out.push(BEGIN_PASS);
            out.optional_text(name);
            out.bytes(detail.as_ref().map_or(&[], StoredDetail::bytes));
        }
        Op::SuspendPass => out.push(SUSPEND_PASS),
        Op::ResumePass => out.push(RESUME_PASS),
        Op::EndPass => out.push(END_PASS),
        Op::Execute => out.push(EXECUTE),
        Op::BeginSecondaries => out.push(BEGIN_SECONDARIES),
        Op::EndSecondaries => out.push(END_SECONDARIES),
    }
}

/// The fields that seldom differ between neighbours come first, to give the compressor long
/// matches.
#[inline(always)]
fn encode_command(out: &mut Vec<u8>, burst: &mut Burst<BURST_BYTES>, command: &Command) {
    // A single multi-draw has its count of draws as its first argument, but a merged run has no
    // arguments.
    if command.held != command.count && command.arguments[0] == 0 {
        burst.move_to(out);
        out.push(MERGED_MULTI_DRAW);
        out.number(command.held);
    }
    burst.number(command.category as u8);
    burst.number(command.name);
    burst.number(command.count);
    burst.number(Reason::encode(command.untimed));
    burst.number(Reason::encode(command.uncounted));
    burst.number(command.counters.0);
    if let Some(detail) = &command.detail {
        burst.move_to(out);
        out.bytes(detail.bytes());
    } else {
        burst.number(0u8);
    }
    burst.number(command.pipeline);
    for &argument in command.arguments.iter() {
        burst.number(argument);
    }
}

/// `commands` are those of the capture's process.
pub fn decode(input: &mut Cursor<'_>, commands: &[CommandInfo]) -> Result<Shape, Malformed> {
    let mut details = Details::default();
    let ops = input.list(limits::OPS_PER_SUBMISSION, |input| {
        let mut tag = input.narrow()?;
        if tag == DESCRIPTOR_SETS {
            details.sets = Some(
                input
                    .list(limits::OPS_PER_SUBMISSION, |input| {
                        Ok(input.bytes()?.into())
                    })?
                    .into(),
            );
            tag = input.narrow()?;
        }
        Ok(match tag {
            STAMP => Op::Stamp,
            BEGIN_LABEL => Op::BeginLabel(input.text()?),
            END_LABEL => Op::EndLabel,
            BEGIN_PASS => Op::BeginPass {
                name: input.optional_text()?,
                detail: details.decode(input)?,
            },
            SUSPEND_PASS => Op::SuspendPass,
            RESUME_PASS => Op::ResumePass,
            END_PASS => Op::EndPass,
            EXECUTE => Op::Execute,
            BEGIN_SECONDARIES => Op::BeginSecondaries,
            END_SECONDARIES => Op::EndSecondaries,
            INSERT_LABEL => Op::InsertLabel(input.text()?),
            MERGED_MULTI_DRAW => {
                let held = input.narrow()?;
                let tag = input.narrow()?;
                Op::Command(Command {
                    held,
                    ..decode_command(input, tag, commands, &mut details)?
                })
            }
            tag => Op::Command(decode_command(input, tag, commands, &mut details)?),
        })
    })?;
    Ok(Shape {
        ops: with_lists_of_format_1_1(input, ops)?,
        descriptor_sets: details.sets.as_deref().unwrap_or_default().into(),
    })
}

/// What it takes to read the details of one shape.
#[derive(Default)]
struct Details {
    sets: Option<DescriptorSets>,
    /// Neighbours often have the same one, and then share it.
    latest: Detail,
}

impl Details {
    #[inline(always)]
    fn decode(&mut self, input: &mut Cursor<'_>) -> Result<Detail, Malformed> {
        let bytes = input.bytes()?;
        if bytes.is_empty() {
            return Ok(None);
        }
        if self.latest.as_ref().is_none_or(|it| it.bytes() != bytes) {
            self.latest = Some(StoredDetail::new(bytes, self.sets.clone()));
        }
        Ok(self.latest.clone())
    }
}

/// Format 1.1 had merged multi-draws and inserted labels in two lists after the operations.
fn with_lists_of_format_1_1(
    input: &mut Cursor<'_>,
    mut ops: Vec<Op>,
) -> Result<Vec<Op>, Malformed> {
    if !input.is_empty() {
        input.list(limits::OPS_PER_SUBMISSION, |input| {
            let at: usize = input.narrow()?;
            let held = input.narrow()?;
            if let Some(Op::Command(command)) = ops.get_mut(at) {
                command.held = held;
            }
            Ok(())
        })?;
    }
    if input.is_empty() {
        return Ok(ops);
    }
    let mut rest = ops.into_iter();
    let mut all = Vec::new();
    input.list(limits::OPS_PER_SUBMISSION, |input| {
        let before = input.narrow::<usize>()?.saturating_sub(all.len());
        all.extend(rest.by_ref().take(before));
        all.push(Op::InsertLabel(input.text()?));
        Ok(())
    })?;
    all.extend(rest);
    Ok(all)
}

#[inline(always)]
fn decode_command(
    input: &mut Cursor<'_>,
    tag: u8,
    commands: &[CommandInfo],
    details: &mut Details,
) -> Result<Command, Malformed> {
    let category = Category::from_code(tag).filter(|category| !category.is_scope());
    let mut command = Command {
        category: category.ok_or(Malformed("a shape holds an unknown operation"))?,
        name: input.narrow()?,
        count: input.narrow()?,
        held: 0,
        untimed: Reason::decode(input.narrow()?),
        uncounted: Reason::decode(input.narrow()?),
        counters: CounterSet(input.narrow()?),
        detail: details.decode(input)?,
        pipeline: input.narrow()?,
        arguments: [input.narrow()?, input.narrow()?, input.narrow()?],
    };
    let is_multi_draw = command.category == Category::Draw
        && command.arguments[0] > 0
        && commands
            .get(usize::from(command.name))
            .is_some_and(CommandInfo::is_multi_draw);
    command.held = if is_multi_draw {
        command.arguments[0]
    } else {
        command.count
    };
    Ok(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two draws merged into one command, of which one is a multi-draw of four, between two labels.
    fn shape() -> Shape {
        let merged = Command {
            category: Category::Draw,
            name: 0,
            count: 2,
            held: 5,
            pipeline: 7,
            arguments: [0; 3],
            untimed: None,
            counters: CounterSet(0),
            uncounted: None,
            detail: None,
        };
        let ops = vec![
            Op::InsertLabel("a".into()),
            Op::Stamp,
            Op::Command(merged),
            Op::InsertLabel("b".into()),
        ];
        Shape {
            ops,
            ..Shape::default()
        }
    }

    #[test]
    fn inserted_labels_and_merged_multi_draws_come_back() {
        let mut bytes = Vec::new();
        encode(&mut bytes, &shape());
        assert_eq!(decode(&mut Cursor(&bytes), &[]).unwrap(), shape());
    }

    #[test]
    fn the_lists_of_format_1_1_give_the_same_shape() {
        let operations = [2, STAMP, 1, 0, 2, 0, 0, 0, 0, 7, 0, 0, 0];
        let multi_draws = [1, 1, 5];
        let labels = [2, 0, 1, b'a', 3, 1, b'b'];
        let bytes = [&operations[..], &multi_draws, &labels].concat();
        assert_eq!(decode(&mut Cursor(&bytes), &[]).unwrap(), shape());
    }
}
