//! Turns a device's ticks into host nanoseconds.
//!
//! # Internals
//!
//! Two kinds of evidence tie the clocks together. A [`Sample`] reads both at once. A [`Window`]
//! says that a batch's ticks fell between its submit and the moment it was seen complete.
//! `calibrated` interpolates between samples, and each window checks the result. Where there are no
//! samples, or one window proves them wrong, `estimated` works from the windows alone.
//!
//! Ticks and times are subtracted as integers. Only differences are ever scaled as floats.

mod calibrated;
mod estimated;
mod resolution;

use calibrated::{Calibration, Verdict};
use estimated::Estimator;
use resolution::Resolution;
use serde::{Deserialize, Serialize};

/// The most that the two clocks are assumed to drift apart, as a fraction. Crystals manage 100 ppm;
/// NTP may slew 500.
const DRIFT: f64 = 1e-3;

/// Both clocks, read together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub tick: u64,
    pub host_ns: u64,
    pub deviation_ns: u32,
}

/// A batch's ticks, and the host times that must enclose them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub first_tick: u64,
    pub ticks: u64,
    /// The width of its queue's timestamps, which may be less than that of the device's counter.
    pub width: TickWidth,
    /// Some tick is lower than the one written before it.
    pub steps_back: bool,
    pub submitted_ns: u64,
    pub seen_ns: u64,
}

impl Window {
    fn length_ns(&self) -> f64 {
        self.seen_ns.saturating_sub(self.submitted_ns) as f64
    }
}

/// Where a window's ticks lie on the host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub start_ns: u64,
    pub ns_per_tick: f64,
    pub error_ns: u64,
}

impl Placement {
    /// The time of the tick that lies `ticks` after the window's first.
    #[inline]
    pub fn time_ns(&self, ticks: u64) -> u64 {
        // Signed conversions are single instructions, and no sound window is long enough to tell
        // the difference.
        let ticks = ticks.min(i64::MAX as u64) as i64;
        self.start_ns
            .saturating_add_signed((ticks as f64 * self.ns_per_tick + 0.5) as i64)
    }
}

/// Arithmetic on a counter that wraps after its valid bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TickWidth {
    unused_bits: u32,
}

impl TickWidth {
    pub fn new(valid_bits: u32) -> Self {
        Self {
            unused_bits: if (1..64).contains(&valid_bits) {
                64 - valid_bits
            } else {
                0
            },
        }
    }

    #[inline]
    pub fn wrap(self, tick: u64) -> u64 {
        tick & (u64::MAX >> self.unused_bits)
    }

    /// The shorter way round from one tick to another.
    #[inline]
    pub fn distance(self, from: u64, to: u64) -> i64 {
        ((to.wrapping_sub(from) << self.unused_bits) as i64) >> self.unused_bits
    }

    /// The distance from one tick to another that is nearest to `expected`, however often the
    /// counter has wrapped in between.
    fn distance_near(self, from: u64, to: u64, expected: i64) -> i64 {
        expected.wrapping_add(self.distance(from.wrapping_add_signed(expected), to))
    }

    fn narrower(self, other: Self) -> Self {
        Self {
            unused_bits: self.unused_bits.max(other.unused_bits),
        }
    }
}

crate::model::coded_enum! {
    /// How GPU times were put on the host's clock, best first.
    Method {
        Calibrated = 0, "calibrated";
        Estimated = 1, "estimated";
        None = 2, "none";
    }
}

/// How far a device's times can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    pub method: Method,
    /// The most that any time may be off against the host's clock.
    pub error_ns: Option<u64>,
    /// Host nanoseconds per tick, where the capture is long enough to tell.
    pub measured_period_ns: Option<f64>,
    /// How far the counter advances at a time, where the capture has enough timestamps to tell.
    pub resolution_ns: Option<f64>,
    pub jumps: u64,
    /// The driver offered calibration, but it put work before its submit or after its completion.
    pub calibration_refuted: bool,
}

pub struct Clock {
    calibration: Calibration,
    estimator: Estimator,
    resolution: Resolution,
    stated_period_ns: f64,
    refuted: bool,
    estimated: bool,
    error_ns: Option<u64>,
}

impl Clock {
    pub fn new(stated_period_ns: f64, valid_bits: u32) -> Self {
        let width = TickWidth::new(valid_bits);
        let stated_period_ns = if (1e-6..1e9).contains(&stated_period_ns) {
            stated_period_ns
        } else {
            1.0
        };
        Self {
            calibration: Calibration::new(stated_period_ns, width),
            estimator: Estimator::default(),
            resolution: Resolution::default(),
            stated_period_ns,
            refuted: false,
            estimated: false,
            error_ns: None,
        }
    }

    /// Samples must come in the order in which they were taken.
    pub fn add_sample(&mut self, sample: Sample) {
        self.calibration.add(sample);
    }

    /// Learns the counter's resolution from the ticks between consecutive timestamps.
    pub fn add_tick_differences(&mut self, differences: impl Iterator<Item = u64>) {
        self.resolution.add(differences);
    }

    /// Places one chunk's windows, after its samples have been added. `None` where the ticks cannot
    /// be true.
    pub fn place(&mut self, windows: &[Window]) -> Vec<Option<Placement>> {
        self.calibration.absorb_new_samples();
        let placements = self.place_by_calibration(windows).unwrap_or_else(|| {
            self.estimated |= !windows.is_empty();
            self.estimator.place(
                windows,
                self.calibration
                    .measured_period_ns()
                    .unwrap_or(self.stated_period_ns),
            )
        });
        self.error_ns = self.error_ns.max(
            placements
                .iter()
                .flatten()
                .map(|placement| placement.error_ns)
                .max(),
        );
        placements
    }

    fn place_by_calibration(&mut self, windows: &[Window]) -> Option<Vec<Option<Placement>>> {
        if self.refuted || self.calibration.is_empty() {
            return None;
        }
        let placements: Option<_> = windows
            .iter()
            .map(|window| match self.calibration.place(window) {
                Verdict::Placed(placement) => Some(Some(placement)),
                Verdict::BadTicks => Some(None),
                Verdict::BadCalibration => None,
            })
            .collect();
        self.refuted = placements.is_none();
        placements
    }

    pub fn quality(&self) -> Quality {
        let measured_period_ns =
            (self.estimator.fitted_period_ns()).or(self.calibration.measured_period_ns());
        let period_ns = measured_period_ns.unwrap_or(self.stated_period_ns);
        Quality {
            method: match self.error_ns {
                None => Method::None,
                Some(_) if self.estimated => Method::Estimated,
                Some(_) => Method::Calibrated,
            },
            error_ns: self.error_ns,
            measured_period_ns,
            resolution_ns: self
                .resolution
                .ticks()
                .map(|ticks| ticks as f64 * period_ns),
            jumps: self.calibration.jumps().max(self.estimator.jumps()),
            calibration_refuted: self.refuted,
        }
    }
}
