//! `tickline bench --bundle`, between two of RADV's chips.

use crate::rig::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[RadvVangogh] => it_holds_what_a_maintainer_needs, an_anonymous_one_holds_no_name);
}

/// Unpacks it into `out`, and returns what the tool said.
fn make(bench: &mut Bench, flags: &str) -> String {
    let variants = "--env deck=AMDGPU_GPU_ID=vangogh --env vega=AMDGPU_GPU_ID=vega10";
    let line = format!(
        "tickline bench {variants} --runs 2 --bundle bug.zip {flags} -- tickline-workload three_kernels 3"
    );
    let ran = bench.without_validation().run(&line).succeeded();
    bench.run("unzip -q bug.zip -d out").succeeded();
    assert!(
        !ran.stdout.to_lowercase().contains("hash"),
        "{}",
        ran.stdout
    );
    ran.stderr
}

fn it_holds_what_a_maintainer_needs(bench: &mut Bench) {
    assert_contains(&make(bench, ""), "bug.zip holds 4 captures");
    let read = |pattern: &str| {
        bench
            .shell(&format!("cat out/{pattern}"))
            .succeeded()
            .stdout
    };
    let summary = read("summary.md").replace('\\', "");
    for part in [
        "VANGOGH",
        "VEGA10",
        "Mesa 25",
        "Kernel: Linux ",
        "CPU: ",
        "Command: tickline-workload three_kernels 3",
        "AMDGPU_GPU_ID=vega10",
    ] {
        assert_contains(&summary, part);
    }
    for file in bench
        .shell("cd out; find * -type f ! -name summary.md")
        .stdout
        .lines()
    {
        assert_contains(&summary, &format!("- {file}\n"));
    }
    assert_contains(&read("pipelines/vega/*/figures.diff"), "Subgroups per SIMD");
    assert_contains(
        &read("pipelines/vega/*/disassembly.diff"),
        "--- deck\n+++ vega\n",
    );
    assert_contains(&read("pipelines/vega/*/new/pipeline.txt"), "0 = 1600");
    assert_contains(&read("pipelines/vega/*/new/dispatches.txt"), "x1x1 groups");
    assert_contains(&read("logs/vega/*1.log"), "OUTCOME");
    bench
        .shell("for module in out/pipelines/vega/*/*/*.spv; do spirv-val $module; done")
        .succeeded();
    // Only the warm-ups have compiled anything for the disassembly.
    assert_eq!(
        bench
            .shell("grep -l 'a second time' bench-*/*/*.log")
            .succeeded()
            .stdout,
        "bench-tickline-workload/deck/warm-up.log\nbench-tickline-workload/vega/warm-up.log\n"
    );
    let sent = bench.json("cat out/comparison.json");
    let again = bench.json("tickline compare --json out/captures/deck out/captures/vega");
    assert_eq!(again["pipelines"], sent[0]["pipelines"]);
}

fn an_anonymous_one_holds_no_name(bench: &mut Bench) {
    make(bench, "--anonymous --level verbose");
    let folder = bench.path("").display().to_string();
    let found = bench.shell(&format!("find out -name '*.spv'; grep -r -l -e workload' 'three -e tickline-workload -e lighting -e AMDGPU_GPU -e {folder} out || true"));
    assert_eq!(found.succeeded().stdout, "");
    bench
        .shell("ls out/pipelines/vega/*/figures.diff")
        .succeeded();
}
