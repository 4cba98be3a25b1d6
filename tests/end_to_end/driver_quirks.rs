//! What single drivers do with queries, as the simulated driver imitates it.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::Counter::{ComputeShaderInvocations, FragmentShaderInvocations};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Simulated] =>
        anv_keeps_the_view_mask, nvk_leaves_stale_counts, anv_stalls_at_statistics,
    );
    tests!(suite, LAVAPIPES => constants_for_all_stages_crash_no_driver);
}

const BOTH_READBACKS: [&str; 2] = ["--readback host", "--readback copy"];

/// The simulated driver reports a write past a pool, and one over a neighbour's result.
fn anv_keeps_the_view_mask(bench: &mut Bench) {
    bench.simulate(json!({ "driver": "anv" }));
    for flags in BOTH_READBACKS {
        let capture = bench.assert_harmless_with(flags, "buffers_after_multiview");
        assert_eq!(
            capture
                .assert_all_measured()
                .counters("kernel", ComputeShaderInvocations),
            [Some(64); 2415]
        );
    }
}

fn nvk_leaves_stale_counts(bench: &mut Bench) {
    let mut fragments = |driver, flags| {
        let capture = bench
            .simulate(json!({ "driver": driver }))
            .assert_harmless_with(flags, "multiview");
        capture
            .assert_all_measured()
            .counters("both views", FragmentShaderInvocations)
    };
    for flags in BOTH_READBACKS {
        assert_eq!(fragments("nvk", flags), fragments("plain", flags));
    }
}

fn anv_stalls_at_statistics(bench: &mut Bench) {
    bench.simulate(json!({ "driver": "anv" }));
    let mut is_warned = |flags| {
        bench
            .profile(flags, "secondaries")
            .1
            .warnings()
            .contains("ran one at a time")
    };
    assert_eq!([is_warned(""), is_warned("--no-stats")], [true, false]);
}

/// lavapipe 22 would crash as the statistics query of the dispatch begins.
fn constants_for_all_stages_crash_no_driver(bench: &mut Bench) {
    let shader = bench.compile_shader(
        "fill.comp",
        &kernel("void main() { c[gl_GlobalInvocationID.x] = 2; }"),
        "",
    );
    let program =
        bench.given_shaders(json!({ "steps": [{ "name": "fill", "shaders": [shader] }] }));
    let uncounted = if bench.stack.is_new() {
        json!({})
    } else {
        json!({ "driver_fault": 1 })
    };
    bench
        .assert_harmless(program)
        .assert_unmeasured(json!({}), uncounted);
}
