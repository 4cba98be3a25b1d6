//! Works out from an unfinished batch's timestamps how far the GPU has got in it.

use super::Context;
use super::labels::LabelStack;
use super::results::BatchResults;
use super::walk::{FinishedBatch, Visitor};
use crate::privacy::given_name;
use crate::record::{Recording, SHADER_SET, Step, Tag};
use crate::submit::Pending;
use tickline_capture::clock::TickWidth;
use tickline_capture::model::{Blindness, StuckBatch, StuckCommand, StuckPass};

/// Which timestamps of an unfinished batch the GPU has written. A position is the number of the
/// batch's commands before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breadcrumbs {
    /// The position of the last timestamp that has been written.
    finished: Option<u64>,
    /// The position of the first unwritten timestamp that has a command between it and `finished`.
    next_stamp: Option<u64>,
    /// The same among the timestamps outside render passes.
    next_stamp_outside_pass: Option<u64>,
    commands: u64,
    has_stamps: bool,
    blindness: Option<Blindness>,
}

impl Breadcrumbs {
    /// # Safety
    /// The device is live.
    pub unsafe fn peek(pending: &Pending, queue: u32) -> Self {
        // SAFETY: the caller vouches for the device.
        let (results, blindness) = unsafe { BatchResults::peek(pending, queue) };
        Self::of(pending, &results, blindness)
    }

    /// For a device whose queries can no longer be believed.
    pub fn of_lost_device(pending: &Pending) -> Self {
        Self::of(
            pending,
            &BatchResults::default(),
            Some(Blindness::LostAtOnce),
        )
    }

    fn of(pending: &Pending, results: &BatchResults, blindness: Option<Blindness>) -> Self {
        let mut counter = Counter::default();
        walk_unfinished(pending, results, &mut counter);
        let breadcrumbs = counter.breadcrumbs;
        let lacks_stamps = (!breadcrumbs.has_stamps).then_some(Blindness::NoTimestamps);
        Self {
            blindness: blindness.or(lacks_stamps),
            ..breadcrumbs
        }
    }

    /// `labels` are those that were open when the batch began.
    pub fn describe(self, pending: &Pending, labels: &LabelStack, context: &Context) -> StuckBatch {
        let finished = self.finished.filter(|_| self.blindness.is_none());
        let done = finished.unwrap_or(0);
        let suspects_until = |stamp: Option<u64>| {
            let stamp = stamp.filter(|_| self.blindness.is_none());
            stamp.unwrap_or(self.commands) - done
        };
        let mut describer = Describer {
            context,
            done,
            commands: 0,
            passes: 0,
            pass: None,
            labels: labels.names.iter().map(Vec::as_slice).collect(),
            batch: StuckBatch {
                device: context.objects.description.id,
                queue: pending.batch.queue,
                commands: self.commands,
                blindness: self.blindness,
                has_begun: finished.is_some(),
                suspects: suspects_until(self.next_stamp),
                suspects_by_pass: Some(suspects_until(self.next_stamp_outside_pass)),
                ..StuckBatch::default()
            },
        };
        let results = &BatchResults::default();
        walk_unfinished(pending, results, &mut describer);
        let mut batch = describer.batch;
        for command in batch
            .last_finished
            .iter_mut()
            .chain(&mut batch.first_unfinished)
        {
            let of_queue = pending
                .batch
                .queue_labels
                .iter()
                .map(|label| label.name.to_string());
            command.labels.splice(..0, of_queue);
        }
        batch
    }
}

/// Only the presence of each tick matters here, so the counter's width does not.
fn walk_unfinished<'a>(
    pending: &'a Pending,
    results: &'a BatchResults,
    visitor: &mut impl Visitor<'a>,
) {
    let batch = FinishedBatch {
        pending,
        results,
        width: TickWidth::new(64),
    };
    batch.walk(visitor);
}

