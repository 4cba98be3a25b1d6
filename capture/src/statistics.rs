//! The median and other quantiles, for the layer and the tool alike.
//!
//! Each result is one of the values, chosen by nearest rank. The values must not be NaN.

use std::cmp::Ordering;

/// Returns the lowest value that at least that share of the values do not exceed. It reorders them.
pub fn quantile<T: PartialOrd + Copy>(values: &mut [T], share: f64) -> Option<T> {
    let last = values.len().checked_sub(1)?;
    let rank = (share * values.len() as f64).ceil() as usize;
    Some(nth(values, rank.saturating_sub(1).min(last)))
}

/// Of an even number of values, this is the lower of the two in the middle.
pub fn median<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    quantile(&mut Vec::from_iter(values), 0.5)
}

/// Returns the two values in the middle, the lower first. Of an odd number, both are the median.
pub fn middle_values<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> Option<[T; 2]> {
    let mut values = Vec::from_iter(values);
    let lower = quantile(&mut values, 0.5)?;
    let upper_rank = values.len() / 2;
    Some([lower, nth(&mut values, upper_rank)])
}

fn nth<T: PartialOrd + Copy>(values: &mut [T], rank: usize) -> T {
    let order = |one: &T, other: &T| one.partial_cmp(other).unwrap_or(Ordering::Equal);
    *values.select_nth_unstable_by(rank, order).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_of_odd_even_and_empty_lists() {
        assert_eq!(median([9, 1, 5]), Some(5));
        assert_eq!(median([4.0, 1.0, 3.0, 2.0]), Some(2.0));
        assert_eq!(middle_values([4, 1, 3, 2]), Some([2, 3]));
        assert_eq!(middle_values([9, 1, 5]), Some([5, 5]));
        assert_eq!(median::<u64>([]), None);
        let ranks = [0.0, 0.8, 0.81, 1.0].map(|share| quantile(&mut [5, 4, 3, 2, 1], share));
        assert_eq!(ranks, [1, 4, 5, 5].map(Some));
    }
}
