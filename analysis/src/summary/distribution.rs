//! Percentiles of durations, in bounded memory.

use crate::report::Percentiles;
use hdrhistogram::Histogram;

/// Most pipelines of a large program run only a few times, and a histogram for each would dwarf their samples.
const EXACT_SAMPLES: usize = 4096;
const QUANTILES: [f64; 3] = [0.5, 0.95, 0.99];

/// Exact for a few thousand samples, and good to 0.1% beyond.
#[derive(Clone, Default)]
pub struct Distribution {
    exact: Vec<u64>,
    /// Takes the place of `exact`.
    histogram: Option<Box<Histogram<u32>>>,
    worst_ns: u64,
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.worst_ns = self.worst_ns.max(ns);
        if self.histogram.is_none() && self.exact.len() < EXACT_SAMPLES {
            self.exact.push(ns);
        } else {
            record(self.histogram(), ns);
        }
    }

    #[inline]
    fn histogram(&mut self) -> &mut Histogram<u32> {
        self.histogram.get_or_insert_with(|| {
            let mut histogram = Box::new(Histogram::new(3).expect("three digits are in range"));
            std::mem::take(&mut self.exact).into_iter().for_each(|ns| record(&mut histogram, ns));
            histogram
        })
    }

    /// By nearest rank. `None` without samples.
    pub fn percentiles(&self) -> Option<Percentiles> {
        let worst_ns = self.worst_ns;
        let [median_ns, p95_ns, p99_ns] = match &self.histogram {
            Some(all) => QUANTILES.map(|quantile| all.median_equivalent(all.value_at_quantile(quantile)).min(worst_ns)),
            None if self.exact.is_empty() => return None,
            None => {
                let mut samples = self.exact.clone();
                QUANTILES.map(|quantile| nearest_rank(&mut samples, quantile))
            }
        };
        Some(Percentiles { median_ns, p95_ns, p99_ns, worst_ns })
    }
}

#[inline]
fn record(histogram: &mut Histogram<u32>, ns: u64) {
    histogram.record(ns.min(1 << 62)).expect("the histogram grows to fit");
}

/// There must be a sample.
pub fn nearest_rank(samples: &mut [u64], quantile: f64) -> u64 {
    *samples.select_nth_unstable((quantile * samples.len() as f64).ceil() as usize - 1).1
}

impl FromIterator<u64> for Distribution {
    fn from_iter<I: IntoIterator<Item = u64>>(samples: I) -> Self {
        let mut distribution = Self::default();
        samples.into_iter().for_each(|ns| distribution.add(ns));
        distribution
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_samples_give_exact_ranks() {
        let percentiles = (1..=100).rev().map(|n| n * 1_000_003).collect::<Distribution>().percentiles();
        assert_eq!(
            percentiles,
            Some(Percentiles { median_ns: 50_000_150, p95_ns: 95_000_285, p99_ns: 99_000_297, worst_ns: 100_000_300 })
        );
        assert_eq!(Distribution::default().percentiles(), None);
    }

    #[test]
    fn many_samples_stay_within_a_thousandth() {
        let percentiles = (1..=100_000).map(|n| n * 100).collect::<Distribution>().percentiles().unwrap();
        assert!(percentiles.median_ns.abs_diff(5_000_000) <= 5_000, "{percentiles:?}");
        assert!(percentiles.p99_ns.abs_diff(9_900_000) <= 9_900, "{percentiles:?}");
        assert_eq!(percentiles.worst_ns, 10_000_000);
    }
}
