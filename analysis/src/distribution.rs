//! Percentiles of durations, in bounded memory.

use hdrhistogram::Histogram;
use serde::Serialize;

/// Most pipelines of a large program run only a few times, and a histogram for each would dwarf their samples.
const EXACT_SAMPLES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Percentiles {
    pub median_ns: u64,
    pub p95_ns: u64,
    pub p99_ns: u64,
    pub worst_ns: u64,
}

/// Exact for a few thousand samples, and good to 0.1% beyond.
#[derive(Clone, Default)]
pub struct Distribution {
    recent: Vec<u64>,
    older: Option<Histogram<u32>>,
    worst_ns: u64,
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        if self.recent.len() >= EXACT_SAMPLES {
            self.fold_recent();
        }
        self.recent.push(ns);
        self.worst_ns = self.worst_ns.max(ns);
    }

    fn fold_recent(&mut self) -> &mut Histogram<u32> {
        let older = self.older.get_or_insert_with(|| Histogram::new(3).expect("three digits are in range"));
        for ns in self.recent.drain(..) {
            older.record(ns.min(1 << 62)).expect("the histogram grows to fit");
        }
        older
    }

    pub fn merge(&mut self, other: &Self) {
        other.recent.iter().for_each(|&ns| self.add(ns));
        if let Some(older) = &other.older {
            self.fold_recent().add(older).expect("the histogram grows to fit");
        }
        self.worst_ns = self.worst_ns.max(other.worst_ns);
    }

    /// By nearest rank. `None` without samples.
    pub fn percentiles(mut self) -> Option<Percentiles> {
        let quantiles = [0.5, 0.95, 0.99];
        let worst_ns = self.worst_ns;
        let [median_ns, p95_ns, p99_ns] = if self.older.is_some() {
            let all = self.fold_recent();
            quantiles.map(|quantile| all.median_equivalent(all.value_at_quantile(quantile)).min(worst_ns))
        } else {
            self.recent.first()?;
            self.recent.sort_unstable();
            quantiles.map(|quantile| self.recent[(quantile * self.recent.len() as f64).ceil() as usize - 1])
        };
        Some(Percentiles { median_ns, p95_ns, p99_ns, worst_ns })
    }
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
        let mut low: Distribution = (1..=50_000).map(|n| n * 100).collect();
        low.merge(&(50_001..=100_000).map(|n| n * 100).collect());
        let percentiles = low.percentiles().unwrap();
        assert!(percentiles.median_ns.abs_diff(5_000_000) <= 5_000, "{percentiles:?}");
        assert!(percentiles.p99_ns.abs_diff(9_900_000) <= 9_900, "{percentiles:?}");
        assert_eq!(percentiles.worst_ns, 10_000_000);
    }
}
