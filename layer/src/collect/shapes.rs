//! Turns a recording's log into the shape that a capture stores.

use super::Context;
use crate::generated::actions::ACTIONS;
use crate::privacy::given_name;
use crate::record::{Recording, SHADER_SET, Step, Tag};
use tickline_capture::model::StoredDetail;
use tickline_capture::model::{Category, Command, CounterSet, Op, Reason, Shape};

/// Overwrites `shape`, whose memory is used again: under culling, every frame has a new one.
pub fn write_shape(
    shape: &mut Shape,
    recording: &Recording,
    context: &Context,
    with_details: bool,
) {
    let detail = |step: &Step| {
        recording
            .detail(step)
            .filter(|_| with_details)
            .map(|stored| StoredDetail::new(stored, None))
    };
    let name = |step: &Step| given_name(context.session.settings, recording.name(step));
    let shader_sets: Vec<u32> = recording
        .shader_sets
        .iter()
        .map(|set| context.objects.pipelines.number_of_shader_set(set))
        .collect();
    let is_wrongly_spared = recording.was_wrongly_spared();
    let reason = |code: u8| match Reason::decode(code) {
        Some(Reason::NotSampled | Reason::RecordedBeforeStart) if is_wrongly_spared => {
            Some(Reason::ReusedUnexpectedly)
        }
        reason => reason,
    };
    let command = |step: &Step| Command {
        category: Category::from_code(step.category).unwrap_or(Category::Transfer),
        name: step.command,
        count: 1,
        held: match ACTIONS.get(usize::from(step.command)) {
            Some((_, ["draw_count", ..])) => step.arguments[0],
            _ => 1,
        },
        pipeline: if step.pipeline & SHADER_SET == 0 {
            step.pipeline
        } else {
            shader_sets[(step.pipeline & !SHADER_SET) as usize]
        },
        arguments: step.arguments,
        untimed: reason(step.untimed),
        counters: CounterSet(step.counters),
        uncounted: reason(step.uncounted),
        detail: detail(step),
    };
    let op = |step: &Step| match step.tag {
        Tag::STAMP => Op::Stamp,
        Tag::COMMAND => Op::Command(command(step)),
        Tag::AGGREGATE => Op::Command(Command {
            count: step.arguments[0],
            held: step.arguments[0].wrapping_add(step.arguments[1]),
            arguments: [0; 3],
            ..command(step)
        }),
        Tag::BEGIN_LABEL => Op::BeginLabel(name(step).into()),
        Tag::END_LABEL => Op::EndLabel,
        Tag::INSERT_LABEL => Op::InsertLabel(name(step).into()),
        Tag::BEGIN_PASS => Op::BeginPass {
            name: Some(name(step))
                .filter(|name| !name.is_empty())
                .map(Into::into),
            detail: detail(step),
        },
        Tag::SUSPEND_PASS => Op::SuspendPass,
        Tag::RESUME_PASS => Op::ResumePass,
        Tag::END_PASS => Op::EndPass,
        Tag::EXECUTE => Op::Execute,
        Tag::BEGIN_SECONDARIES => Op::BeginSecondaries,
        Tag::END_SECONDARIES => Op::EndSecondaries,
        other => unreachable!("{other:?} is never recorded"),
    };
    shape.descriptor_sets.clear();
    shape.descriptor_sets.extend(
        recording
            .descriptor_sets
            .iter()
            .filter(|_| with_details)
            .cloned(),
    );
    shape.ops.clear();
    shape.ops.extend(
        recording
            .steps
            .iter()
            .filter(|step| step.tag != Tag::EMPTY_QUERIES)
            .map(op),
    );
}
