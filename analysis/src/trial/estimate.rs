//! Makes a ratio and a verdict of one variant's rounds.
//!
//! All is on logarithms. The rounds of one run are not independent, so the interval comes from the means of
//! a few stretches of them. A busy machine gives outliers, so the extremes of each size are first pulled in.

use super::rounds::{Round, Size};
use crate::compare::Verdict;
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::collections::BTreeMap;

/// This is the chance of calling any variant changed when none is.
const RISK: f64 = 0.03;
const FIRST_LOOK: usize = 8;
/// The first looks share the risk evenly, and each later one gets half as much as the one before.
const EVEN_LOOKS: i32 = 7;
const FEWEST_ROUNDS: usize = 3;
/// The sizes that have that many must have this share of the pipeline's time.
const LEAST_KNOWN_SHARE: f64 = 0.9;
const MOST_STRETCHES: usize = 20;
/// This share of the rounds at each end counts as if it lay at that quantile.
const PULLED_IN: f64 = 0.2;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub ratio: f64,
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    /// There have been enough rounds for the run to end on it.
    pub is_at_a_look: bool,
}

impl Estimate {
    /// The run may end as soon as there is a verdict, so the rounds are tested only at fixed numbers of them, and
    /// each such look spends a part of the risk. The end of the run is one more.
    pub fn of(rounds: Vec<Round>, variants: usize, margin: f64) -> Option<Self> {
        let risk_of = |look: i32| {
            RISK / variants as f64 / f64::from(EVEN_LOOKS + 2)
                * 0.5f64.powi((look + 1 - EVEN_LOOKS).max(0))
        };
        let looks = std::iter::successors(Some(FIRST_LOOK), |it| Some(it + it / 2))
            .take_while(|&it| it <= rounds.len());
        let mut at_looks = (0..)
            .zip(looks)
            .filter_map(|(look, count)| Self::tested(&rounds, count, risk_of(look), margin));
        let decisive = at_looks.find(|it| it.is_at_a_look && it.verdict != Verdict::Inconclusive);
        let of_all = Self::tested(&rounds, rounds.len(), risk_of(0), margin)?;
        Some(match (decisive, of_all.verdict) {
            (Some(decisive), Verdict::Inconclusive) => decisive,
            (Some(_), _) | (None, Verdict::Inconclusive) => of_all,
            (None, _) => Self {
                is_at_a_look: false,
                ..of_all
            },
        })
    }

    /// It tests the first `count` rounds. Each size has the weight that it has in all of them.
    fn tested(all: &[Round], count: usize, risk: f64, margin: f64) -> Option<Self> {
        let rounds = &all[..count];
        let sizes = sizes(rounds, all);
        let weight_of = |logs: &Logs| logs.weight * logs.count as f64;
        let seen: f64 = sizes.values().map(weight_of).sum();
        let ratio = sizes
            .values()
            .map(|it| weight_of(it) * it.mean.exp())
            .sum::<f64>()
            / seen;
        let known: f64 = sizes
            .values()
            .filter(|it| it.count >= FEWEST_ROUNDS)
            .map(weight_of)
            .sum();
        // A few rounds of one costly size are only a few, however many cheap ones come with them.
        let effective_rounds = (seen.powi(2)
            / sizes
                .values()
                .map(|it| it.weight * weight_of(it))
                .sum::<f64>())
        .round() as usize;
        let half_width = half_width(rounds, &sizes, effective_rounds, risk)
            .filter(|_| known >= LEAST_KNOWN_SHARE);
        let interval = half_width.map(|it| [ratio * (-it / seen).exp(), ratio * (it / seen).exp()]);
        // Two builds of one shader may differ a little by where their code lies.
        let verdict = match interval {
            Some([low, high]) if low >= 1.0 - margin && high <= 1.0 + margin => Verdict::Same,
            Some([low, _]) if low > 1.0 && ratio > 1.0 + margin => Verdict::Slower,
            Some([_, high]) if high < 1.0 && ratio < 1.0 - margin => Verdict::Faster,
            _ => Verdict::Inconclusive,
        };
        ratio.is_finite().then_some(Self {
            ratio,
            interval,
            verdict,
            is_at_a_look: effective_rounds >= FIRST_LOOK,
        })
    }
}

/// The logarithms of the ratios of one size.
struct Logs {
    limits: [f64; 2],
    mean: f64,
    /// Pulling the extremes in hides this much of the spread.
    spread_factor: f64,
    count: usize,
    /// This is the share of the pipeline's time that each of them stands for.
    weight: f64,
}

fn log_of(round: &Round) -> f64 {
    (round.ns[1] / round.ns[0]).ln()
}

