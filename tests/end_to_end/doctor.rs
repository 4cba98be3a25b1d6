//! `tickline doctor`.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs TheMachineAlone, &[SimulatedCopying] => it_measures_a_drifting_clock);
    tests!(suite, needs TheMachineAlone, &[SwiftShader] => it_says_what_a_driver_lacks);
    tests!(suite, needs TheMachineAlone, &[Lavapipe26, RadvVangogh] =>
        it_checks_whether_a_host_read_blocks,
    );
    tests!(suite, &[Lavapipe22] => it_says_how_to_mend_the_set_up);
}

fn it_measures_a_drifting_clock(bench: &mut Bench) {
    bench
        .without_validation()
        .simulate(json!({ "valid_bits": 36, "period_ns": 52.083, "drift_ppm": 400, "vendor_id": 0x5143, "admits_to_software": true }));
    let found: Value =
        serde_json::from_str(&bench.run("tickline doctor --json").succeeded().stdout).unwrap();
    let device = &found["devices"][0];
    assert_eq!(
        (&device["name"], &device["calibration"]["method"]),
        (&json!("Simulated GPU"), &json!("calibrated"))
    );
    assert!(
        (device["drift_ppm"].as_f64().unwrap() - 400.0).abs() < 10.0,
        "{device}"
    );
    assert_eq!(
        [
            &device["statistics_are_exact"],
            &device["blames_right_draw"],
            &device["tiling"]
        ],
        [true; 3]
    );
    assert!(
        [
            "timestamp_cost_ns",
            "statistics_cost_ns",
            "statistics_distortion",
            "run_to_run_ratio"
        ]
        .iter()
        .all(|figure| device[figure].is_f64()),
        "{device}"
    );
}

fn it_checks_whether_a_host_read_blocks(bench: &mut Bench) {
    let found: Value = serde_json::from_str(
        &bench
            .without_validation()
            .run("tickline doctor --json")
            .stdout,
    )
    .unwrap();
    assert_eq!(
        found["devices"][0]["host_read_blocks"],
        bench.stack == Lavapipe26,
        "{found:#}"
    );
}

fn it_says_what_a_driver_lacks(bench: &mut Bench) {
    let page = bench
        .without_validation()
        .run("tickline doctor")
        .succeeded()
        .stdout;
    for part in [
        "run `tickline install`",
        "estimated",
        "cannot be measured without calibration",
        "this device has none",
        "the right draw is blamed",
    ] {
        assert_contains(&page, part);
    }
}

fn it_says_how_to_mend_the_set_up(bench: &mut Bench) {
    bench
        .without_validation()
        .run("tickline install")
        .succeeded();
    std::fs::remove_file(bench.path("home/.local/share/tickline/libVkLayer_tickline.so")).unwrap();
    let ran = bench.run("env VK_DRIVER_FILES=/no/such/driver.json TICKLINE=yes tickline doctor");
    assert_eq!(ran.code, Some(1));
    for part in [
        "found, so TICKLINE=1 enables it",
        "missing its library",
        "exactly 1",
        "Install your GPU's Vulkan driver",
    ] {
        assert_contains(&ran.stdout, part);
    }
    let ran = bench.run("env TICKLINE_DISABLE=1 tickline doctor");
    assert_eq!(ran.code, Some(1));
    assert_contains(&ran.stdout, "TICKLINE_DISABLE is set");
}
