//! Pipelines whose first call took far longer than their others.

use super::Facts;
use crate::report::{Finding, FindingKind, PipelineReport};
use crate::sentence::{Sentence, sentence};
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
        let later_ns = pipeline.cost.total_ns.unwrap_or(0).saturating_sub(first_ns);
        // A range of frames may hold no other call.
        let later = later_ns.checked_div(later_calls).map(|each_ns| {
            format!(
                ", and {} on average in {}",
                duration(each_ns),
                counted(later_calls, "later one", "later ones")
            )
        });
        sentence!(
            "\"{}\" took {} in its first call, in {}{}.",
            pipeline.link(),
            duration(first_ns),
            Sentence::frame(pipeline.first_frame),
            later.unwrap_or_default()
        )
    };
    let advice = "Some drivers compile a pipeline, or map its memory, only when it first runs. The usual frame leaves those calls out.";
    let shown = slow.iter().take(MOST_AS_EVIDENCE);
    Some(Finding {
        kind: FindingKind::FirstCalls,
        summary: format!(
            "First calls: {} took {}, which is {} of the GPU's time.",
            counted(slow.len() as u64, "slow first call", "slow first calls"),
            duration(total_ns),
            percent(share)
        )
        .into(),
        evidence: shown.clone().map(describe).chain([advice.into()]).collect(),
        share,
        frames: Vec::from_iter(std::collections::BTreeSet::from_iter(
            shown.map(|(_, it)| it.first_frame),
        )),
    })
}
