//! How many bytes of one allocation have something bound to them.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct Coverage {
    /// From each offset to the next, this many resources are bound. Neighbours differ.
    depths: BTreeMap<u64, u32>,
}

impl Coverage {
    /// Returns how many of its bytes had nothing bound before.
    pub fn add(&mut self, range: Range<u64>) -> u64 {
        self.change(range, |depth| depth.saturating_add(1))
    }

    /// Returns how many of its bytes now have nothing bound.
    pub fn remove(&mut self, range: Range<u64>) -> u64 {
        self.change(range, |depth| depth.saturating_sub(1))
    }

    fn depth_before(&self, offset: u64) -> u32 {
        self.depths
            .range(..offset)
            .next_back()
            .map_or(0, |it| *it.1)
    }

    fn change(&mut self, range: Range<u64>, change: impl Fn(u32) -> u32) -> u64 {
        if range.is_empty() {
            return 0;
        }
        for edge in [range.start, range.end] {
            let depth = self.depth_before(edge);
            self.depths.entry(edge).or_insert(depth);
        }
        let mut flipped = 0;
        let mut end = range.end;
        for (&start, depth) in self.depths.range_mut(range.clone()).rev() {
            let before = std::mem::replace(depth, change(*depth));
            flipped += if (before == 0) == (*depth == 0) {
                0
            } else {
                end - start
            };
            end = start;
        }
        for edge in [range.start, range.end] {
            if self.depths[&edge] == self.depth_before(edge) {
                self.depths.remove(&edge);
            }
        }
        flipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_count_for_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut coverage = Coverage::default();
        let mut bound = Vec::<Range<u64>>::new();
        let mut covered = 0;
        for _ in 0..2000 {
            if bound.len() > random.usize(..12) {
                covered -= coverage.remove(bound.swap_remove(random.usize(..bound.len())));
            } else {
                let start = random.u64(..60);
                bound.push(start..start + random.u64(..20));
                covered += coverage.add(bound[bound.len() - 1].clone());
            }
            let by_byte = (0..80).filter(|byte| bound.iter().any(|it| it.contains(byte)));
            assert_eq!(covered, by_byte.count() as u64);
            assert!(coverage.depths.len() <= 2 * bound.len());
        }
    }
}
