//! Finds where the layer may put its own command buffers in a batch, and where it must.

use super::Execution;
use crate::record::{Exit, Recording};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::model::Reason;

/// Command buffers with no legal place between them, because a render pass is suspended there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// Of its first command buffer in the batch.
    pub position: usize,
    pub executions: Range<usize>,
    /// It reuses queries of the groups before it, so those are copied and reset here. True for the first group.
    pub starts_segment: bool,
    pub is_bracketed: bool,
}

pub struct Plan {
    pub executions: Vec<Execution>,
    pub groups: Vec<Group>,
    /// How many command buffers the batch has.
    pub length: usize,
}

impl Plan {
    /// `latest_group` numbers the groups of one queue, in a range of its own.
    ///
    /// A recording is `None` only after a fault. It has no queries then, but may end in a suspended pass.
    pub fn new(recordings: impl Iterator<Item = Option<Arc<Recording>>>, latest_group: &mut u64) -> Self {
        let mut plan = Self { executions: Vec::with_capacity(recordings.size_hint().0), groups: Vec::new(), length: 0 };
        let mut is_suspended = false;
        for (position, recording) in recordings.enumerate() {
            if !is_suspended {
                let next = plan.executions.len();
                plan.groups.push(Group {
                    position,
                    executions: next..next,
                    starts_segment: position == 0,
                    is_bracketed: false,
                });
            }
            match recording.as_ref().map_or(Exit::Suspended, |recording| recording.exit) {
                Exit::Unchanged => {}
                exit => is_suspended = exit == Exit::Suspended,
            }
            if let Some((recording, group)) = recording.zip(plan.groups.last_mut()) {
                group.executions.end += 1;
                group.is_bracketed |= recording.wants_bracket;
                plan.executions.push(Execution {
                    recording,
                    unmeasured: None,
                    opens_bracket: false,
                    closes_bracket: false,
                });
            }
            plan.length = position + 1;
        }
        plan.find_repeats(latest_group);
        plan
    }

    fn find_repeats(&mut self, latest_group: &mut u64) {
        let mut segment_start = *latest_group + 1;
        for group in &mut self.groups {
            *latest_group += 1;
            let (this_group, mut repeats_itself) = (*latest_group, false);
            let executions = &mut self.executions[group.executions.clone()];
            for execution in executions.iter().filter(|execution| execution.recording.tree.has_queries) {
                // A recording with queries is never pending on two queues, so nothing races with this mark.
                execution.recording.for_each_in_tree(&mut |recording| {
                    if !recording.slots.is_empty() {
                        let seen_in = recording.latest_group.swap(this_group, Ordering::Relaxed);
                        repeats_itself |= seen_in == this_group;
                        group.starts_segment |= (segment_start..this_group).contains(&seen_in);
                    }
                });
            }
            if group.starts_segment {
                segment_start = this_group;
            }
            if repeats_itself {
                executions.iter_mut().for_each(|execution| execution.unmeasured = Some(Reason::RepeatedWithoutReset));
            }
        }
    }

    pub fn has_queries(&self) -> bool {
        self.executions.iter().any(|execution| execution.recording.tree.has_queries)
    }

    pub fn has_brackets(&self) -> bool {
        self.groups.iter().any(|group| group.is_bracketed)
    }

    /// Leaves only the resets.
    pub fn stop_measuring(&mut self, reason: Reason) {
        self.groups.iter_mut().for_each(|group| group.is_bracketed = false);
        for execution in self.executions.iter_mut().filter(|execution| execution.recording.tree.has_queries) {
            execution.unmeasured.get_or_insert(reason);
        }
    }

    /// For a batch that should be left alone: keeps only the cuts that resets need, or with `at_any_cost` not even those.
    pub fn join_groups(&mut self, at_any_cost: bool) {
        if at_any_cost && self.groups.iter().skip(1).any(|group| group.starts_segment) {
            self.stop_measuring(Reason::RepeatedWithoutReset);
        }
        self.groups.dedup_by(|next, kept| {
            let joins = at_any_cost || !next.starts_segment;
            if joins {
                kept.executions.end = next.executions.end;
                kept.is_bracketed |= next.is_bracketed;
            }
            joins
        });
    }

    /// The executions of the segment that starts with this group.
    pub fn segment(&self, first_group: usize) -> Range<usize> {
        let next = self.groups[first_group + 1..].iter().find(|group| group.starts_segment);
        self.groups[first_group].executions.start..next.map_or(self.executions.len(), |group| group.executions.start)
    }

    /// Of readback memory, without the brackets.
    pub fn words(&self) -> usize {
        let measured = self.executions.iter().filter(|execution| execution.unmeasured.is_none());
        measured.map(|execution| execution.recording.tree.words).sum()
    }

    pub fn into_executions(mut self) -> Vec<Execution> {
        for group in self.groups.iter().filter(|group| group.is_bracketed) {
            self.executions[group.executions.start].opens_bracket = true;
            self.executions[group.executions.end - 1].closes_bracket = true;
        }
        self.executions
    }
}
