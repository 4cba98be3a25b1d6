//! Percentiles of durations, in bounded memory.

use crate::report::Percentiles;
use tickline_capture::statistics::quantile;

/// Most pipelines of a large program run only a few times, and buckets for each would dwarf their
/// samples.
const EXACT_SAMPLES: usize = 1024;
/// Samples go into the buckets this many at a time, so that their cache misses overlap.
const BATCH: usize = 32;
/// The bits that a bucket keeps of a time, after its highest.
const PRECISION: u32 = 9;
const QUANTILES: [f64; 3] = [0.5, 0.95, 0.99];

/// Exact for a thousand samples, and good to 0.1% beyond.
///
/// `hdrhistogram` has such buckets too, but all from zero up. With one of those for each of
/// thousands of pipelines, cache misses took a fifth of a report's time.
#[derive(Clone, Default)]
pub struct Distribution {
    /// Not yet in a bucket.
    exact: Vec<u64>,
    worst_ns: u64,
    /// From `first_bucket` on.
    counts: Vec<u32>,
    first_bucket: usize,
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        if self.exact.len()
            >= if self.counts.is_empty() {
                EXACT_SAMPLES
            } else {
                BATCH
            }
        {
            self.fill_buckets();
        }
        self.exact.push(ns);
        self.worst_ns = self.worst_ns.max(ns);
    }

    fn fill_buckets(&mut self) {
        let shortest_ns = self.exact.iter().copied().fold(self.worst_ns, u64::min);
        for bucket in [shortest_ns, self.worst_ns].map(bucket_of) {
            if bucket.wrapping_sub(self.first_bucket) >= self.counts.len() {
                self.widen_to(bucket);
            }
        }
        let (counts, first_bucket) = (&mut self.counts[..], self.first_bucket);
        for &ns in &self.exact {
            let count = &mut counts[bucket_of(ns) - first_bucket];
            *count = count.saturating_add(1);
        }
        self.exact.clear();
        if self.exact.capacity() > BATCH {
            // Shrunk in place, the batch of each of thousands of rows would lie in a page of its own.
            self.exact = Vec::with_capacity(BATCH);
        }
    }

    /// It leaves room to spare, so that a slow drift does not move the counts again and again.
    #[cold]
    fn widen_to(&mut self, bucket: usize) {
        if self.counts.is_empty() {
            self.first_bucket = bucket;
        }
        let spare = self.counts.len() / 4;
        if bucket < self.first_bucket {
            let first = bucket.saturating_sub(spare);
            self.counts
                .splice(..0, std::iter::repeat_n(0, self.first_bucket - first));
            self.first_bucket = first;
        } else {
            self.counts
                .resize(bucket - self.first_bucket + 1 + spare, 0);
        }
    }

    /// By nearest rank. `None` without samples.
    pub fn percentiles(&self) -> Option<Percentiles> {
        let worst_ns = self.worst_ns;
        let mut all = (!self.exact.is_empty()).then(|| self.clone())?;
        let [median_ns, p95_ns, p99_ns] = if all.counts.is_empty() {
            QUANTILES.map(|share| quantile(&mut all.exact, share).unwrap_or(0))
        } else {
            all.fill_buckets();
            let counts = || all.counts.iter().map(|&count| u64::from(count));
            let total = counts().sum::<u64>() as f64;
            QUANTILES.map(|share| {
                let rank = (share * total).ceil() as u64;
                let mut passed = 0;
                let below = counts().take_while(|count| {
                    passed += count;
                    passed < rank
                });
                middle_of(all.first_bucket + below.count()).min(worst_ns)
            })
        };
        Some(Percentiles {
            median_ns,
            p95_ns,
            p99_ns,
            worst_ns,
        })
    }
}

#[inline]
fn bucket_of(ns: u64) -> usize {
    let dropped_bits = (ns | 1 << PRECISION).ilog2() - PRECISION;
    ((dropped_bits as usize) << PRECISION) + (ns >> dropped_bits) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let dropped_bits = (bucket >> PRECISION).saturating_sub(1);
    (((bucket - (dropped_bits << PRECISION)) as u64) << dropped_bits) + (1 << dropped_bits >> 1)
}

impl FromIterator<u64> for Distribution {
    fn from_iter<I: IntoIterator<Item = u64>>(samples: I) -> Self {
        let mut distribution = Self::default();
        for ns in samples {
            distribution.add(ns);
        }
        distribution
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_samples_give_exact_ranks() {
        let percentiles = (1..=100)
            .rev()
            .map(|n| n * 1_000_003)
            .collect::<Distribution>()
            .percentiles();
        assert_eq!(
            percentiles,
            Some(Percentiles {
                median_ns: 50_000_150,
                p95_ns: 95_000_285,
                p99_ns: 99_000_297,
                worst_ns: 100_000_300
            })
        );
        assert_eq!(Distribution::default().percentiles(), None);
    }

    #[test]
    fn any_order_and_any_magnitude_stay_within_a_thousandth() {
        let mut random = fastrand::Rng::with_seed(1);
        for highest_bit in 1..=64 {
            let mut samples = Vec::from_iter(
                (0..3000).map(|_| random.u64(..) >> random.u32(64 - highest_bit..64)),
            );
            let found = Distribution::from_iter(samples.iter().copied())
                .percentiles()
                .unwrap();
            for (found, share) in [found.median_ns, found.p95_ns, found.p99_ns]
                .into_iter()
                .zip(QUANTILES)
            {
                let exact = quantile(&mut samples, share).unwrap();
                assert!(found.abs_diff(exact) <= exact / 1000, "{found} for {exact}");
            }
        }
    }

    #[test]
    fn many_samples_stay_within_a_thousandth() {
        let percentiles = (1..=100_000)
            .map(|n| n * 100)
            .collect::<Distribution>()
            .percentiles()
            .unwrap();
        assert!(
            percentiles.median_ns.abs_diff(5_000_000) <= 5_000,
            "{percentiles:?}"
        );
        assert!(
            percentiles.p99_ns.abs_diff(9_900_000) <= 9_900,
            "{percentiles:?}"
        );
        assert_eq!(percentiles.worst_ns, 10_000_000);
    }
}
