//! Comparisons that go on until they are decided, on a machine that drifts and is now and then
//! disturbed.

use crate::runs::{alarms, normal, run_maker};
use fastrand::Rng;
use tickline_analysis::compare::{Comparison, Plan, Rounds, Side, Verdict, compare};

const PLAN: Plan = Plan {
    runs: 5,
    max_runs: 20,
    is_for_gate: false,
};
const TRIALS: usize = 200;
const NOISE: f64 = 0.02;
/// Each run is this much slower than the one before, give or take as much.
const DRIFT: f64 = 0.003;
const DISTURBED_SHARE: f64 = 0.03;
const DISTURBANCE: f64 = 1.3;

/// Pipeline 0 has a tenth of the frame, and the others share the rest evenly. It is `ratio` times
/// as slow on the new side.
fn bench(random: &mut Rng, pipelines: usize, ratio: f64) -> Comparison {
    let mut sides = [0.0, 0.5].map(|offset| Side {
        first_capture: None,
        name: String::new(),
        runs: Vec::new(),
        rounds: Some(Rounds {
            bench: String::new(),
            plan: PLAN,
            offset,
            made: 0,
            numbers: Vec::new(),
        }),
    });
    let mut level = 0.0;
    let make_run = run_maker(pipelines);
    for round in 1.. {
        for (side, ratio) in sides.iter_mut().zip([1.0, ratio]) {
            level += DRIFT * (1.0 + normal(random));
            let whole = level.exp()
                * if random.f64() < DISTURBED_SHARE {
                    DISTURBANCE
                } else {
                    1.0
                };
            let times_ns = (0..pipelines).map(|number| {
                let share = if number == 0 {
                    0.1 * ratio
                } else {
                    0.9 / (pipelines - 1) as f64
                };
                (1e7 * share * whole * (NOISE * normal(random)).exp()) as u64
            });
            side.runs.push(make_run(&Vec::from_iter(times_ns)));
            let rounds = side.rounds.as_mut().unwrap();
            rounds.made = round;
            rounds.numbers.push(round);
        }
        if PLAN.analysis_points().any(|point| point == round) {
            let comparison = compare(&sides[0], &sides[1], 0.05).unwrap();
            if round == PLAN.max_runs || comparison.is_known() {
                return comparison;
            }
        }
    }
    unreachable!("the plan ends")
}

fn found(pipelines: usize, ratio: f64) -> usize {
    let mut random = Rng::with_seed(3);
    let mut found = 0;
    let mut runs = 0;
    for _ in 0..TRIALS {
        let comparison = bench(&mut random, pipelines, ratio);
        found += comparison
            .pipelines
            .iter()
            .filter(|it| it.name == "0" && it.change.verdict == Verdict::Slower)
            .count();
        runs += comparison.new.runs;
    }
    println!(
        "{pipelines} pipelines, {ratio}: found in {found} of {TRIALS}, with {:.1} runs",
        runs as f64 / TRIALS as f64
    );
    found
}

#[test]
fn false_alarms_stay_within_the_stated_rate() {
    let mut random = Rng::with_seed(2);
    let alarmed = (0..2 * TRIALS)
        .filter(|_| alarms(&bench(&mut random, 10, 1.0)) > 0)
        .count();
    println!("{alarmed} of {} raise a false alarm", 2 * TRIALS);
    assert!(alarmed <= 2 * TRIALS * 4 / 100);
}

/// The target is 95 in 100. These two hold what the stated chance of a false alarm leaves of it, as
/// `docs/comparing.md` explains.
#[test]
fn three_percent_is_found_among_smaller_pipelines() {
    assert!(found(31, 1.03) >= TRIALS * 90 / 100);
}

#[test]
fn three_percent_is_found_among_equal_pipelines() {
    assert!(found(10, 1.03) >= TRIALS * 85 / 100);
}
