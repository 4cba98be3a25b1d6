//! Tests many subjects for a change of time, with a figure for each run.
//!
//! All is on logarithms, so that a difference is a ratio. A row's old and new time, its ratio, its
//! interval and its effect all come from the same two means.

use super::noise::{Logs, Variance, mean, noise};
use super::rounds::Pairing;
use super::{Both, Change, Verdict};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// This part of the risk is shared evenly. The rest goes by the square of the share of the time, so
/// that the subjects which matter are decided first.
const EVEN_RISK: f64 = 0.1;
/// A subject gets no more for having a larger share than this.
const LARGEST_SHARE: f64 = 0.1;
/// Nobody would make more runs than this, and the estimate of such a number is mostly noise.
const MOST_RUNS_ADVISED: u64 = 200;

pub struct Measured {
    /// For the old side and the new, a time from each run that has one.
    pub times: [Vec<Option<u64>>; 2],
    /// This is the share of the frames in which it runs.
    pub frequency: f64,
}

#[derive(Clone, Copy)]
pub struct Test<'a> {
    /// This is the chance of calling any subject slower or faster when none is.
    pub risk: f64,
    /// The share of that risk which this interim analysis may spend.
    pub share_of_risk: f64,
    pub margin: f64,
    pub pairing: Option<&'a Pairing>,
}

/// One subject's two means, and what the error of their difference takes.
struct Estimate {
    means: [Option<f64>; 2],
    /// This is the variance of the difference, for each unit of that of one of the `samples`.
    variance_factor: f64,
    drift: Option<Drift>,
    samples: Logs,
}

/// One side always runs later in its round, so the machine's trend over that lag is taken out.
struct Drift {
    /// This is the variance of that correction, for each unit of that of a round's level.
    variance_factor: f64,
    level_variance: f64,
}

impl Estimate {
    fn of(times: &[Vec<Option<u64>>; 2], pairing: Option<&Pairing>) -> Self {
        let logs: Logs = times.each_ref().map(|side| {
            side.iter()
                .map(|ns| ns.map(|ns| (ns.max(1) as f64).ln()))
                .collect()
        });
        let unpaired = Self {
            means: logs.each_ref().map(|side| mean(side)),
            variance_factor: logs
                .iter()
                .map(|side| 1.0 / side.iter().flatten().count() as f64)
                .sum(),
            drift: None,
            samples: logs.clone(),
        };
        let Some(pairing) = pairing else {
            return unpaired;
        };
        let pairs = Vec::from_iter(logs[0].iter().zip(&logs[1]).map(|(old, new)| old.zip(*new)));
        let samples = [
            pairs
                .iter()
                .map(|pair| pair.map(|(old, new)| new - old))
                .collect(),
            Vec::new(),
        ];
        let levels = pairs
            .iter()
            .zip(&pairing.numbers)
            .filter_map(|(pair, &round)| {
                pair.map(|(old, new)| (f64::from(round), old.midpoint(new)))
            });
        let levels = Vec::from_iter(levels);
        let (Some(difference), count @ 2..) = (mean(&samples[0]), levels.len()) else {
            return Self {
                samples,
                ..unpaired
            };
        };

        let centre =
            |part: fn(&(f64, f64)) -> f64| levels.iter().map(part).sum::<f64>() / count as f64;
        let middle_round = centre(|it| it.0);
        let level = centre(|it| it.1);
        let centred = levels
            .iter()
            .map(|(round, own)| (round - middle_round, own - level));
        let spread: f64 = centred.clone().map(|(round, _)| round * round).sum();
        let slope = centred.clone().map(|(round, own)| round * own).sum::<f64>() / spread;
        let squares: f64 = centred
            .map(|(round, own)| (own - slope * round).powi(2))
            .sum();
        let half = (difference - pairing.lag * slope) / 2.0;
        Self {
            means: [Some(level - half), Some(level + half)],
            variance_factor: 1.0 / count as f64,
            drift: Some(Drift {
                variance_factor: pairing.lag.powi(2) / spread,
                level_variance: squares / (count.max(3) - 2) as f64,
            }),
            samples,
        }
    }

    fn difference(&self) -> Option<f64> {
        Some(self.means[1]? - self.means[0]?)
    }

    /// Returns the half-width of its confidence interval.
    fn half_width(&self, noise: Option<Variance>, risk: f64) -> Option<f64> {
        let Variance { value, freedom } = self.difference().and(noise)?;
        // A round's level is the mean of two runs, and so has at least a quarter of that variance.
        let of_drift = self.drift.as_ref().map_or(0.0, |it| {
            it.variance_factor * it.level_variance.max(value / 4.0)
        });
        let quantile = StudentsT::new(0.0, 1.0, freedom)
            .ok()?
            .inverse_cdf(1.0 - risk / 2.0);
        Some(quantile * (value * self.variance_factor + of_drift).sqrt())
    }
}

