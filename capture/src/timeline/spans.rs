//! What a viewer shows of a GPU span: its title and its arguments.

use super::Argument::{List, Number, Other, Statistics, Text};
use super::Arguments;
use super::shared_values::SharedValues;
use crate::format::detail::Decoded;
use crate::model::{Category, Creation, SemaphoreUse, Span, StoredDetail, Submission};
use crate::read::Context;
use serde_json::{Value, json};

/// Viewers colour by title, so a command is titled by its pipeline where it has one.
pub fn title<'a>(context: &'a Context, device: u32, span: &'a Span) -> &'a str {
    context
        .title(device, span.pipeline)
        .unwrap_or_else(|| context.span_name(span))
}

pub fn of_span<'a>(
    context: &'a Context,
    submission: &'a Submission,
    span: &'a Span,
    shared: &mut SharedValues<'a>,
) -> Arguments<'a> {
    const USUAL_ARGUMENTS: usize = 10;
    let mut arguments = Arguments::with_capacity(USUAL_ARGUMENTS);
    arguments.add("frame", Number(submission.batch.frame));
    if let Some(command) = context.command(span) {
        arguments.add("command", Text(&command.name));
        for (name, value) in command.arguments.iter().zip(span.arguments) {
            arguments.add(name, Number(value.into()));
        }
    }
    if span.held != span.count {
        arguments.add("draws", Number(span.held.into()));
    }
    if let Some(pipeline) = context.pipeline(submission.device, span.pipeline) {
        arguments.add("pipeline", Text(pipeline.name_or_id()));
        arguments.add("pipeline_id", Text(&pipeline.id));
        if let Some(size) = pipeline.workgroup_size {
            arguments.add("workgroup_size", Other(size.into()));
        }
        if !pipeline.shader_statistics.is_empty() {
            arguments.add(
                "shader_statistics",
                shared.shader_statistics(span.pipeline, pipeline),
            );
        }
    }
    if let Some(statistics) = submission.statistics(span) {
        arguments.add("statistics", Statistics(statistics));
    }
    if let Some(reason) = span.uncounted {
        arguments.add("no_statistics", Text(reason.key()));
    }
    if span.inexact {
        arguments.add("inexact", Other(true.into()));
    }
    if let Some(detail) = &span.detail {
        let copy = (span.category == Category::Transfer)
            .then(|| detail.copy())
            .flatten();
        if let Some((device, copy)) = context.devices.get(&submission.device).zip(copy) {
            arguments.add("direction", Other(json!(device.direction_of(copy))));
        }
        add_detail(&mut arguments, detail, shared);
    }
    arguments
}

fn add_detail<'a>(
    arguments: &mut Arguments<'a>,
    detail: &'a StoredDetail,
    shared: &mut SharedValues<'a>,
) {
    if let Some(Decoded::Inputs { sets, .. }) = detail.decoded() {
        let sets = sets.iter().map(|set| shared.descriptor_set(detail, set));
        arguments.add("descriptor_sets", List(sets.collect()));
        if let Some(words) = detail.push_constants() {
            arguments.add("push_constants", Other(words.into()));
        }
    } else if let Value::Object(fields) = detail.to_json() {
        arguments.add_all(fields);
    }
}

pub fn of_creation(context: &Context, creation: &Creation) -> Value {
    let pipelines = creation.pipelines.iter().map(|created| {
        let mut fields = json!({ "title": context.title_of_created(created), "id": created.id });
        if let Some(is_hit) = created.cache_hit {
            fields["cache_hit"] = is_hit.into();
        }
        fields
    });
    pipelines.collect()
}

/// What is true of the whole batch is shown on its first span.
pub fn add_batch(arguments: &mut Arguments<'_>, context: &Context, submission: &Submission) {
    arguments.add(
        "calibration",
        Text(context.clock(submission.device).method.key()),
    );
    // They are part of the frame graph, but without a time they have no span to show them.
    let untimed_barriers = submission
        .spans
        .iter()
        .filter(|span| span.category == Category::Barrier && span.time.is_err());
    let barriers: Vec<Value> = untimed_barriers
        .filter_map(|span| Some(span.detail.as_ref()?.to_json()))
        .collect();
    if !barriers.is_empty() {
        arguments.add("barriers", Other(barriers.into()));
    }
    for (key, semaphores) in [
        ("waits", &submission.batch.waits),
        ("signals", &submission.batch.signals),
    ] {
        let describe = |used: &SemaphoreUse| match used.value {
            Some(value) => json!({ "semaphore": used.semaphore, "value": value }),
            None => json!({ "semaphore": used.semaphore }),
        };
        if !semaphores.is_empty() {
            arguments.add(key, Other(semaphores.iter().map(describe).collect()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::detail::{begin_descriptor_set, encode_descriptor, encode_inputs};
    use crate::model::{BoundSet, DescriptorDetail};

    /// Its one set has a sampler at that binding, and is the first of its shape.
    fn inputs(number: u32, binding: u32, offset: u32) -> StoredDetail {
        let mut descriptors = Vec::new();
        begin_descriptor_set(&mut descriptors, 1);
        let sampler = DescriptorDetail {
            binding,
            element: 0,
            descriptor_type: 0,
            resource: None,
        };
        encode_descriptor(&mut descriptors, sampler);
        let set = BoundSet {
            number,
            index: Some(0),
            dynamic_offsets: &[offset][..],
        };
        let mut bytes = Vec::new();
        encode_inputs(&mut bytes, &[7, 0, 0, 0], [set].into_iter());
        StoredDetail::new(&bytes, Some([descriptors.into()].into()))
    }

    #[test]
    fn commands_share_only_sets_that_are_equal() {
        let cases = [(0, 1, 64), (2, 1, 64), (0, 3, 64), (0, 1, 128), (0, 1, 64)];
        let details = cases.map(|(number, binding, offset)| inputs(number, binding, offset));
        let mut shared = SharedValues::default();
        for ((number, binding, offset), detail) in cases.into_iter().zip(&details) {
            let mut arguments = Arguments::default();
            add_detail(&mut arguments, detail, &mut shared);
            let sampler = json!({ "binding": binding, "element": 0, "type": "SAMPLER" });
            let set =
                json!({ "set": number, "descriptors": [sampler], "dynamic_offsets": [offset] });
            let expected = json!({ "descriptor_sets": [set], "push_constants": "00000007" });
            assert_eq!(json!(arguments), expected);
            assert_eq!(detail.to_json(), expected);
        }
    }
}
