//! Finds the phases that all runs have in common. A faster driver draws more frames of a light
//! scene, so the median of all frames would compare one scene with another.

use super::Side;
use super::matching::Matches;
use crate::report::{Percentiles, Phase, Report};
use crate::rhythm::most_common;
use crate::units::fraction;
use std::collections::BTreeMap;

/// The common phases have to hold this much of each run's time.
const LEAST_COVERAGE: f64 = 0.5;

/// The longest phase of each run in which one pipeline, or one of its [`rivals`], is the costliest.
pub struct LikePhases<'a> {
    pub title: &'a str,
    /// This has one for each run of each side.
    runs: [Vec<&'a Phase>; 2],
    /// This is its part of the frames, and is the same for both sides.
    pub weight: f64,
}

pub type Figure = fn(&Phase) -> Option<Percentiles>;

impl LikePhases<'_> {
    pub fn times(&self, figure: Figure) -> [Vec<Option<u64>>; 2] {
        self.runs.each_ref().map(|side| {
            side.iter()
                .map(|phase| Some(figure(phase)?.median_ns))
                .collect()
        })
    }
}

fn time_of(phase: &Phase) -> u64 {
    phase.count.saturating_mul(phase.interval.median_ns)
}

pub fn has_several(sides: [&Side; 2]) -> bool {
    sides
        .iter()
        .flat_map(|side| &side.runs)
        .any(|run| run.phases.len() > 1)
}

/// Returns the matched pair that each phase's costliest pipeline belongs to, if it has one.
fn costliest_pairs(run: &Report, side: usize, pipelines: &Matches<'_>) -> Vec<Option<usize>> {
    let pair_of = |phase: &Phase| {
        let title = phase.pipeline.as_ref()?;
        let id = &run.pipelines.iter().find(|it| &it.title == title)?.id;
        let mut pairs = pipelines.pairs.iter();
        pairs.position(|(pair, _)| pair[side].pipeline().is_some_and(|it| &it.id == id))
    };
    run.phases.iter().map(pair_of).collect()
}

/// Noise, or the very change that is looked for, can make another pipeline the costliest of a
/// scene. Among the runs with the usual number of phases, such rivals lead at the same position and
/// at no other. This maps each to the one that leads most often, which then stands for the scene.
fn rivals(costliest: &[Vec<Vec<Option<usize>>>; 2]) -> BTreeMap<usize, usize> {
    let runs = || costliest.iter().flatten();
    let usual = most_common(runs().map(Vec::len)).unwrap_or(0);
    let leaders_at = |position: usize| {
        let usual_runs = runs().filter(|run| run.len() == usual);
        Vec::from_iter(usual_runs.filter_map(|run| run[position]))
    };
    let leaders = Vec::from_iter((0..usual).map(leaders_at));
    let leads_once = |pair: &usize| leaders.iter().filter(|it| it.contains(pair)).count() == 1;
    let mut rivals = BTreeMap::new();
    for pairs in leaders.iter().filter(|pairs| pairs.iter().all(leads_once)) {
        if let Some(&chief) = most_common(pairs) {
            rivals.extend(pairs.iter().map(|&pair| (pair, chief)));
        }
    }
    rivals
}

/// It is empty if the runs have too little in common.
pub fn common<'a>(sides: [&'a Side; 2], pipelines: &Matches<'a>) -> Vec<LikePhases<'a>> {
    let costliest = [0, 1].map(|side| {
        let runs = sides[side].runs.iter();
        Vec::from_iter(runs.map(|run| costliest_pairs(run, side, pipelines)))
    });
    let rivals = rivals(&costliest);
    let by_pair = |(run, pairs): (&'a Report, &Vec<Option<usize>>)| {
        let mut longest = BTreeMap::<usize, &Phase>::new();
        for (phase, pair) in run.phases.iter().zip(pairs) {
            let Some(pair) = pair else { continue };
            let held = longest
                .entry(*rivals.get(pair).unwrap_or(pair))
                .or_insert(phase);
            if held.count < phase.count {
                *held = phase;
            }
        }
        longest
    };
    let found = [0, 1]
        .map(|side| Vec::from_iter(sides[side].runs.iter().zip(&costliest[side]).map(by_pair)));
    let of_pair = |pair: usize| {
        let [old, new] = found.each_ref().map(|side| {
            side.iter()
                .map(|run| run.get(&pair).copied())
                .collect::<Option<Vec<_>>>()
        });
        let runs = [old?, new?];
        let weight = runs.iter().flatten().map(|phase| phase.count as f64).sum();
        Some(LikePhases {
            title: pipelines.pairs[pair].0[0].best_title().1,
            runs,
            weight,
        })
    };
    let mut common = Vec::from_iter((0..pipelines.pairs.len()).filter_map(of_pair));
    let is_covered = |side: usize, (at, run): (usize, &Report)| {
        let held_ns = common
            .iter()
            .map(|it| time_of(it.runs[side][at]))
            .fold(0, u64::saturating_add);
        fraction(
            held_ns,
            run.phases.iter().map(time_of).fold(0, u64::saturating_add),
        ) >= LEAST_COVERAGE
    };
    if !(0..2).all(|side| {
        sides[side]
            .runs
            .iter()
            .enumerate()
            .all(|run| is_covered(side, run))
    }) {
        return Vec::new();
    }
    let all: f64 = common.iter().map(|it| it.weight).sum();
    common.iter_mut().for_each(|it| it.weight /= all);
    common.sort_by_key(|it| it.runs[0][0].first);
    common
}

/// Each run's figure is the weighted mean of its phases' medians.
pub fn mixed(phases: &[LikePhases<'_>], figure: Figure) -> [Vec<Option<u64>>; 2] {
    let of_run = |side: usize, run: usize| {
        let parts = phases
            .iter()
            .map(|it| Some(it.weight * figure(it.runs[side][run])?.median_ns as f64));
        parts.sum::<Option<f64>>().map(|ns| ns.round() as u64)
    };
    [0, 1].map(|side| {
        (0..phases[0].runs[side].len())
            .map(|run| of_run(side, run))
            .collect()
    })
}