/// Each subject's part of the risk goes by both sides' times together, which tell nothing of a
/// change.
fn parts_of_risk(subjects: &[Measured], estimates: &[Estimate]) -> Vec<f64> {
    let time = |(subject, estimate): (&Measured, &Estimate)| {
        Some(estimate.means[0]?.midpoint(estimate.means[1]?).exp() * subject.frequency)
    };
    let times = Vec::from_iter(subjects.iter().zip(estimates).map(time));
    let tested = times.iter().flatten().count() as f64;
    let whole = times.iter().flatten().sum::<f64>();
    let weights = times.iter().map(|ns| {
        (ns.unwrap_or(0.0) / whole)
            .clamp(1e-9, LARGEST_SHARE)
            .powi(2)
    });
    let all: f64 = weights.clone().sum();
    weights
        .map(|weight| EVEN_RISK / tested + (1.0 - EVEN_RISK) * weight / all)
        .collect()
}

pub fn judge(subjects: &[Measured], test: Test<'_>) -> Vec<Change> {
    let estimates = Vec::from_iter(
        subjects
            .iter()
            .map(|it| Estimate::of(&it.times, test.pairing)),
    );
    let noise = noise(&Vec::from_iter(
        estimates.iter().map(|it| it.samples.clone()),
    ));
    let parts = parts_of_risk(subjects, &estimates);
    (0..subjects.len())
        .map(|at| {
            change(
                &subjects[at],
                &estimates[at],
                noise[at],
                Test {
                    risk: test.risk * parts[at],
                    ..test
                },
            )
        })
        .collect()
}

fn change(
    subject: &Measured,
    estimate: &Estimate,
    noise: Option<Variance>,
    test: Test<'_>,
) -> Change {
    let interval = |risk: f64| {
        let (difference, half_width) = estimate
            .difference()
            .zip(estimate.half_width(noise, risk))?;
        Some((
            (difference - half_width).exp(),
            (difference + half_width).exp(),
        ))
    };
    let decisive = interval(test.risk * test.share_of_risk);
    let verdict = match decisive {
        Some((low, _)) if low > 1.0 => Verdict::Slower,
        Some((_, high)) if high < 1.0 => Verdict::Faster,
        Some((low, high)) if low >= 1.0 - test.margin && high <= 1.0 + test.margin => Verdict::Same,
        _ => Verdict::Inconclusive,
    };
    let [old, new] = subject
        .times
        .each_ref()
        .map(|side| Vec::from_iter(side.iter().flatten().copied()));
    // An interval shrinks with the root of the runs, until it leaves out 1 or fits in the margin.
    let runs_to_settle = estimate
        .difference()
        .zip(estimate.half_width(noise, test.risk))
        .map(|(difference, half_width)| {
            let enough = difference.abs().max(test.margin.ln_1p() - difference.abs());
            (new.len() as f64 * (half_width / enough).powi(2))
                .ceil()
                .max(new.len() as f64 + 1.0) as u64
        });
    let [old_ns, new_ns] = estimate
        .means
        .map(|mean| mean.map(|mean| mean.exp().round() as u64));
    let ((low, high), (verdict_low, verdict_high)) = (interval(0.05).unzip(), decisive.unzip());
    let both_ns = old_ns
        .zip(new_ns)
        .map(|(old, new)| (old as f64, new as f64));
    Change {
        old_ns,
        new_ns,
        ratio: both_ns.map(|(old, new)| new / old.max(1.0)),
        low,
        high,
        verdict_low,
        verdict_high,
        verdict,
        runs_to_settle: runs_to_settle
            .filter(|&runs| verdict == Verdict::Inconclusive && runs <= MOST_RUNS_ADVISED),
        effect_ns: both_ns.map(|(old, new)| ((new - old) * subject.frequency).round() as i64),
        same_work: None,
        runs_ns: Both { old, new },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The logarithms are 0, ±0.1 around means that are ln 2 apart. So the error is 0.1 √(2/3), and
    /// t(4) is 2.7764.
    #[test]
    fn one_subject_gets_students_interval() {
        let side =
            |ns: f64| Vec::from([-0.1f64, 0.0, 0.1].map(|log| Some((ns * log.exp()) as u64)));
        let change = judge(
            &[Measured {
                times: [side(1e9), side(2e9)],
                frequency: 1.0,
            }],
            Test {
                risk: 0.01,
                share_of_risk: 1.0,
                margin: 0.05,
                pairing: None,
            },
        )
        .remove(0);
        let half_width = (2.7764 * 0.1 * (2.0f64 / 3.0).sqrt()).exp();
        for (found, expected) in [
            (change.ratio, 2.0),
            (change.low, 2.0 / half_width),
            (change.high, 2.0 * half_width),
        ] {
            assert!(
                (found.unwrap() - expected).abs() < 1e-4,
                "{found:?} for {expected}"
            );
        }
        assert_eq!(
            (change.verdict, change.old_ns.map(|ns| (ns + 5) / 10)),
            (Verdict::Slower, Some(100_000_000))
        );
    }
}
