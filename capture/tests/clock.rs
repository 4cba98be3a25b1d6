//! Seeded properties of the clock conversion, against a simulated counter whose true times are
//! known.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickline_capture::clock::{Clock, Method, Placement, Quality, Sample, TickWidth, Window};

/// A month of uptime, which an `f64` of nanoseconds could no longer hold exactly after a few more.
const BOOT_NS: u64 = 2_600_000_000_000_000;
const MS: u64 = 1_000_000;
const BATCHES_PER_CHUNK: usize = 8;

#[derive(Clone, Debug)]
struct Counter {
    bits: u32,
    period_ns: f64,
    drift_ppm: f64,
    wraps_after_ms: u64,
    /// When it jumps back, and by how long.
    jump_ms: Option<(u64, u64)>,
    restarts_every_ms: Option<u64>,
}

impl Counter {
    fn read(&self, host_ns: u64) -> u64 {
        let elapsed_ns = host_ns as i64 - BOOT_NS as i64;
        let elapsed_ns = elapsed_ns
            % self
                .restarts_every_ms
                .map_or(i64::MAX, |ms| (ms * MS) as i64);
        let jumped_ms = self
            .jump_ms
            .filter(|&(at, _)| elapsed_ns >= (at * MS) as i64)
            .map_or(0, |(_, back)| back);
        let from_zero_ns = (elapsed_ns - ((self.wraps_after_ms + jumped_ms) * MS) as i64) as f64;
        TickWidth::new(self.bits).wrap(
            (from_zero_ns * (1.0 + self.drift_ppm / 1e6) / self.period_ns).floor() as i64 as u64,
        )
    }
}

fn counters() -> impl Strategy<Value = Counter> {
    let period = prop_oneof![Just(1.0), Just(52.083), 1.0..100.0];
    (36..=64u32, period, -500.0..500.0, 0..400u64).prop_map(
        |(bits, period_ns, drift_ppm, wraps_after_ms)| Counter {
            bits,
            period_ns,
            drift_ppm,
            wraps_after_ms,
            jump_ms: None,
            restarts_every_ms: None,
        },
    )
}

/// All in microseconds: the pause before the submit, then until the work starts, how long it runs,
/// and until it is seen.
type Batch = (u64, u64, u64, u64);

fn batches() -> impl Strategy<Value = Vec<Batch>> {
    let until_start = prop_oneof![4 => 5..200u64, 1 => 10_000..60_000u64];
    prop::collection::vec(
        (1_000..20_000u64, until_start, 1..5_000u64, 5..200u64),
        40..80,
    )
}

struct Run {
    /// Each batch's true start and end, and where it was put.
    placed: Vec<([u64; 2], Option<[u64; 2]>)>,
    quality: Quality,
}

/// `calibration_offset_ms` is `None` for a device without calibration.
fn run(
    counter: &Counter,
    stated_period_ns: f64,
    calibration_offset_ms: Option<i64>,
    batches: &[Batch],
) -> Run {
    let mut clock = Clock::new(stated_period_ns, counter.bits);
    let width = TickWidth::new(counter.bits);
    let sample = |clock: &mut Clock, host_ns: u64| {
        if let Some(offset_ms) = calibration_offset_ms {
            let tick = counter
                .read(host_ns)
                .wrapping_add_signed((offset_ms as f64 * 1e6 / counter.period_ns) as i64);
            clock.add_sample(Sample {
                tick: width.wrap(tick),
                host_ns,
                deviation_ns: 100,
            });
        }
    };
    let mut now_ns = BOOT_NS;
    let mut placed = Vec::new();
    sample(&mut clock, now_ns);
    for chunk in batches.chunks(BATCHES_PER_CHUNK) {
        let mut truths = Vec::new();
        let mut windows = Vec::new();
        for &(pause, until_start, duration, until_seen) in chunk {
            let submitted_ns = now_ns + 1000 * pause;
            let truth = [
                submitted_ns + 1000 * until_start,
                submitted_ns + 1000 * (until_start + duration),
            ];
            now_ns = truth[1] + 1000 * until_seen;
            let [first, last] = truth.map(|ns| counter.read(ns));
            let ticks = width.distance(first, last);
            let first_tick = if ticks < 0 { last } else { first };
            windows.push(Window {
                first_tick,
                ticks: ticks.unsigned_abs(),
                width,
                steps_back: ticks < 0,
                submitted_ns,
                seen_ns: now_ns,
            });
            truths.push(truth);
            sample(&mut clock, now_ns);
        }
        let ends = |(placement, window): (Option<Placement>, &Window)| {
            placement.map(|placement| [placement.start_ns, placement.time_ns(window.ticks)])
        };
        placed.extend(
            truths
                .into_iter()
                .zip(clock.place(&windows).into_iter().zip(&windows).map(ends)),
        );
    }
    Run {
        placed,
        quality: clock.quality(),
    }
}

impl Run {
    fn unplaced(&self) -> usize {
        self.placed
            .iter()
            .filter(|(_, placed)| placed.is_none())
            .count()
    }

