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
    /// It reuses queries of the groups before it, so those are copied and reset here. This is true
    /// of the first group.
    pub starts_segment: bool,
    pub is_bracketed: bool,
}

/// A batch, divided into groups. A segment is a series of groups in which no query is written
/// twice.
pub struct Plan {
    pub executions: Executions,
    pub groups: SmallVec<[Group; 8]>,
    /// How many command buffers the batch has.
    pub length: usize,
}

impl Plan {
    /// A recording is `None` only after a fault. It has no queries then, but may end in a suspended
    /// pass.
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
            match recording
                .as_ref()
                .map_or(Exit::Suspended, |recording| recording.exit)
            {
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
        if plan
            .executions
            .iter()
            .filter(|execution| may_repeat(execution))
            .count()
            > 1
        {
            plan.find_repeats();
        }
        plan
    }

    fn find_repeats(&mut self) {
        let mut latest_group_of = HashMap::new();
        let mut segment = 0;
        let mut segment_start = 0;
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
                segment += 1;
                segment_start = index;
            }
            for execution in executions {
                execution.segment = segment;
                execution.unmeasured = repeats_itself.then_some(Reason::RepeatedWithoutReset);
            }
        }
    }

    pub fn has_queries(&self) -> bool {
        self.executions
            .iter()
            .any(|execution| execution.recording.tree.has_queries)
    }

    pub fn brackets(&self) -> usize {
        self.groups
            .iter()
            .filter(|group| group.is_bracketed)
            .count()
    }

    pub fn drop_brackets(&mut self) {
        for group in &mut self.groups {
            group.is_bracketed = false;
        }
    }

    /// Leaves only the resets.
    pub fn stop_measuring(&mut self, reason: Reason) {
        self.drop_brackets();
        for execution in self
            .executions
            .iter_mut()
            .filter(|execution| execution.recording.tree.has_queries)
        {
            execution.unmeasured.get_or_insert(reason);
        }
    }

    /// For a batch that should be left alone: keeps only the cuts that resets need, or with
    /// `at_any_cost` not even those.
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
        let next = self.groups[first_group + 1..]
            .iter()
            .find(|group| group.starts_segment);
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

/// Only a simultaneous-use command buffer may be in a batch twice, and simultaneous-use secondaries
/// have no queries.
fn may_repeat(execution: &Execution) -> bool {
    execution.recording.is_simultaneous && execution.recording.tree.has_queries
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Beginning, Reuse, testing};

    /// Each letter is a command buffer, and the same letter is the same one again. `?` has no
    /// recording.
    fn plan(batch: &str) -> Plan {
        let family = testing::family(|_| {});
        let mut recordings = HashMap::new();
        Plan::new(batch.chars().map(|letter| {
            let (script, refusal): (&[&str], _) = match letter {
                'a' | 'b' => (&["dispatch"], None),
                's' => (&["begin_suspending", "draw", "end"], None),
                'r' => (&["resume", "draw", "end"], None),
                'e' => (&[], None),
                'u' => (&["dispatch"], Some(Reason::RecordedBeforeStart)),
                // It leaves a pass suspended, so nothing may come between it and its next
                // execution.
                'c' => (&["dispatch", "begin_suspending", "end"], None),
                _ => return None,
            };
            let reuse = if letter == 'r' {
                Reuse::OneTime
            } else {
                Reuse::Simultaneous
            };
            let record = || {
                testing::record(
                    &family,
                    Beginning {
                        refusal,
                        reuse,
                        ..Beginning::default()
                    },
                    script.iter().copied(),
                )
            };
            Some(recordings.entry(letter).or_insert_with(record).clone())
        }))
    }

    /// A space lies between groups, a bar between segments, and brackets around a bracketed group.
    fn describe(plan: &Plan, batch: &str) -> String {
        let ends = plan
            .groups
            .iter()
            .skip(1)
            .map(|group| group.position)
            .chain([plan.length]);
        let groups = plan.groups.iter().zip(ends).map(|(group, end)| {
            let bar = if group.starts_segment { "|" } else { "" };
            let letters = &batch[group.position..end];
            if group.is_bracketed {
                format!("{bar}[{letters}]")
            } else {
                format!("{bar}{letters}")
            }
        });
        Vec::from_iter(groups).join(" ")
    }

    #[test]
    fn a_batch_is_cut_between_repeats_and_never_in_a_suspended_pass() {
        let cases: [(&str, &str, &[u32]); 8] = [
            ("", "", &[]),
            ("ab", "|a b", &[0, 0]),
            ("aab", "|a |a b", &[0, 1, 1]),
            ("abab", "|a b |a b", &[0, 0, 1, 1]),
            ("asera", "|a ser |a", &[0, 0, 0, 0, 1]),
            ("uau", "|[u] a [u]", &[0, 0, 0]),
            ("a?b", "|a ?b", &[0, 0]),
            ("eae", "|e a e", &[0, 0, 0]),
        ];
        for (batch, groups, segments) in cases {
            let plan = plan(batch);
            assert_eq!(describe(&plan, batch), groups);
            assert_eq!(
                Vec::from_iter(plan.executions.iter().map(|execution| execution.segment)),
                segments,
                "{batch}"
            );
            assert!(
                plan.executions
                    .iter()
                    .all(|execution| execution.unmeasured.is_none()),
                "{batch}"
            );
        }
    }

    fn unmeasured(plan: &Plan) -> Vec<Option<Reason>> {
        plan.executions
            .iter()
            .map(|execution| execution.unmeasured)
            .collect()
    }

    #[test]
    fn a_repeat_with_no_place_for_a_reset_leaves_only_its_group_unmeasured() {
        let repeated = Some(Reason::RepeatedWithoutReset);
        assert_eq!(unmeasured(&plan("acc")), [None, repeated, repeated]);
    }

    #[test]
    fn a_batch_that_must_stay_whole_keeps_its_resets_or_loses_its_results() {
        let mut lenient = plan("abua");
        let mut strict = plan("abua");
        lenient.join_groups(false);
        strict.join_groups(true);
        assert_eq!(
            [describe(&lenient, "abua"), describe(&strict, "abua")],
            ["|[abu] |a", "|abua"]
        );
        let repeated = Some(Reason::RepeatedWithoutReset);
        assert_eq!(
            [unmeasured(&lenient), unmeasured(&strict)],
            [[None; 4], [repeated, repeated, None, repeated]]
        );
    }
}
