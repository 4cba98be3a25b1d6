//! What a viewer shows of a GPU span: its title and its arguments.

use super::Argument::{Number, Other, Statistics, Text};
use super::Arguments;
use crate::model::{Category, Creation, SemaphoreUse, Span, Submission};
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
                Other(json!(pipeline.shader_statistics)),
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
        if let Value::Object(fields) = detail.to_json() {
            arguments.add_all(fields);
        }
    }
    arguments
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