    /// Also checks that the clock does not understate it.
    fn worst_error_ns(&self) -> u64 {
        let errors = self.placed.iter().filter_map(|(truth, placed)| {
            placed.map(|placed| [0, 1].map(|end| truth[end].abs_diff(placed[end])))
        });
        let worst_ns = errors.flatten().max().unwrap();
        assert!(
            Some(worst_ns) <= self.quality.error_ns,
            "{worst_ns} ns off, with {:?}",
            self.quality
        );
        worst_ns
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    #[test]
    fn calibration_is_right_to_a_tick_or_two(counter in counters(), batches in batches(), falsehood in prop_oneof![Just(1.0), 0.02..50.0]) {
        let run = run(&counter, counter.period_ns * falsehood, Some(0), &batches);
        prop_assert_eq!((run.quality.method, run.quality.jumps, run.unplaced()), (Method::Calibrated, 0, 0));
        prop_assert!(run.worst_error_ns() as f64 <= 2.0 * counter.period_ns + 2.0);
        let true_period_ns = counter.period_ns / (1.0 + counter.drift_ppm / 1e6);
        prop_assert!((run.quality.measured_period_ns.unwrap() / true_period_ns - 1.0).abs() < 2e-6);
    }

    /// No samples are taken while the device is idle, and a narrow counter wraps many times in some
    /// hours.
    #[test]
    fn a_long_pause_is_no_jump(counter in counters(), mut batches in batches(), hours in 1..9u64) {
        batches[3 * BATCHES_PER_CHUNK].0 = hours * 3_600_000_000;
        let run = run(&Counter { bits: 36, ..counter.clone() }, counter.period_ns, Some(0), &batches);
        prop_assert_eq!((run.quality.method, run.quality.jumps, run.unplaced()), (Method::Calibrated, 0, 0));
        prop_assert!(run.worst_error_ns() <= 50_000);
    }

    #[test]
    fn a_jump_costs_at_most_the_batch_that_it_hits(counter in counters(), batches in batches(), jump in (1..150u64, 100..20_000u64)) {
        let run = run(&Counter { jump_ms: Some(jump), ..counter.clone() }, counter.period_ns, Some(0), &batches);
        prop_assert_eq!((run.quality.method, run.quality.jumps), (Method::Calibrated, 1));
        prop_assert!(run.unplaced() <= 1 && run.worst_error_ns() <= 50_000);
    }

    #[test]
    fn causality_alone_is_right_to_a_millisecond(
        counter in counters(),
        batches in batches(),
        offset_ms in prop_oneof![Just(None), (100..15_000i64).prop_map(Some), (-15_000..-100i64).prop_map(Some)],
    ) {
        let run = run(&counter, counter.period_ns, offset_ms, &batches);
        prop_assert_eq!((run.quality.method, run.quality.calibration_refuted, run.unplaced()), (Method::Estimated, offset_ms.is_some(), 0));
        prop_assert!(run.worst_error_ns() <= MS);
    }

    #[test]
    fn a_counter_that_keeps_restarting_gets_no_false_period(
        counter in counters(),
        batches in batches(),
        restart_ms in prop_oneof![Just(370), 100..2000u64],
        pause_ms in prop_oneof![0..60u64, 0..600u64],
    ) {
        let batches = Vec::from_iter(batches.iter().cycle().take(200).map(|it| (it.0 + 1000 * pause_ms, it.1.min(200), it.2, it.3)));
        let run = run(&Counter { restarts_every_ms: Some(restart_ms), ..counter.clone() }, counter.period_ns, None, &batches);
        prop_assert_eq!(run.quality.measured_period_ns, None);
        prop_assert!(run.unplaced() <= 30 && run.worst_error_ns() <= MS);
    }

    #[test]
    fn a_false_period_is_found_between_restarts(counter in counters(), batches in batches()) {
        let run = run(&Counter { restarts_every_ms: Some(370), ..counter.clone() }, 41.0 * counter.period_ns, None, &batches);
        prop_assert!((run.quality.measured_period_ns.unwrap() / counter.period_ns - 1.0).abs() < 0.02);
    }

    #[test]
    fn distances_undo_wrapping(bits in 36..=64u32, from in any::<u64>(), step in -(1i64 << 34)..1 << 34) {
        let width = TickWidth::new(bits);
        prop_assert_eq!(width.distance(width.wrap(from), width.wrap(from.wrapping_add_signed(step))), step);
    }
}

/// A video queue sees 32 bits of a counter of nanoseconds, which wrap between these batches.
#[test]
fn a_narrow_queue_shares_the_clock_with_a_wide_one() {
    for is_calibrated in [true, false] {
        let mut clock = Clock::new(1.0, 64);
        let tick_at = |host_ns: u64| host_ns + (77 << 40);
        for index in 0..12 {
            let start_ns = BOOT_NS + index * 7000 * MS;
            let (bits, length_ns) = [(32, MS), (64, 3000 * MS)][index as usize % 2];
            let width = TickWidth::new(bits);
            let window = Window {
                first_tick: width.wrap(tick_at(start_ns)),
                ticks: length_ns,
                width,
                steps_back: false,
                submitted_ns: start_ns - 50_000,
                seen_ns: start_ns + length_ns + 50_000,
            };
            for host_ns in [window.submitted_ns, window.seen_ns] {
                if is_calibrated {
                    clock.add_sample(Sample {
                        tick: tick_at(host_ns),
                        host_ns,
                        deviation_ns: 100,
                    });
                }
            }
            let placement = clock.place(&[window])[0].unwrap();
            assert!(placement.start_ns.abs_diff(start_ns) <= 50_000);
            assert_eq!(placement.time_ns(length_ns) - placement.start_ns, length_ns);
        }
        let quality = clock.quality();
        assert_eq!((quality.jumps, quality.calibration_refuted), (0, false));
    }
}
