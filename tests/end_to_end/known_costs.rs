//! Work of known cost gets the right times and counts, and validation really watches the layer.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::{Category, Counter, CpuActivity};
use tickline_shaders::known_work::{DRAWS, KERNEL_INVOCATIONS, KERNELS};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs TheMachineAlone, &[SOFTWARE, FOREIGN, &[Native]].concat() =>
        costs_are_charged_to_the_right_commands,
    );
    tests!(suite, ANY_TARGET => statistics_are_exact);
    tests!(suite, LAVAPIPES => validation_is_on_and_below_the_layer);
    tests!(suite, &[SOFTWARE, &[Native]].concat() => spans_lie_between_submit_and_fence);
    tests!(suite, &[SwiftShader] => a_driver_without_calibration_or_statistics_says_so);
    tests!(suite, &[Lavapipe22] => pipeline_identity_is_the_same_on_other_drivers);
    tests!(suite, &[Lavapipe26] => warm_draws_allocate_nothing);
}

fn costs_are_charged_to_the_right_commands(bench: &mut Bench) {
    // Emulation makes each frame many times longer, and each wake of a rasteriser thread too.
    let frames = if bench.stack == ForeignArm { 7 } else { 16 };
    if FOREIGN.contains(&bench.stack) {
        bench.without_rasteriser_threads();
    }
    let workload = format!("known_work {frames}");
    let (_, mut capture) = bench.without_validation().profile("", &workload);
    assert_the_heavy_draw_gets_the_time(bench.stack, &capture);

    // The cheapest kernel is over so soon that lavapipe's second thread often comes too late for
    // it, and it then truly takes up to twice as long.
    if LAVAPIPES.contains(&bench.stack) {
        (_, capture) = bench.without_rasteriser_threads().profile("", &workload);
    }
    for (name, cost) in KERNELS {
        let ratio = median_ns(&capture, name) / median_ns(&capture, KERNELS[0].0) / f64::from(cost);
        println!("{name}: {ratio:.2} of its known cost");
        assert!((0.7..1.3).contains(&ratio), "{name} is off by {ratio}");
    }
}

fn assert_the_heavy_draw_gets_the_time(stack: Stack, capture: &Capture) {
    let times = DRAWS.map(|name| median_ns(capture, name));
    let share = times[1] / times.iter().sum::<f64>();
    println!("the heavy draw: {share:.2} of the draws' time");
    // Emulated code is slower at setting a draw up, which is all that the light ones do.
    let least = if stack == ForeignArm { 0.75 } else { 0.85 };
    assert!(share >= least, "the heavy draw gets {share}");
}

fn median_ns(capture: &Capture, pipeline: &str) -> f64 {
    capture.pipeline(pipeline)["median_ns"].as_f64().unwrap()
}

