//! `--budget`: what is exact stays exact, and the rest is marked as an estimate.
//! `tickline-benchmark` measures what it costs.

use crate::rig::*;
use serde_json::json;
use std::collections::HashMap;
use tickline_capture::model::{Category, Reason};
use tickline_capture::read::{Context, Event, read_all};
use tickline_synthetic::Laws;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26, Simulated, RadvVangogh] =>
        calls_are_exact_and_a_rare_pipeline_is_found,
    );
    tests!(suite, &[Lavapipe26] => the_demos_estimates_agree_with_its_exact_times, it_says_when_passes_alone_cost_more);
}

fn calls_are_exact_and_a_rare_pipeline_is_found(bench: &mut Bench) {
    let capture = bench
        .without_validation()
        .assert_harmless_with("--budget 5%", "common_and_rare");
    assert!(
        capture
            .of(Category::Pass)
            .iter()
            .all(|pass| pass.time.is_ok())
    );
    assert!(
        capture
            .spans
            .iter()
            .all(|span| matches!(span.time, Ok(_) | Err(Reason::NotSampled)))
    );

    let common = capture.pipeline("common");
    let rare = capture.pipeline("rare");
    assert_eq!(json!([common["calls"], rare["calls"]]), json!([120_000, 3]));
    assert!(
        (1..30_000).contains(&common["timed_calls"].as_u64().unwrap()),
        "{common}"
    );
    assert!(rare["timed_calls"].as_u64().unwrap() >= 1, "{rare}");
    let [low, high]: [u64; 2] =
        serde_json::from_value(common["estimated_interval_ns"].clone()).unwrap();
    assert!(
        (low..=high).contains(&common["estimated_total_ns"].as_u64().unwrap()),
        "{common}"
    );
    assert_contains(&capture.warnings(), "--budget 5% was on");
}

fn it_says_when_passes_alone_cost_more(bench: &mut Bench) {
    let capture = bench
        .without_validation()
        .assert_harmless_with("--budget 0.1%", "common_and_rare 20");
    assert_contains(
        &capture.warnings(),
        "--budget 0.1% could not be kept: the timestamps of passes",
    );
}

/// Times differ from run to run, so the truth is a capture with all calls timed. The same capture is
/// then read as if only one call in five had been.
fn the_demos_estimates_agree_with_its_exact_times(bench: &mut Bench) {
    let (_, capture) = bench.without_validation().profile("", "known_work 12");
    let bytes = std::fs::read(bench.path(&capture.file)).unwrap();
    let mut laws = Laws::default();
    let mut calls = HashMap::<u32, u32>::new();
    let sample = |context: &Context, event: Event<'_>| {
        let Event::Submission(submission) = event else {
            return laws.add(context, event);
        };
        let mut sampled = submission.clone();
        for span in sampled.spans.iter_mut().filter(|it| it.pipeline != 0) {
            let number = calls.entry(span.pipeline).or_default();
            *number += 1;
            if *number > 2 && !(*number + span.pipeline).is_multiple_of(5) {
                span.time = Err(Reason::NotSampled);
            }
        }
        laws.add(context, Event::Submission(&sampled));
    };
    let (context, ending) = read_all(&bytes[..], sample).unwrap();
    let estimated = laws.check(&context, &ending);
    let exact = Laws::check_capture(&bytes);
    let mut all_ns = 0;
    let mut error_ns = 0;
    for pipeline in &exact.pipelines {
        let true_ns = pipeline.cost.parts.unwrap().programs_ns();
        let row = estimated.pipelines.iter().find(|it| it.id == pipeline.id);
        all_ns += true_ns;
        error_ns += row
            .unwrap()
            .cost
            .estimated_total_ns
            .unwrap()
            .abs_diff(true_ns);
    }
    println!("The estimates are off by {error_ns} of {all_ns} ns.");
    assert!(4 * error_ns < all_ns, "{error_ns} of {all_ns} ns");
    assert_eq!(estimated.pipelines[0].title, "kernel x16");
}
