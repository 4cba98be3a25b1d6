//! How often a fixed number of noisy runs gives the right verdict.

use crate::runs::{alarms, normal, run_maker, side};
use fastrand::Rng;
use tickline_analysis::compare::{Comparison, Verdict, compare};

const PIPELINES: usize = 200;
const TRIALS: usize = 100;

/// Deviations between runs: of the whole run, and of each pipeline by its number.
#[derive(Clone, Copy)]
struct Noise(f64, fn(usize) -> f64);

const OWN: Noise = Noise(0.0, |_| 0.01);
const COMMON: Noise = Noise(0.01, |_| 0.001);
const UNEVEN: Noise = Noise(0.005, |number| {
    if number % 50 == 49 {
        0.3
    } else {
        0.003 + 0.001 * (number % 20) as f64
    }
});

/// Pipeline 7 takes `ratio` times as long on the new side.
fn trials(
    runs: usize,
    pipelines: usize,
    Noise(common, own): Noise,
    ratio: f64,
) -> impl Iterator<Item = Comparison> {
    let mut random = Rng::with_seed(6);
    let make_run = run_maker(pipelines);
    let mut run = move |ratio: f64| {
        let whole = common * normal(&mut random);
        let times_ns = (0..pipelines).map(|number| {
            let noise = (whole + own(number) * normal(&mut random)).exp();
            (1e4 * (1 + number % 30) as f64 * noise * if number == 7 { ratio } else { 1.0 }) as u64
        });
        make_run(&Vec::from_iter(times_ns))
    };
    (0..TRIALS).map(move |_| {
        let [old, new] =
            [1.0, ratio].map(|ratio| side("", Vec::from_iter((0..runs).map(|_| run(ratio)))));
        compare(&old, &new, 0.05).unwrap()
    })
}

fn assert_few_false_alarms(noise: Noise) {
    for runs in [2, 7] {
        let mut alarmed = 0;
        let mut covered = 0;
        for comparison in trials(runs, PIPELINES, noise, 1.0) {
            alarmed += usize::from(alarms(&comparison) > 0);
            covered += comparison
                .pipelines
                .iter()
                .filter(|it| it.change.low <= Some(1.0) && Some(1.0) <= it.change.high)
                .count();
        }
        let coverage = covered as f64 / (TRIALS * PIPELINES) as f64;
        println!(
            "{runs} runs: {alarmed} of {TRIALS} raise a false alarm, and {coverage:.3} of the intervals hold the truth"
        );
        assert!(alarmed <= TRIALS / 20 && coverage > 0.92);
    }
}

#[test]
fn equal_sides_seldom_alarm_with_noise_of_each_pipelines_own() {
    assert_few_false_alarms(OWN);
}

#[test]
fn equal_sides_seldom_alarm_when_whole_runs_vary() {
    assert_few_false_alarms(COMMON);
}

#[test]
fn equal_sides_seldom_alarm_when_some_pipelines_are_far_noisier() {
    assert_few_false_alarms(UNEVEN);
}

fn found(runs: usize, noise: Noise) -> usize {
    let is_found = |comparison: &Comparison| {
        comparison
            .pipelines
            .iter()
            .any(|it| it.name == "7" && it.change.verdict == Verdict::Slower)
    };
    let found = trials(runs, PIPELINES, noise, 1.05)
        .filter(is_found)
        .count();
    println!("{runs} runs: found in {found} of {TRIALS}");
    found
}

#[test]
fn five_percent_is_found_under_one_percent_of_noise() {
    assert!(found(7, OWN) >= TRIALS * 9 / 10 && found(7, COMMON) >= TRIALS * 9 / 10);
}

/// A plain t-test would need a difference of 11% here.
#[test]
fn shared_variance_finds_it_with_three_runs() {
    assert!(found(3, OWN) >= TRIALS * 8 / 10);
}

#[test]
fn same_has_to_be_shown() {
    let verdicts = |noise| {
        Vec::from_iter(
            trials(7, 8, noise, 1.0)
                .next()
                .unwrap()
                .pipelines
                .iter()
                .map(|it| it.change.verdict),
        )
    };
    assert_eq!(verdicts(Noise(0.0, |_| 0.002)), [Verdict::Same; 8]);
    assert_eq!(verdicts(Noise(0.0, |_| 0.2)), [Verdict::Inconclusive; 8]);
}

#[test]
fn a_gate_needs_the_whole_interval_over_its_limit() {
    let comparison = trials(7, 8, OWN, 1.2).next().unwrap();
    let worst = &comparison.pipelines[0];
    let low = worst.change.verdict_low.unwrap();
    assert!(worst.name == "7" && (1.15..1.2).contains(&low), "{worst:?}");
    let seven = || vec![String::from("7")];
    let gates = [low - 1.001, low - 0.999, 0.25].map(|over| comparison.gate(over));
    assert_eq!(
        gates.map(|it| (it.proven, it.unproven)),
        [(seven(), vec![]), (vec![], seven()), (vec![], vec![])]
    );
}