fn statistics_are_exact(bench: &mut Bench) {
    let capture = bench.assert_harmless("known_work 3");
    capture.assert_all_measured();
    let invocations = Counter::ComputeShaderInvocations;
    for (name, _) in KERNELS {
        assert_eq!(
            capture.counters(name, invocations),
            [Some(KERNEL_INVOCATIONS); 3]
        );
        assert_eq!(
            (
                &capture.pipeline(name)["calls"],
                &capture.pipeline(name)["workgroup_size"]
            ),
            (&json!(3), &json!([64, 1, 1]))
        );
    }
    assert_eq!(
        capture.counters("compute", invocations),
        [Some(3 * KERNEL_INVOCATIONS); 3],
        "a label sums its commands"
    );
    assert_eq!(
        capture.counters("light, heavy, light", Counter::InputAssemblyVertices),
        [Some(9); 3]
    );
    assert_eq!(capture.counters("heavy", invocations), [None; 3]);
    assert_eq!(
        (capture.frames(), &capture.report["calibration"]["method"]),
        (3, &json!("calibrated"))
    );
    let totals: Vec<_> = capture.report["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pipeline| pipeline["per_frame_ns"].as_u64().unwrap())
        .collect();
    assert!(
        totals.len() == 7 && totals.is_sorted_by(|costlier, cheaper| costlier >= cheaper),
        "{totals:?}"
    );
}

fn spans_lie_between_submit_and_fence(bench: &mut Bench) {
    let (ran, capture) = bench.profile("", "known_work 4");
    let windows = &ran.outcomes()[0].windows;
    // An estimate is bounded by when the layer saw the work finish, which may be after the program
    // did.
    let slack_ns = if matches!(bench.stack, SwiftShader | Native) {
        capture.report["calibration"]["error_ns"].as_u64().unwrap()
    } else {
        0
    };
    for span in &capture.spans {
        let (time, [submit_ns, fence_ns]) = (span.interval(), windows[span.batch]);
        assert!(
            submit_ns <= time.start_ns && time.end_ns <= fence_ns + slack_ns,
            "{span:?} is outside {submit_ns}..{fence_ns}"
        );
    }
    let submits: Vec<_> = capture
        .cpu
        .iter()
        .filter(|span| span.activity == CpuActivity::Submit)
        .collect();
    assert_eq!(submits.len(), 4);
    for (submit, batch) in submits.iter().zip(&capture.batches) {
        assert!(
            submit.subject == batch.call
                && (submit.start_ns..submit.end_ns).contains(&batch.submitted_ns)
        );
    }
    let count = |activity| {
        capture
            .cpu
            .iter()
            .filter(|span| span.activity == activity)
            .count()
    };
    assert_eq!(
        (
            count(CpuActivity::Record),
            count(CpuActivity::CreatePipelines)
        ),
        (4, 7)
    );
}

fn a_driver_without_calibration_or_statistics_says_so(bench: &mut Bench) {
    let capture = bench.assert_harmless("known_work 2");
    capture.assert_unmeasured(json!({}), json!({ "no_statistics": 112 }));
    assert_eq!(capture.report["calibration"]["method"], "estimated");
    assert_contains(&capture.warnings(), "is estimated");
    assert!(
        capture.spans.iter().all(|span| span.statistics.is_empty())
            && capture.pipeline("heavy").get("statistics").is_none()
    );
    assert_eq!(capture.of(Category::Draw).len(), 106);
}

fn validation_is_on_and_below_the_layer(bench: &mut Bench) {
    let (ran, _) = bench
        .set("VK_LOADER_DEBUG", "layer")
        .profile("", "planted_errors");
    let ids = Vec::from_iter(ran.validation_messages().into_keys());
    assert_eq!(
        ids,
        [
            "SYNC-HAZARD-WRITE-AFTER-READ",
            "VUID-vkCmdSetLineWidth-lineWidth-00788"
        ]
    );
    let order = ran
        .stderr
        .split("vkCreateDevice layer callstack setup to:")
        .nth(1)
        .unwrap();
    assert!(
        order.find("VK_LAYER_TICKLINE_profiler").unwrap()
            < order.find("VK_LAYER_KHRONOS_validation").unwrap(),
        "{order}"
    );
}

fn pipeline_identity_is_the_same_on_other_drivers(bench: &mut Bench) {
    let ids = |bench: &mut Bench| {
        let (_, capture) = bench.profile("", "known_work 1");
        Vec::from_iter(
            KERNELS
                .iter()
                .map(|(name, _)| *name)
                .chain(DRAWS)
                .map(|name| capture.pipeline(name)["id"].to_string()),
        )
    };
    let here = ids(bench);
    assert_eq!(here, ids(&mut Bench::new(SwiftShader)));
    assert_eq!(std::collections::BTreeSet::from_iter(&here).len(), 6);
}

/// Each frame has a new command buffer from a new pool, so the layer has no earlier recording to
/// size it by.
fn warm_draws_allocate_nothing(bench: &mut Bench) {
    let (ran, _) = bench
        .without_validation()
        .without_rasteriser_threads()
        .probe("allocations")
        .profile("", "many_draws 3000 12 100");
    let counts: Vec<u64> = ran
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("tickline: allocations ")?.parse().ok())
        .collect();
    assert!(
        counts.len() == 14 && counts[1] > 0,
        "the first frame has to allocate: {counts:?}"
    );
    assert_eq!(counts[10..13], [0; 3], "{counts:?}");
}
