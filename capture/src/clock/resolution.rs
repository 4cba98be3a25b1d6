//! Finds how far a counter advances at a time. NVIDIA's counts nanoseconds, but 32 or 1,024 at
//! once, and Vulkan has no query for that.

/// With fewer differences, all might share a divisor by chance.
const FEWEST_DIFFERENCES: u32 = 24;
/// More would change nothing, and reading them takes time.
const MOST_DIFFERENCES: u32 = 4096;

/// The greatest common divisor of the differences between timestamps.
#[derive(Default)]
pub struct Resolution {
    divisor: u64,
    differences: u32,
}

impl Resolution {
    /// Takes as many of the differences as it needs.
    pub fn add(&mut self, differences: impl Iterator<Item = u64>) {
        let wanted = MOST_DIFFERENCES - self.differences;
        for difference in differences.filter(|&it| it > 0).take(wanted as usize) {
            self.divisor = greatest_common_divisor(difference, self.divisor);
            self.differences += 1;
        }
    }

    pub fn ticks(&self) -> Option<u64> {
        (self.divisor == 1 || self.differences >= FEWEST_DIFFERENCES).then_some(self.divisor)
    }
}

fn greatest_common_divisor(one: u64, other: u64) -> u64 {
    match other {
        0 => one,
        _ => greatest_common_divisor(other, one % other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks_of(differences: impl Iterator<Item = u64>) -> Option<u64> {
        let mut resolution = Resolution::default();
        resolution.add(differences);
        resolution.ticks()
    }

    #[test]
    fn it_takes_enough_differences_to_tell_a_step() {
        assert_eq!(ticks_of((0..100).map(|it| it % 7 * 1024)), Some(1024));
        assert_eq!(ticks_of((2..100).map(|it| it * 32)), Some(32));
        assert_eq!(ticks_of([400, 2311].into_iter()), Some(1));
        assert_eq!(ticks_of([400, 2400].into_iter()), None);
        assert_eq!(ticks_of(std::iter::repeat_n(0, 100)), None);
    }
}
