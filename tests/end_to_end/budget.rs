//! `--budget`: what is exact stays exact, and the rest is marked as an estimate.
//! `tickline-benchmark` measures what it costs.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::{Category, Reason};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26, Simulated, RadvVangogh] =>
        calls_are_exact_and_a_rare_pipeline_is_found,
    );
    tests!(suite, &[Lavapipe26] => it_says_when_passes_alone_cost_more);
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

    let (common, rare) = (capture.pipeline("common"), capture.pipeline("rare"));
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
