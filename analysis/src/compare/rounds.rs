//! What follows from variants running in rounds: their runs come in pairs, and the comparison may
//! be tested several times as they come. A round is one run of each variant.

use super::Side;
use crate::units::first_few;
use serde::{Deserialize, Serialize};
use tickline_capture::statistics::middle_values;

/// All interim analyses share this part of the risk. So little costs the final one hardly any
/// power, and a clear change still ends the runs early.
const RISK_IN_INTERIM_ANALYSES: f64 = 0.1;
const FEWEST_TO_TELL_OUTLIERS: usize = 6;
/// A round is disturbed if its ratio lies this many deviations from the others', and this far too.
const OUTLIER_DEVIATIONS: f64 = 5.0;
const LEAST_OUTLIER: f64 = 0.05;
/// This converts a median absolute deviation into a normal distribution's deviation.
const DEVIATIONS_PER_MAD: f64 = 1.4826;

/// How many rounds are made at least, and at most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub runs: u32,
    pub max_runs: u32,
    /// The runs beyond the least number are made only if a gate needs them.
    #[serde(default)]
    pub is_for_gate: bool,
}

/// How one variant's runs were made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rounds {
    /// This tells one `bench` from another.
    pub bench: String,
    pub plan: Plan,
    /// This is how far into each round the variant ran, from 0 to 1.
    pub offset: f64,
    /// This is how many rounds there have been.
    pub made: u32,
    /// This is the round of each of the side's runs.
    #[serde(skip)]
    pub numbers: Vec<u32>,
}

/// The two sides' runs at each index are of one round.
pub struct Pairing {
    pub numbers: Vec<u32>,
    /// The new side ran this part of a round after the old.
    pub lag: f64,
}

impl Plan {
    /// Returns the numbers of rounds after which the runs may end. Each is half more than the last.
    pub fn analysis_points(self) -> impl Iterator<Item = u32> + Clone {
        let next = move |&runs: &u32| {
            (runs < self.max_runs).then(|| runs.saturating_add(runs.div_ceil(2)).min(self.max_runs))
        };
        std::iter::successors(Some(self.runs), next)
    }

    /// The shares of all analyses add up to 1, so the risk holds whenever the runs end.
    pub fn share_of_risk(self, made: u32) -> f64 {
        // Most gates are answered by their first analysis, so that has half of the risk.
        if self.is_for_gate {
            let later = self.analysis_points().skip(1).count();
            return if made <= self.runs {
                0.5
            } else {
                0.5 / later.max(1) as f64
            };
        }
        let early = self.analysis_points().filter(|&runs| runs < self.max_runs);
        let weight = |runs: u32| f64::from(runs).powi(2);
        match early.map(weight).reduce(|sum, one| sum + one) {
            None => 1.0,
            Some(_) if made >= self.max_runs => 1.0 - RISK_IN_INTERIM_ANALYSES,
            Some(all) => RISK_IN_INTERIM_ANALYSES * (weight(made.max(1)) / all).min(1.0),
        }
    }
}

pub fn share_of_risk(old: &Side, new: &Side) -> f64 {
    let rounds = old.rounds.iter().chain(&new.rounds);
    rounds
        .map(|it| it.plan.share_of_risk(it.made))
        .fold(1.0, f64::min)
}

/// Keeps the undisturbed rounds in which both sides ran, and gives a warning for what it leaves out.
/// It returns `None` for runs that did not take turns.
pub fn pair(old: &Side, new: &Side) -> Option<([Side; 2], Pairing, Vec<String>)> {
    let (of_old, of_new) = old
        .rounds
        .as_ref()
        .zip(new.rounds.as_ref())
        .filter(|(one, other)| one.bench == other.bench)?;
    let with_partner = |(at, &number): (usize, &u32)| {
        Some((
            number,
            [
                &old.runs[at],
                &new.runs[of_new.numbers.iter().position(|&it| it == number)?],
            ],
        ))
    };
    let mut pairs = Vec::from_iter(of_old.numbers.iter().enumerate().filter_map(with_partner));
    if pairs.len() < 2 {
        return None;
    }
    let mut warnings = Vec::new();
    if pairs.len() < old.runs.len().max(new.runs.len()) {
        warnings.push(
            "Runs are compared round by round, so one whose partner is missing is left out.".into(),
        );
    }
    let log_ratios = pairs.iter().map(|(_, runs)| {
        let [old, new] = runs.map(|run| run.frames.gpu_time);
        Some((new?.median_ns.max(1) as f64 / old?.median_ns.max(1) as f64).ln())
    });
    let disturbed = log_ratios
        .collect::<Option<Vec<_>>>()
        .map_or(Vec::new(), |ratios| outliers(&ratios));
    let numbers = Vec::from_iter(disturbed.iter().map(|&at| pairs[at].0));
    pairs.retain(|(number, _)| !numbers.contains(number));
    if !numbers.is_empty() {
        let which = first_few(numbers.iter().map(|number| format!("round {number}")));
        warnings.push(format!(
            "Left out as disturbed, with a ratio far from that of all other rounds: {which}."
        ));
    }
    let side = |which: usize| Side {
        name: [old, new][which].name.clone(),
        runs: pairs.iter().map(|(_, runs)| runs[which].clone()).collect(),
        rounds: None,
        first_capture: None,
    };
    let pairing = Pairing {
        numbers: pairs.iter().map(|it| it.0).collect(),
        lag: of_new.offset - of_old.offset,
    };
    Some(([0, 1].map(side), pairing, warnings))
}

/// The rule is the same in both directions, and takes no notice of how far the rest are from 0.
fn outliers(values: &[f64]) -> Vec<usize> {
    let median = |values: Vec<f64>| {
        middle_values(values).map_or(0.0, |[lower, upper]| lower.midpoint(upper))
    };
    let middle = median(values.into());
    let distances = Vec::from_iter(values.iter().map(|it| (it - middle).abs()));
    let limit =
        LEAST_OUTLIER.max(OUTLIER_DEVIATIONS * DEVIATIONS_PER_MAD * median(distances.clone()));
    let found = Vec::from_iter((0..values.len()).filter(|&at| distances[at] > limit));
    if values.len() >= FEWEST_TO_TELL_OUTLIERS && 3 * found.len() <= values.len() {
        found
    } else {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_analyses_share_the_whole_risk() {
        assert_eq!(
            Vec::from_iter(
                Plan {
                    runs: 5,
                    max_runs: 20,
                    is_for_gate: false,
                }
                .analysis_points()
            ),
            [5, 8, 12, 18, 20]
        );
        for (runs, max_runs, is_for_gate) in [
            (1, 1, false),
            (7, 7, false),
            (1, 2, false),
            (5, 20, false),
            (3, 500, false),
            (3, 12, true),
        ] {
            let plan = Plan {
                runs,
                max_runs,
                is_for_gate,
            };
            let all: f64 = plan
                .analysis_points()
                .map(|made| plan.share_of_risk(made))
                .sum();
            assert!((all - 1.0).abs() < 1e-9, "{plan:?} has {all}");
        }
    }
}