fn sizes(rounds: &[Round], all: &[Round]) -> BTreeMap<Size, Logs> {
    let mut by_size = BTreeMap::<Size, Vec<f64>>::new();
    rounds
        .iter()
        .for_each(|it| by_size.entry(it.size).or_default().push(log_of(it)));
    let weight_of = |size: Option<Size>| {
        all.iter()
            .filter(|it| size.is_none_or(|size| it.size == size))
            .map(|it| it.weight)
            .sum::<f64>()
    };
    let summarise = |size, mut logs: Vec<f64>| {
        logs.sort_by(f64::total_cmp);
        let outer = (logs.len() as f64 * PULLED_IN) as usize;
        let inner = &logs[outer..logs.len() - outer];
        Logs {
            limits: [inner[0], inner[inner.len() - 1]],
            mean: inner.iter().sum::<f64>() / inner.len() as f64,
            spread_factor: logs.len() as f64 / inner.len() as f64,
            count: logs.len(),
            weight: weight_of(Some(size)) / weight_of(None) / logs.len() as f64,
        }
    };
    by_size
        .into_iter()
        .map(|(size, logs)| (size, summarise(size, logs)))
        .collect()
}

fn half_width(
    rounds: &[Round],
    sizes: &BTreeMap<Size, Logs>,
    effective_rounds: usize,
    risk: f64,
) -> Option<f64> {
    let deviation = |round: &Round| {
        let logs = &sizes[&round.size];
        logs.weight
            * (log_of(round).clamp(logs.limits[0], logs.limits[1]) - logs.mean)
            * logs.spread_factor
    };
    let stretches = Some(effective_rounds.min(MOST_STRETCHES)).filter(|&it| it >= FEWEST_ROUNDS)?;
    let stretch =
        |at: usize| &rounds[at * rounds.len() / stretches..(at + 1) * rounds.len() / stretches];
    let squares: f64 = (0..stretches)
        .map(|at| stretch(at).iter().map(deviation).sum::<f64>().powi(2))
        .sum();
    let freedom = (stretches - 2 * (stretches as f64 * PULLED_IN) as usize - 1) as f64;
    let quantile = StudentsT::new(0.0, 1.0, freedom)
        .ok()?
        .inverse_cdf(1.0 - risk / 2.0);
    Some(quantile * (squares * stretches as f64 / (stretches - 1) as f64).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The noise has a slow part, which lasts for some rounds, and rare large outliers.
    fn verdict_of_a_run(seed: u64, ratio: f64) -> Verdict {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut slow = 0.0;
        let mut round = |frame| {
            slow = 0.5 * slow + 0.04 * (random.f64() - 0.5);
            let outlier = if random.f64() < 0.05 {
                [0.3, 3.0][random.usize(..2)]
            } else {
                1.0
            };
            let noise = (slow + 0.2 * (random.f64() - random.f64())).exp() * outlier;
            Round {
                frame,
                size: [1; 3],
                ns: [1e6, 1e6 * ratio * noise],
                weight: 1.0,
                frame_ns: [0.0; 2],
            }
        };
        Estimate::of((0..135).map(&mut round).collect(), 1, 0.03)
            .unwrap()
            .verdict
    }

    /// Each frame has seven small calls and then a large one, which alone has that ratio.
    fn verdict_with_two_sizes(seed: u64, ratio: f64, frames: u64) -> Verdict {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut round = |call: u64| {
            let (size, weight, ratio) = if call % 8 == 7 {
                ([2; 3], 226.0, ratio)
            } else {
                ([1; 3], 1.0, 1.0)
            };
            let noise = 1.0 + 0.1 * (random.f64() - random.f64());
            Round {
                frame: call / 8,
                size,
                ns: [1e6, 1e6 * ratio * noise],
                weight,
                frame_ns: [0.0; 2],
            }
        };
        Estimate::of((0..8 * frames).map(&mut round).collect(), 1, 0.03)
            .unwrap()
            .verdict
    }

    #[test]
    fn the_costly_size_decides_once_it_has_rounds_of_its_own() {
        for seed in 0..50 {
            assert_eq!(verdict_with_two_sizes(seed, 1.0, 2), Verdict::Inconclusive);
            assert!(!verdict_with_two_sizes(seed, 1.0, 12).is_change());
            assert_eq!(verdict_with_two_sizes(seed, 0.5, 12), Verdict::Faster);
        }
    }

    #[test]
    fn a_tenth_is_found_and_no_change_is_seldom_called_one() {
        let count = |ratio, wanted: &[Verdict]| {
            (0..400)
                .filter(|&seed| wanted.contains(&verdict_of_a_run(seed, ratio)))
                .count()
        };
        assert!(count(0.9, &[Verdict::Faster]) >= 390);
        assert!(count(1.0, &[Verdict::Faster, Verdict::Slower]) <= 12);
    }
}
