//! Tells whether the GPU was in the same state for both sides.

use super::Side;
use crate::report::Report;
use crate::units::counted;
use crate::warnings::throttling::{how_to_pin, limits};
use tickline_capture::model::GpuState;
use tickline_capture::statistics::median;

const CLOCK_TOLERANCE: f64 = 0.02;
const TEMPERATURE_TOLERANCE_C: u64 = 10;

fn of_run(run: &Report) -> Option<&GpuState> {
    let at_work = run.devices.iter().filter(|it| {
        run.devices_at_work()
            .any(|device| device.id == it.device.id)
    });
    at_work.filter_map(|it| it.gpu_state.as_ref()).next()
}

pub fn of_side(side: &Side) -> Option<GpuState> {
    let states = side.runs.iter().filter_map(of_run);
    let usual = |figure: fn(&GpuState) -> Option<u64>| median(states.clone().filter_map(figure));
    let mut state = GpuState {
        readings: states
            .clone()
            .map(|it| it.readings)
            .fold(0, u64::saturating_add),
        clock_mhz: usual(|it| it.clock_mhz),
        memory_clock_mhz: usual(|it| it.memory_clock_mhz),
        temperature_c: usual(|it| it.temperature_c),
        power_w: usual(|it| it.power_w),
        throttled: Default::default(),
        ..states.clone().next()?.clone()
    };
    for (limit, share) in states.clone().flat_map(|it| &it.throttled) {
        *state.throttled.entry(limit.clone()).or_default() += share / states.clone().count() as f64;
    }
    Some(state)
}

pub fn warnings(old: &Side, new: &Side) -> Vec<String> {
    let mut warnings = Vec::new();
    let states = [old, new].map(of_side);
    // Two different GPUs are meant to differ.
    if let [Some(one), Some(other)] = &states
        && one.address == other.address
    {
        let clocks = [
            one.clock_mhz.zip(other.clock_mhz),
            one.memory_clock_mhz.zip(other.memory_clock_mhz),
        ];
        let clocks_differ = clocks
            .into_iter()
            .flatten()
            .any(|(a, b)| a.abs_diff(b) as f64 > CLOCK_TOLERANCE * a.max(b) as f64);
        let heat_differs = one
            .temperature_c
            .zip(other.temperature_c)
            .is_some_and(|(a, b)| a.abs_diff(b) >= TEMPERATURE_TOLERANCE_C);
        if clocks_differ || heat_differs {
            warnings.push(format!(
                "The GPU was in another state: {} in {}, against {} in {}.",
                other.in_words(),
                new.name,
                one.in_words(),
                old.name
            ));
        }
    }
    for side in [old, new] {
        let mut throttled = Vec::from_iter(side.runs.iter().filter_map(of_run).filter_map(limits));
        let runs = counted(throttled.len() as u64, "run", "runs");
        throttled.sort_by_key(String::len);
        warnings.extend(throttled.pop().map(|limits| {
            format!(
                "In {runs} of {}, the GPU was held back by its limit on {limits}.",
                side.name
            )
        }));
    }
    if let Some((last, state)) = warnings.last_mut().zip(states.iter().flatten().next()) {
        *last += &how_to_pin(state);
    }
    warnings
}
