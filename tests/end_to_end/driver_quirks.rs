//! What single drivers do with queries, as the simulated driver imitates it.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::Counter::{ComputeShaderInvocations, FragmentShaderInvocations};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Simulated] =>
        anv_keeps_the_view_mask, nvk_leaves_stale_counts, anv_stalls_at_statistics,
    );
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
