//! Finds where the layer may put its own command buffers in a batch, and where it must.

use super::pending::{Execution, Executions};
use crate::record::{Exit, Recording};
use smallvec::SmallVec;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use tickline_capture::model::Reason;

/// Command buffers with no legal place between them, because a render pass is suspended there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The position of its first command buffer in the batch.
    pub position: usize,
    pub executions: Range<usize>,
    /// It reuses queries of the groups before it, so those are copied and reset here. This is true of the first group.
    pub starts_segment: bool,
    pub is_bracketed: bool,
}

/// A batch, divided into groups. A segment is a series of groups in which no query is written twice.
pub struct Plan {
    pub executions: Executions,
    pub groups: SmallVec<[Group; 8]>,
    /// How many command buffers the batch has.
    pub length: usize,
}

impl Plan {
    /// A recording is `None` only after a fault. It has no queries then, but may end in a suspended pass.
    pub fn new(recordings: impl Iterator<Item = Option<Arc<Recording>>>) -> Self {
        let capacity = recordings.size_hint().0;
        let mut plan = Self {
            executions: SmallVec::with_capacity(capacity),
            groups: SmallVec::with_capacity(capacity),
            length: 0,
        };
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
                    segment: 0,
                    unmeasured: None,
                    opens_bracket: false,
                    closes_bracket: false,
                });
            }
            plan.length = position + 1;
        }
        if plan.executions.iter().filter(|execution| may_repeat(execution)).count() > 1 {
            plan.find_repeats();
        }
        plan
    }

    fn find_repeats(&mut self) {
        let mut latest_group_of = HashMap::new();
        let (mut segment, mut segment_start) = (0, 0);
        for (index, group) in self.groups.iter_mut().enumerate() {
            let executions = &mut self.executions[group.executions.clone()];
            let mut repeats_itself = false;
            for execution in executions.iter().filter(|execution| may_repeat(execution)) {
                match latest_group_of.insert(Arc::as_ptr(&execution.recording), index) {
                    Some(earlier) if earlier == index => repeats_itself = true,
                    Some(earlier) => group.starts_segment |= earlier >= segment_start,
                    None => {}
                }
            }
            if group.starts_segment && index > 0 {
                (segment, segment_start) = (segment + 1, index);
            }
            for execution in executions {
                execution.segment = segment;
                execution.unmeasured = repeats_itself.then_some(Reason::RepeatedWithoutReset);
            }
        }
    }

    pub fn has_queries(&self) -> bool {
        self.executions.iter().any(|execution| execution.recording.tree.has_queries)
    }

    pub fn brackets(&self) -> usize {
        self.groups.iter().filter(|group| group.is_bracketed).count()
    }

    pub fn drop_brackets(&mut self) {
        for group in &mut self.groups {
            group.is_bracketed = false;
        }
    }

    /// Leaves only the resets.
    pub fn stop_measuring(&mut self, reason: Reason) {
        self.drop_brackets();
        for execution in self.executions.iter_mut().filter(|execution| execution.recording.tree.has_queries) {
            execution.unmeasured.get_or_insert(reason);
        }
    }

    /// For a batch that should be left alone: keeps only the cuts that resets need, or with `at_any_cost` not even those.
    pub fn join_groups(&mut self, at_any_cost: bool) {
        if at_any_cost && self.groups.iter().skip(1).any(|group| group.starts_segment) {
            self.stop_measuring(Reason::RepeatedWithoutReset);
            for execution in &mut self.executions {
                execution.segment = 0;
            }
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
    pub fn segment(&self, first_group: usize) -> &[Execution] {
        let next = self.groups[first_group + 1..].iter().find(|group| group.starts_segment);
        let end = next.map_or(self.executions.len(), |group| group.executions.start);
        &self.executions[self.groups[first_group].executions.start..end]
    }

    pub fn into_executions(mut self) -> Executions {
        for group in self.groups.iter().filter(|group| group.is_bracketed) {
            self.executions[group.executions.start].opens_bracket = true;
            self.executions[group.executions.end - 1].closes_bracket = true;
        }
        self.executions
    }
}

/// Only a simultaneous-use command buffer may be in a batch twice, and simultaneous-use secondaries have no queries.
fn may_repeat(execution: &Execution) -> bool {
    execution.recording.is_simultaneous && execution.recording.tree.has_queries
}