fn commands_in(step: &Step) -> u64 {
    match step.tag {
        Tag::COMMAND => 1,
        Tag::AGGREGATE => step.arguments[0].into(),
        _ => 0,
    }
}

#[derive(Default)]
struct Counter {
    breadcrumbs: Breadcrumbs,
    /// The timestamp of the step that comes next has been written.
    is_step_finished: bool,
}

impl Counter {
    fn note_stamp(&mut self, is_written: bool, is_in_pass: bool) {
        let breadcrumbs = &mut self.breadcrumbs;
        breadcrumbs.has_stamps = true;
        if is_written {
            breadcrumbs.finished = Some(breadcrumbs.commands);
            breadcrumbs.next_stamp = None;
            breadcrumbs.next_stamp_outside_pass = None;
        } else if breadcrumbs.commands > breadcrumbs.finished.unwrap_or(0) {
            breadcrumbs.next_stamp.get_or_insert(breadcrumbs.commands);
            if !is_in_pass {
                breadcrumbs
                    .next_stamp_outside_pass
                    .get_or_insert(breadcrumbs.commands);
            }
        }
    }
}

impl<'a> Visitor<'a> for Counter {
    fn open_bracket(&mut self, tick: Option<u64>) {
        self.note_stamp(tick.is_some(), false);
    }

    fn close_bracket(&mut self, tick: Option<u64>) {
        self.note_stamp(tick.is_some(), false);
    }

    fn timestamp(&mut self, _: &Step, tick: Option<u64>) {
        self.is_step_finished = tick.is_some();
    }

    /// A command's timestamp comes after it.
    fn step(&mut self, _: &'a Recording, step: &Step) {
        self.breadcrumbs.commands += commands_in(step);
        if step.stamp_slots > 0 {
            let is_written = std::mem::take(&mut self.is_step_finished);
            self.note_stamp(is_written, step.is_in_pass != 0);
        }
    }
}

/// Fills in the commands on either side of the first `done`.
struct Describer<'a> {
    context: &'a Context,
    done: u64,
    commands: u64,
    passes: u64,
    /// The name of the open pass, which may be empty.
    pass: Option<&'a [u8]>,
    labels: Vec<&'a [u8]>,
    batch: StuckBatch,
}

impl Describer<'_> {
    fn command(&self, recording: &Recording, step: &Step, position: u64) -> StuckCommand {
        let name = |bytes: &[u8]| given_name(self.context.session.settings, bytes);
        let pipeline = match step.pipeline & SHADER_SET {
            0 => step.pipeline,
            _ => {
                let set = &recording.shader_sets[(step.pipeline & !SHADER_SET) as usize];
                self.context.objects.pipelines.number_of_shader_set(set)
            }
        };
        StuckCommand {
            position,
            name: step.command,
            arguments: (step.tag == Tag::COMMAND).then_some(step.arguments),
            pipeline,
            pass: self.pass.map(|bytes| StuckPass {
                position: self.passes.max(1),
                name: Some(name(bytes)).filter(|it| !it.is_empty()),
            }),
            labels: self.labels.iter().map(|bytes| name(bytes)).collect(),
        }
    }
}

impl<'a> Visitor<'a> for Describer<'a> {
    fn step(&mut self, recording: &'a Recording, step: &Step) {
        match step.tag {
            Tag::BEGIN_LABEL => self.labels.push(recording.name(step)),
            Tag::END_LABEL => drop(self.labels.pop()),
            Tag::BEGIN_PASS => {
                self.passes += 1;
                self.pass = Some(recording.name(step));
            }
            Tag::END_PASS => self.pass = None,
            _ => {}
        }
        let positions = self.commands + 1..=self.commands + commands_in(step);
        self.commands = *positions.end();
        if positions.contains(&self.done) {
            self.batch.last_finished = Some(self.command(recording, step, self.done));
        }
        if positions.contains(&(self.done + 1)) {
            self.batch.first_unfinished = Some(self.command(recording, step, self.done + 1));
        }
    }
}
