//! Creating pipelines, where that makes the user wait for the program to load or makes it stutter.

use super::{Facts, Hitches};
use crate::report::{Finding, FindingKind, Hitch, HitchCause};
use crate::sentence::{Sentence, sentence};
use crate::tallies::intervals::Times;
use crate::units::{count, counted, duration, fraction};
use tickline_capture::model::{CpuActivity, Interval};

const LEAST_LOADING_NS: u64 = 1_000_000_000;
const LEAST_SHARE_OF_LOADING: f64 = 0.25;
/// A single one is a hitch like any other.
const FEWEST_HITCHES: usize = 2;
const LEAST_SHARE_NEVER_USED: f64 = 0.25;
const MOST_FRAMES: usize = 3;

/// One way in which the user pays.
struct Loss {
    claim: Sentence,
    ns: u64,
    share: f64,
}

pub fn finding(facts: &Facts<'_>, hitches: &Hitches) -> Option<Finding> {
    let compiles = facts.compiles;
    let play_from = compiles.play_from?;
    let is_stutter = |it: &&Hitch| it.cause == HitchCause::Compile && it.frame >= play_from;
    let stutters = Vec::from_iter(hitches.explained().iter().filter(is_stutter));
    let mut losses = Vec::from_iter(
        [loading(facts), stutter(facts, &stutters)]
            .into_iter()
            .flatten(),
    );
    losses.sort_by_key(|it| it.ns);
    let at_stake_ns = losses.iter().map(|it| it.ns).fold(0, u64::saturating_add);
    let worst = losses.pop()?;
    let is_notable = |&unused: &u64| fraction(unused, compiles.created) >= LEAST_SHARE_NEVER_USED;
    let unused = compiles.never_used.filter(is_notable).map(|unused| {
        Sentence::from(format!(
            "Of the {} pipelines that were created, {} never ran in the capture.",
            count(compiles.created),
            count(unused)
        ))
    });
    let other = losses
        .pop()
        .map(|it| sentence!("{}.", it.claim).capitalised());
    Some(Finding {
        kind: FindingKind::Compiles,
        summary: sentence!("Compiles: {}.", worst.claim),
        evidence: other.into_iter().chain(unused).collect(),
        share: worst.share,
        at_stake_ns,
        frames: stutters
            .iter()
            .take(MOST_FRAMES)
            .map(|it| it.frame)
            .collect(),
    })
}

fn loading(facts: &Facts<'_>) -> Option<Loss> {
    let play = facts.play?;
    let process = &facts.context.process;
    // A capture that starts later has no loading.
    facts.frames.ends.first().filter(|it| it.index == 0)?;
    let loading = Interval {
        start_ns: process.started_ns.min(play.start_ns),
        end_ns: play.start_ns,
    };
    let creating = facts.calls.union(|it| it == CpuActivity::CreatePipelines);
    let ns = Times(&creating).covered_ns(loading);
    // A compile beside the GPU's work costs no time, and a software driver's may only wait for that.
    let busy = facts.frames.busy();
    let lost_ns: u64 = Times(&busy)
        .gaps(loading)
        .map(|idle| Times(&creating).covered_ns(idle))
        .sum();
    let share = fraction(lost_ns, loading.duration_ns());
    (lost_ns >= LEAST_LOADING_NS && share >= LEAST_SHARE_OF_LOADING).then(|| Loss {
        claim: sentence!(
            "pipelines were being created for {} of the {} before {}, the first ordinary one",
            duration(ns),
            duration(loading.duration_ns()),
            facts.terms.frame(play.frame)
        ),
        ns: lost_ns,
        share,
    })
}

fn stutter(facts: &Facts<'_>, hitches: &[&Hitch]) -> Option<Loss> {
    let excess = hitches
        .iter()
        .map(|it| it.interval_ns.saturating_sub(it.typical_ns));
    let ns = excess.fold(0, u64::saturating_add);
    let intervals = facts.rows.steady().map(|(_, time)| time.duration_ns());
    let made = counted(facts.compiles.during_play, "pipeline was", "pipelines were");
    (hitches.len() >= FEWEST_HITCHES).then(|| Loss {
        claim: format!(
            "{made} created during play, and {} {} waited for them and lost {}",
            count(hitches.len() as u64),
            facts.terms.many(),
            duration(ns)
        )
        .into(),
        ns,
        share: fraction(ns, intervals.fold(0, u64::saturating_add)).min(1.0),
    })
}
