//! The figures of the usual frame, which any row has.

use super::RowId;
use super::costs::Sums;
use super::measures::{Amount, Measure, Part};
use crate::report::{Parts, Usual};
use tickline_capture::model::Counter;

/// Derives the figures that any row has.
pub(super) struct Figures<'a> {
    pub sums: &'a Sums,
    /// How many ordinary frames or iterations the usual one is the mean of, if there is one.
    pub units: Option<f64>,
    /// The parts that the main tables cover, and the GPU's time in them.
    usual_parts: &'static [Part],
    usual_ns: f64,
    pub gpu_ns: f64,
    pub first_calls_ns: f64,
}

impl<'a> Figures<'a> {
    pub fn new(sums: &'a Sums) -> Self {
        let has_usual_frame = sums.has_usual_frame();
        let usual_parts = super::layouts::main_parts(has_usual_frame);
        let whole = sums.of(RowId::Whole, &Part::ALL);
        Self {
            sums,
            units: has_usual_frame.then_some(sums.steady_units as f64),
            usual_parts,
            usual_ns: sums.of(RowId::Whole, usual_parts)[Measure::TIME],
            gpu_ns: whole[Measure::TIME] + whole[Measure::OWN],
            first_calls_ns: sums.of(RowId::Whole, &[Part::SlowFirstCalls])[Measure::TIME],
        }
    }

    pub fn per_frame_ns(&self, steady: &Amount) -> Option<u64> {
        Some((steady.time_ns()? / self.units?).round() as u64)
    }

    pub fn usual(&self, row: RowId) -> Option<Usual> {
        let amount = self.sums.of(row, self.usual_parts);
        let units = self.units.unwrap_or(1.0);
        let ratio = |measure, of: f64| Some(amount[measure] / of).filter(|it| it.is_finite());
        let is_estimated = amount[Measure::ESTIMATED_CALLS] > 0.0;
        (amount[Measure::CALLS] + amount[Measure::TIME] > 0.0).then(|| Usual {
            share: amount.time_ns().and(ratio(Measure::TIME, self.usual_ns)),
            calls: amount[Measure::CALLS] / units,
            per_call: Counter::ALL
                .iter()
                .filter_map(|&counter| {
                    let each = ratio(Measure::of(counter), amount[Measure::CALLS_WITH_COUNTS]);
                    Some((counter, each.filter(|&it| it > 0.0)?))
                })
                .collect(),
            own_ns: (amount[Measure::OWN] / units).round() as u64,
            interval_ns: is_estimated.then(|| {
                [Measure::LOW, Measure::HIGH].map(|end| (amount[end] / units).round() as u64)
            }),
            ns_per_invocation: amount
                .time_ns()
                .and(ratio(Measure::COUNTED_TIME, amount[Measure::INVOCATIONS])),
        })
    }

    pub fn parts(&self, row: RowId) -> Option<Parts> {
        let all = self.sums.of(row, &Part::ALL);
        let ns = |parts: &[Part]| self.sums.of(row, parts)[Measure::TIME] as u64;
        all.time_ns().map(|_| Parts {
            startup_ns: ns(&[Part::Startup]),
            slow_first_calls_ns: ns(&[Part::SlowFirstCalls]),
            one_offs_ns: ns(&[Part::LeadIn, Part::OneOffs, Part::After]),
            steady_ns: ns(&[Part::Steady]),
            other_phases_ns: ns(&[Part::OtherPhases]),
            own_ns: all[Measure::OWN] as u64,
        })
    }
}
