//! Pipelines whose first call took far longer than their others.

use super::Facts;
use crate::report::{Finding, FindingKind, PipelineReport};
use crate::sentence::sentence;
use crate::units::{counted, duration, fraction, percent};
use std::cmp::Reverse;

const MOST_AS_EVIDENCE: usize = 3;
/// With less of the GPU's time they matter only where they make a hitch, which then names them.
const SHARE_FROM: f64 = 0.02;
const WORTH_NAMING: f64 = 0.01;

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    let slow = facts
        .pipelines
        .iter()
        .filter_map(|it| Some((it.cost.slow_first_call_ns?, it)));
    let mut slow = Vec::from_iter(slow);
    slow.sort_by_key(|&(ns, _)| Reverse(ns));
    let total_ns = slow.iter().map(|&(ns, _)| ns).reduce(u64::saturating_add)?;
    let share = Some(fraction(total_ns, facts.gpu_ns).min(1.0)).filter(|&it| it >= SHARE_FROM)?;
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
            facts.terms.frame(pipeline.first_frame),
            later.unwrap_or_default()
        )
    };
    let advice = "Some drivers compile a pipeline, or map its memory, only when it first runs. The tables keep those calls apart.";
    let is_worth_naming = |(ns, _): &&(u64, _)| fraction(*ns, facts.gpu_ns) >= WORTH_NAMING;
    let named = slow.iter().take_while(is_worth_naming).count();
    let shown = slow.iter().take(named.clamp(1, MOST_AS_EVIDENCE));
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
        at_stake_ns: total_ns,
        frames: Vec::from_iter(std::collections::BTreeSet::from_iter(
            shown.map(|(_, it)| it.first_frame),
        )),
    })
}
