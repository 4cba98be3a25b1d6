//! An amount over the frames, in a bounded number of points.

use crate::FrameRange;
use serde::{Deserialize, Serialize};

/// The order is that of the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Level {
    pub bytes: u64,
    pub count: u64,
}

/// It stands for the frames since the point before.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Point {
    frame: u64,
    /// This is where the amount stood as that frame ended.
    level: Level,
    peak: Level,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Series<const MOST_POINTS: usize> {
    points: Vec<Point>,
    /// Frames share a point if their numbers are equal without this many low bits.
    joined_bits: u32,
}

impl Level {
    pub fn of(bytes: u64) -> Self {
        Self { bytes, count: 1 }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(other.bytes),
            count: self.count.saturating_add(other.count),
        }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            count: self.count.saturating_sub(other.count),
        }
    }
}

impl<const MOST_POINTS: usize> Series<MOST_POINTS> {
    pub fn latest(&self) -> Level {
        self.points.last().map(|it| it.level).unwrap_or_default()
    }

    pub fn add(&mut self, frame: u64, more: Level) {
        self.set(frame, self.latest().plus(more));
    }

    pub fn subtract(&mut self, frame: u64, less: Level) {
        self.set(frame, self.latest().minus(less));
    }

    /// Threads may report a little out of order, and then the later frame counts.
    pub fn set(&mut self, frame: u64, level: Level) {
        let frame = self.points.last().map_or(frame, |it| it.frame.max(frame));
        let next = Point {
            frame,
            level,
            peak: level,
        };
        match self
            .points
            .last_mut()
            .filter(|it| it.frame >> self.joined_bits == frame >> self.joined_bits)
        {
            Some(latest) => latest.absorb(next),
            None => self.points.push(next),
        }
        while self.points.len() > MOST_POINTS {
            self.joined_bits += 1;
            let bits = self.joined_bits;
            self.points.dedup_by(|next, kept| {
                (next.frame >> bits == kept.frame >> bits)
                    .then(|| kept.absorb(*next))
                    .is_some()
            });
        }
    }

    /// Takes something out as if it had never been there. It was added in that frame.
    pub fn retract(&mut self, frame: u64, amount: Level) {
        for point in self
            .points
            .iter_mut()
            .rev()
            .take_while(|it| it.frame >= frame)
        {
            point.level = point.level.minus(amount);
            point.peak = point.peak.minus(amount).max(point.level);
        }
    }

    /// Returns where it stood as that frame ended.
    pub fn at(&self, frame: u64) -> Level {
        let earlier = &self.points[..self.points.partition_point(|it| it.frame <= frame)];
        earlier.last().map(|it| it.level).unwrap_or_default()
    }

    /// Returns all that it stood at during those frames, or during all.
    pub fn levels(&self, range: Option<FrameRange>) -> impl Iterator<Item = Level> {
        let first = range.map_or(0, |it| it.first);
        let before = self
            .points
            .iter()
            .rfind(|it| it.frame < first)
            .map(|it| it.level);
        let within = self
            .points
            .iter()
            .filter(move |it| range.is_none_or(|range| range.contains(it.frame)));
        before
            .into_iter()
            .chain(within.flat_map(|it| [it.peak, it.level]))
    }

    pub fn peak(&self, range: Option<FrameRange>) -> Option<Level> {
        self.levels(range).max()
    }

    /// Each is a frame, and the bytes from then on.
    pub fn steps(&self) -> Vec<[u64; 2]> {
        self.points
            .iter()
            .map(|it| [it.frame, it.level.bytes])
            .collect()
    }
}

impl Point {
    fn absorb(&mut self, next: Self) {
        *self = Self {
            peak: self.peak.max(next.peak),
            ..next
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_peak_and_its_slope() {
        let mut series = Series::<64>::default();
        for frame in 0..100_000 {
            series.add(frame, Level::of(10));
            let passing = Level::of(if frame == 777 { 1 << 40 } else { 5 });
            series.add(frame, passing);
            series.subtract(frame, passing);
        }
        assert!(series.points.len() <= 64);
        assert_eq!(series.peak(None).unwrap().bytes, (1 << 40) + 7780);
        assert!((480_000..=500_010).contains(&series.at(50_000).bytes));
        assert_eq!(
            series.latest(),
            Level {
                bytes: 1_000_000,
                count: 100_000
            }
        );
    }
}
