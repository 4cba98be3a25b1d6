//! Pipelines whose first call took far longer than their others.

use super::Facts;
use crate::report::{Finding, FindingKind, PipelineReport};
use crate::units::{counted, duration, fraction, percent};
use std::cmp::Reverse;

const MOST_AS_EVIDENCE: usize = 5;

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    let slow = facts
        .pipelines
        .iter()
        .filter_map(|it| Some((it.cost.slow_first_call_ns?, it)));
    let mut slow = Vec::from_iter(slow);
    slow.sort_by_key(|&(ns, _)| Reverse(ns));
    let total_ns = slow.iter().map(|&(ns, _)| ns).reduce(u64::saturating_add)?;
    let share = fraction(total_ns, facts.gpu_ns).min(1.0);
    let describe = |&(first_ns, pipeline): &(u64, &PipelineReport)| {
        let later_calls = pipeline.cost.timed_calls - 1;
        let later_ns = pipeline.cost.total_ns.unwrap_or(0).saturating_sub(first_ns) / later_calls;
        format!(
            "\"{}\" took {} in its first call, in frame {}, and {} on average in {}.",
            pipeline.short_title(),
            duration(first_ns),
            pipeline.first_frame,
            duration(later_ns),
            counted(later_calls, "later one", "later ones")
        )
    };
    let advice = "Some drivers compile a pipeline, or map its memory, only when it first runs. The pipelines' table ranks them without those calls.";
    let shown = slow.iter().take(MOST_AS_EVIDENCE);
    Some(Finding {
        kind: FindingKind::FirstCalls,
        summary: format!(
            "First calls: {} took {}, which is {} of the GPU's time.",
            counted(slow.len() as u64, "slow first call", "slow first calls"),
            duration(total_ns),
            percent(share)
        ),
        evidence: shown.clone().map(describe).chain([advice.into()]).collect(),
        share,
        frames: Vec::from_iter(std::collections::BTreeSet::from_iter(
            shown.map(|(_, it)| it.first_frame),
        )),
    })
}
