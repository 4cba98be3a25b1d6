//! What a viewer shows of a GPU span: its title and its arguments.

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

pub fn of_span(context: &Context, submission: &Submission, span: &Span) -> Arguments {
    let mut arguments = Arguments::new();
    let mut set = |key: &str, value: Value| arguments.insert(key.into(), value);
    set("frame", submission.batch.frame.into());
    if let Some(command) = context.command(span) {
        set("command", command.name.as_str().into());
        for (name, value) in command.arguments.iter().zip(span.arguments) {
            set(name, value.into());
        }
    }
    if span.held != span.count {
        set("draws", span.held.into());
    }
    if let Some(pipeline) = context.pipeline(submission.device, span.pipeline) {
        set("pipeline", pipeline.name_or_id().into());
        set("pipeline_id", pipeline.id.as_str().into());
        if let Some(size) = pipeline.workgroup_size {
            set("workgroup_size", size.into());
        }
        if !pipeline.shader_statistics.is_empty() {
            set("shader_statistics", json!(pipeline.shader_statistics));
        }
    }
    if let Some(statistics) = submission.statistics(span) {
        set(
            "statistics",
            statistics
                .iter()
                .map(|(counter, value)| (counter.key(), value))
                .collect(),
        );
    }
    if let Some(reason) = span.uncounted {
        set("no_statistics", reason.key().into());
    }
    if span.inexact {
        set("inexact", true.into());
    }
    if let Some((device, copy)) = context.devices.get(&submission.device).zip(
        span.detail
            .as_ref()
            .filter(|_| span.category == Category::Transfer)
            .and_then(|it| it.copy()),
    ) {
        set("direction", json!(device.direction_of(copy)));
    }
    if let Some(Value::Object(detail)) = span.detail.as_ref().map(|it| it.to_json()) {
        arguments.extend(detail);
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
pub fn add_batch(arguments: &mut Arguments, context: &Context, submission: &Submission) {
    arguments.insert(
        "calibration".into(),
        context.clock(submission.device).method.key().into(),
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
        arguments.insert("barriers".into(), barriers.into());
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
            arguments.insert(key.into(), semaphores.iter().map(describe).collect());
        }
    }
}
