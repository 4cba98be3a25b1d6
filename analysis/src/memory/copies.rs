//! The bytes that were copied in each frame, by their direction.

use crate::report::CopiesReport;
use std::collections::BTreeMap;
use tickline_capture::model::CopyDirection;

#[derive(Default)]
pub struct Copies {
    /// There is a map for each direction, with the frames that have such copies.
    by_frame: [BTreeMap<u64, Copied>; CopyDirection::ALL.len()],
}

#[derive(Clone, Copy, Default)]
pub struct Copied {
    pub calls: u64,
    pub bytes: u64,
    pub timed_bytes: u64,
    /// This is without Tickline's queries.
    pub ns: u64,
}

impl Copied {
    fn plus(self, other: &Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            bytes: self.bytes.saturating_add(other.bytes),
            timed_bytes: self.timed_bytes.saturating_add(other.timed_bytes),
            ns: self.ns.saturating_add(other.ns),
        }
    }

    pub fn bytes_per_second(self) -> Option<f64> {
        (self.ns > 0).then(|| 1e9 * self.timed_bytes as f64 / self.ns as f64)
    }
}

impl Copies {
    pub fn add(&mut self, frame: u64, direction: CopyDirection, bytes: u64, ns: Option<u64>) {
        let sum = self.by_frame[direction as usize].entry(frame).or_default();
        *sum = sum.plus(&Copied {
            calls: 1,
            bytes,
            timed_bytes: ns.map_or(0, |_| bytes),
            ns: ns.unwrap_or(0),
        });
    }

    /// Takes the first and the last frame.
    pub fn uploads(&self, [first, last]: [u64; 2]) -> Copied {
        let frames = self.by_frame[CopyDirection::Upload as usize].range(first..=last.max(first));
        frames.fold(Copied::default(), |sum, (_, it)| sum.plus(it))
    }

    /// `is_usual` picks out the frames that make up that many usual frames or iterations.
    pub fn reports(&self, is_usual: impl Fn(u64) -> bool, usual_count: u64) -> Vec<CopiesReport> {
        let report = |(direction, frames): (CopyDirection, &BTreeMap<u64, Copied>)| {
            let all = frames.values().fold(Copied::default(), Copied::plus);
            let usual = frames
                .iter()
                .filter(|it| is_usual(*it.0))
                .map(|it| it.1.bytes)
                .fold(0, u64::saturating_add);
            CopiesReport {
                direction,
                calls: all.calls,
                bytes: all.bytes,
                per_frame_bytes: usual.checked_div(usual_count),
                bytes_per_second: all.bytes_per_second(),
            }
        };
        CopyDirection::ALL
            .into_iter()
            .zip(&self.by_frame)
            .filter(|it| !it.1.is_empty())
            .map(report)
            .collect()
    }
}
