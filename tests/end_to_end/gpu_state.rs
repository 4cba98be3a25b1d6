//! The GPU's sensors, from trees of files as the kernel documents them and from a stand-in for
//! NVML.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs Namespaces, &[Simulated] =>
        each_vendors_files_are_read, a_sleeping_gpu_is_left_alone, nvml_is_read, differing_sides_are_warned_of,
    );
}

const GPU: &str = "pci/0000:03:00.0";
const AMD: &str = "hwmon/hwmon4/freq1_input=2400000000 hwmon/hwmon4/freq2_input=1000000000 hwmon/hwmon4/temp1_input=71000
    hwmon/hwmon4/temp1_crit=100000 hwmon/hwmon4/power1_average=180000000 hwmon/hwmon4/power1_cap=250000000";

/// Makes the tree of the simulated GPU, which is awake unless the files say otherwise.
fn install(bench: &mut Bench, driver: &str, vendor: u32, files: &str) {
    let _ = std::fs::remove_dir_all(bench.path("pci"));
    let all = format!("vendor={vendor:#06x} device=0x0000 power/runtime_status=active {files}");
    for (name, value) in all
        .split_whitespace()
        .map(|file| file.split_once('=').unwrap())
    {
        std::fs::create_dir_all(bench.path(GPU).join(name).parent().unwrap()).unwrap();
        bench.write(&format!("{GPU}/{name}"), format!("{value}\n"));
    }
    std::os::unix::fs::symlink(
        format!("../drivers/{driver}"),
        bench.path(GPU).join("driver"),
    )
    .unwrap();
    bench
        .without_validation()
        .simulate(json!({ "vendor_id": vendor }));
}

fn over_the_tree(bench: &Bench, line: &str) -> Ran {
    bench
        .run(&format!(
            "bwrap --dev-bind / / --tmpfs /sys/bus --ro-bind pci /sys/bus/pci/devices {line}"
        ))
        .succeeded()
}

/// Returns the figures and the limits that the capture has, and its warnings.
fn state(bench: &Bench) -> (Value, String) {
    let _ = std::fs::remove_file(bench.path("state.tkl"));
    over_the_tree(
        bench,
        "tickline run -o state.tkl -- tickline-workload paced 120 10",
    );
    let capture = Capture::read(bench, "state.tkl");
    assert_eq!(capture.report["complete"], true);
    let state = &capture.report["devices"][0]["gpu_state"];
    (
        json!([
            state["clock_mhz"],
            state["memory_clock_mhz"],
            state["temperature_c"],
            state["power_w"],
            state["throttled"]
        ]),
        capture.warnings(),
    )
}

fn each_vendors_files_are_read(bench: &mut Bench) {
    let i915 = "drm/card1/gt_act_freq_mhz=1100 drm/card1/gt/gt0/throttle_reason_pl1=1 drm/card1/gt/gt0/throttle_reason_thermal=0";
    let xe = "tile0/gt0/freq0/act_freq=2050 tile0/gt0/freq0/throttle/reason_thermal=1 hwmon/hwmon2/temp2_input=95000";
    // The counter stands still, which is a power of 0. A unit test has the arithmetic.
    let i915 = format!("{i915} hwmon/hwmon2/energy1_input=5000000");
    let cases = [
        (
            "amdgpu",
            0x1002,
            AMD.to_owned(),
            json!([2400, 1000, 71, 180, {}]),
            None,
        ),
        (
            "amdgpu",
            0x1002,
            AMD.replace("=180", "=249"),
            json!([2400, 1000, 71, 249, { "power": 1.0 }]),
            Some("echo profile_standard | sudo tee /sys/bus/pci/devices/0000:03:00.0/"),
        ),
        (
            "i915",
            0x8086,
            i915,
            json!([1100, null, null, 0, { "power": 1.0 }]),
            Some("gt_min_freq_mhz"),
        ),
        (
            "xe",
            0x8086,
            xe.into(),
            json!([2050, null, 95, null, { "heat": 1.0 }]),
            Some("min_freq max_freq"),
        ),
    ];
    for (driver, vendor, files, expected, command) in cases {
        install(bench, driver, vendor, &files);
        let (found, warnings) = state(bench);
        assert_eq!(
            (found, warnings.contains("held back")),
            (expected, command.is_some())
        );
        assert_contains(&warnings, command.unwrap_or(""));
    }
}

fn a_sleeping_gpu_is_left_alone(bench: &mut Bench) {
    install(
        bench,
        "amdgpu",
        0x1002,
        &format!("{AMD} power/runtime_status=suspended"),
    );
    assert_eq!(state(bench).0, json!([null, null, null, null, null]));
}

fn nvml_is_read(bench: &mut Bench) {
    install(bench, "nvidia", 0x10de, "");
    let library = source("validation/programs/fake_nvml.c");
    bench
        .run(&format!(
            "env -u LD_LIBRARY_PATH cc -Wall -Werror -shared -fPIC -o libnvidia-ml.so.1 {}",
            library.display()
        ))
        .succeeded();
    bench.set(
        "LD_LIBRARY_PATH",
        std::env::join_paths([installed("conda/vulkan-only"), bench.path("")]).unwrap(),
    );
    let (found, warnings) = state(bench);
    assert_eq!(found, json!([1500, 9000, 91, 250, { "heat": 1.0 }]));
    assert_contains(&warnings, "--lock-gpu-clocks=1200,1200");
}

fn differing_sides_are_warned_of(bench: &mut Bench) {
    install(bench, "amdgpu", 0x1002, AMD);
    bench.write("program.sh", format!("echo ${{MHZ}}000000 > {GPU}/hwmon/hwmon4/freq1_input; exec tickline-workload paced 60 10"));
    let ran = over_the_tree(
        bench,
        "tickline bench --env cool=MHZ=2400 --env slow=MHZ=1800 --runs 1 --json -- sh program.sh",
    );
    for part in [
        "The GPU was in another state: 1800 MHz",
        "against 2400 MHz",
        "profile_standard",
    ] {
        assert_contains(&ran.stdout, part);
    }
    crate::reports::assert_documented(&serde_json::from_str(&ran.stdout).unwrap(), "docs/json.md");
}
