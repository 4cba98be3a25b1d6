//! What a recording holds, in the order in which it was recorded.

use super::recording::Recording;
use super::step::{Step, StepRecycler, Tag};
use super::untimed::Count;
use crate::pictures::Shot;
use crate::pipelines::ShaderSet;
use crate::twins::{TrialLog, TwinCalls};
use std::sync::Arc;
use tickline_capture::model::{Category, Reason};

/// The steps of a recording, and what they refer to. It only ever grows, and is frozen into a
/// [`Recording`] at the end.
#[derive(Default)]
pub struct Log {
    pub steps: Vec<Step>,
    /// The names of labels and passes, and the details of steps.
    pub bytes: Vec<u8>,
    pub shader_sets: Vec<ShaderSet>,
    /// There is one for each `EXECUTE` step.
    pub secondaries: Vec<Arc<Recording>>,
    pub ends_frame: bool,
    /// How many passes end in it.
    pub ended_passes: u32,
    /// There is an entry for each of those that pictures were wanted of.
    pub pictures: Vec<Vec<Shot>>,
    pub twin_calls: Vec<TwinCalls>,
    pub trial: Option<Box<TrialLog>>,
    open_labels: u32,
    ends_earlier_label: bool,
}

impl Log {
    pub fn new(steps: Vec<Step>, bytes: usize) -> Self {
        Self {
            steps,
            bytes: Vec::with_capacity(bytes),
            ..Self::default()
        }
    }

    #[inline]
    pub fn push(&mut self, step: Step, recycler: &StepRecycler) {
        if self.steps.len() == self.steps.capacity() {
            recycler.grow(&mut self.steps);
        }
        self.steps.push(step);
    }

    /// Returns the arguments with which a step refers to the name.
    pub fn store_name(&mut self, name: &[u8]) -> [u32; 3] {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(name);
        [start, name.len() as u32, 0]
    }

    /// Returns what a step holds to refer to the detail.
    pub fn store_detail(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let start = self.bytes.len();
        self.bytes.extend([0; 4]);
        write(&mut self.bytes);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..][..4].copy_from_slice(&length.to_ne_bytes());
        start as u32 + 1
    }

    /// Enters commands that are not timed.
    #[inline(always)]
    pub fn add_count(
        &mut self,
        category: Category,
        pipeline: u32,
        count: Count,
        reason: Reason,
        recycler: &StepRecycler,
    ) {
        // There are five categories, so commands that alternate still join up.
        let latest = self.steps.iter_mut().rev().take(5);
        let like = latest
            .take_while(|step| step.tag == Tag::AGGREGATE && step.stamp_slots == 0)
            .find(|step| (step.category, step.pipeline) == (category as u8, pipeline));
        if let Some(Step {
            arguments: [calls, surplus, _],
            ..
        }) = like
        {
            *calls = calls.saturating_add(count.calls);
            *surplus = surplus.wrapping_add(count.surplus);
            return;
        }
        let step = Step {
            category: category as u8,
            untimed: reason as u8,
            uncounted: Reason::encode(category.can_have_statistics().then_some(reason)),
            command: count.command,
            pipeline,
            arguments: [count.calls, count.surplus, 0],
            ..Step::new(Tag::AGGREGATE)
        };
        self.push(step, recycler);
    }

    pub fn open_label(&mut self) {
        self.open_labels += 1;
    }

    pub fn close_label(&mut self) {
        self.ends_earlier_label |= self.open_labels == 0;
        self.open_labels = self.open_labels.saturating_sub(1);
    }

    /// Whether it changes the queue's stack of open labels.
    pub fn changes_labels(&self) -> bool {
        self.open_labels > 0 || self.ends_earlier_label
    }

    pub fn has_draws_or_dispatches(&self) -> bool {
        let is_command = |step: &&Step| matches!(step.tag, Tag::COMMAND | Tag::AGGREGATE);
        let without_pipeline = [Category::Transfer as u8, Category::Barrier as u8];
        self.steps
            .iter()
            .filter(is_command)
            .any(|step| !without_pipeline.contains(&step.category))
    }
}
