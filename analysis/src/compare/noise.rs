//! Estimates how much each subject's figure varies from run to run.
//!
//! A run's noise has two parts. One is common to all subjects, as when the GPU was clocked lower,
//! and only more runs tell more about it. The other is each subject's own. Its variance is drawn
//! towards that of the rest, by as much as their likeness warrants: the moderated t-test of Smyth's
//! limma.

use statrs::distribution::{ContinuousCDF, FisherSnedecor};
use statrs::function::gamma::digamma;
use tickline_capture::statistics::middle_values;

/// Runs that agree to the last tick are still not free of noise. This is a deviation of 0.01%.
const LEAST_VARIANCE: f64 = 1e-8;
/// As good as infinite.
const MOST_FREEDOM: f64 = 1000.0;
/// A subject that is this unlikely to be as quiet as the rest keeps its own variance.
const OUTLIER_CHANCE: f64 = 0.01;

/// Two groups of figures, each with a mean of its own. The second may be empty.
pub type Logs = [Vec<Option<f64>>; 2];

/// With its degrees of freedom.
#[derive(Clone, Copy)]
pub struct Variance {
    pub value: f64,
    pub freedom: f64,
}

pub fn mean(values: &[Option<f64>]) -> Option<f64> {
    let count = values.iter().flatten().count();
    (count > 0).then(|| values.iter().flatten().sum::<f64>() / count as f64)
}

fn centred(values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mean = mean(values);
    values.iter().map(|value| Some((*value)? - mean?)).collect()
}

/// Around each side's own mean. `None` without a second run on one side.
fn pooled(sides: &Logs) -> Option<Variance> {
    let deviations = sides
        .each_ref()
        .map(|side| Vec::from_iter(centred(side).into_iter().flatten()));
    let freedom = deviations[0].len().saturating_sub(1) + deviations[1].len().saturating_sub(1);
    let squares: f64 = deviations
        .iter()
        .flatten()
        .map(|deviation| deviation * deviation)
        .sum();
    (freedom > 0).then(|| Variance {
        value: (squares / freedom as f64).max(LEAST_VARIANCE),
        freedom: freedom as f64,
    })
}

/// Of one run's figure, for each subject.
pub fn noise(logs: &[Logs]) -> Vec<Option<Variance>> {
    let deviations: Vec<_> = logs
        .iter()
        .map(|sides| sides.each_ref().map(|side| centred(side)))
        .collect();
    let common_of_run = |side: usize, run: usize| {
        let of_run = deviations.iter().filter_map(|subject| subject[side][run]);
        middle_values(of_run).map(|[lower, upper]| lower.midpoint(upper))
    };
    let runs = |side: usize| deviations.first().map_or(0, |subject| subject[side].len());
    let common =
        [0, 1].map(|side| Vec::from_iter((0..runs(side)).map(|run| common_of_run(side, run))));
    let own = |subject: &Logs| {
        let rest = |side: usize| {
            subject[side]
                .iter()
                .zip(&common[side])
                .map(|(all, common)| Some((*all)? - (*common)?))
                .collect()
        };
        pooled(&[rest(0), rest(1)])
    };
    let own: Vec<_> = deviations.iter().map(own).collect();
    let prior = prior(&Vec::from_iter(own.iter().flatten().copied()));
    let common = pooled(&common);
    own.into_iter()
        .map(|own| Some(sum(moderated(own?, prior), common?)))
        .collect()
}

/// Welch and Satterthwaite's degrees of freedom.
fn sum(one: Variance, other: Variance) -> Variance {
    let value = one.value + other.value;
    let weight = |part: Variance| part.value * part.value / part.freedom;
    Variance {
        value,
        freedom: (value * value / (weight(one) + weight(other))).min(MOST_FREEDOM),
    }
}

fn moderated(own: Variance, prior: Option<Variance>) -> Variance {
    let is_like_the_rest = |prior: &Variance| {
        FisherSnedecor::new(own.freedom, prior.freedom)
            .is_ok_and(|ratio| ratio.sf(own.value / prior.value) > OUTLIER_CHANCE)
    };
    prior.filter(is_like_the_rest).map_or(own, |prior| {
        let freedom = own.freedom + prior.freedom;
        Variance {
            value: (own.value * own.freedom + prior.value * prior.freedom) / freedom,
            freedom,
        }
    })
}

/// The typical variance, and how many degrees of freedom it is worth. From the mean and the spread
/// of the logarithms.
fn prior(variances: &[Variance]) -> Option<Variance> {
    let count = Some(variances.len() as f64).filter(|&count| count > 2.0)?;
    let bias = |freedom: f64| digamma(freedom / 2.0) - (freedom / 2.0).ln();
    let logs = Vec::from_iter(variances.iter().map(|it| it.value.ln() - bias(it.freedom)));
    let mean = logs.iter().sum::<f64>() / count;
    let spread = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let real_spread = spread
        - variances
            .iter()
            .map(|it| trigamma(it.freedom / 2.0))
            .sum::<f64>()
            / count;
    // The others cannot lend more than they have. Half of that allows for the error of this very
    // estimate.
    let lendable = variances.iter().map(|it| it.freedom).sum::<f64>() * (count - 1.0) / count / 2.0;
    let mut low = 0.01;
    let mut high = lendable.min(MOST_FREEDOM);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        if trigamma(middle / 2.0) > real_spread {
            low = middle
        } else {
            high = middle
        }
    }
    Some(Variance {
        value: (mean + bias(low)).exp(),
        freedom: low,
    })
}

fn trigamma(x: f64) -> f64 {
    let step = x * 1e-4;
    (digamma(x + step) - digamma(x - step)) / (2.0 * step)
}
