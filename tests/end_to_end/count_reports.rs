//! What the tool makes of counts: the heat map, the bounds and the gate.

use crate::counts::BRANCHES;
use crate::rig::*;
use serde_json::{Value, json};
use std::path::Path;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26] => shader_leads_with_the_hottest_code, the_page_has_the_roofline_and_the_listing);
    tests!(suite, &[Lavapipe22] => more_work_fails_the_gate_and_names_its_line);
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] => planted_kernels_get_their_bounds);
}

fn capture_branches(bench: &mut Bench, flags: &str) -> Capture {
    let source = BRANCHES.replace("return x;", "return x; // <b>\u{1b}[31m");
    let shader = bench.compile_shader("branches.comp", &kernel(&source), "-g");
    let program = bench.given_shaders(json!({ "frames": 12, "steps": [{ "name": "branches", "shaders": [shader], "sizes": [64] }] }));
    bench.profile(flags, program).1
}

fn shader_leads_with_the_hottest_code(bench: &mut Bench) {
    let capture = capture_branches(bench, "--counts");
    let short = bench
        .run(&format!("tickline shader {} branches", capture.file))
        .succeeded()
        .stdout;
    let at = |part: &str| {
        short
            .find(part)
            .unwrap_or_else(|| panic!("{part} is not in {short}"))
    };
    assert!(
        at("Its hottest line is branches.comp:14") < at("Hottest loops")
            && at("Hottest lines") < at("\nGPU time ")
    );
    assert!(
        !short.contains("shared float tile") && short.contains("--code prints"),
        "{short}"
    );
    let long = bench
        .run(&format!("tickline shader {} branches --code", capture.file))
        .succeeded()
        .stdout;
    assert_contains(&long, "… 3 lines that never ran");
    assert!(
        long.contains("shared float tile") && !long.contains("sqrt") && !long.contains('\u{1b}'),
        "{long}"
    );

    let plain = capture_branches(bench, "");
    assert!(plain.pipeline("branches")["counts"].is_null());
    for command in ["report", "shader"] {
        let subject = if command == "shader" { "branches" } else { "" };
        assert_contains(
            &bench
                .run(&format!("tickline {command} {} {subject}", plain.file))
                .stdout,
            "A capture with --counts",
        );
    }
}

fn the_page_has_the_roofline_and_the_listing(bench: &mut Bench) {
    let capture = capture_branches(bench, "--counts");
    bench
        .run(&format!(
            "tickline report {} --html page.html",
            capture.file
        ))
        .succeeded();
    let id = capture.pipeline("branches")["id"].as_str().unwrap();
    let mut browser = Browser::open_file(bench, "page.html");
    browser.await_text(
        "#roofline:not([hidden])",
        "until `tickline doctor` has measured",
    );
    browser.go_to(&format!("pipeline={id}"));
    browser.await_text("#listings", "3 lines that never ran");
    let listing = |browser: &mut Browser| browser.texts("#listings tr").join("\n");
    assert!(!listing(&mut browser).contains("sqrt"));
    browser.click("#listings .fold button");
    assert_contains(&listing(&mut browser), "x = sqrt(x);");
    assert_contains(&listing(&mut browser), "return x; // <b>");
    let hottest = browser.texts("#listings tr[style*='--heat: 60%']");
    assert!(
        hottest.len() == 1 && hottest[0].contains("fma("),
        "{hottest:?}"
    );
    browser.assert_no_faults();
}

fn more_work_fails_the_gate_and_names_its_line(bench: &mut Bench) {
    let capture = |bench: &mut Bench, source: &str, debug_info: &str| {
        let changing = bench.compile_shader("changing.comp", &kernel(source), debug_info);
        let fixed = bench.compile_shader(
            "fixed.comp",
            &kernel("void main() { c[gl_GlobalInvocationID.x] = 1; }"),
            "",
        );
        let steps = [("changing", changing), ("fixed", fixed)]
            .map(|(name, shader)| json!({ "name": name, "shaders": [shader], "sizes": [4] }));
        let program = bench.given_shaders(json!({ "frames": 5, "steps": steps }));
        bench
            .without_validation()
            .profile("--counts=all", program)
            .1
            .file
    };
    let slower = format!(
        "// A line that moves all others.\n{}",
        BRANCHES.replace(
            "x = halved(x, id);",
            "x = halved(x, id);\nx += length(vec4(b[0], b[1], b[2], x) * x);"
        )
    );
    for debug_info in ["-g0", "-g"] {
        let [old, new] = [BRANCHES, &slower].map(|source| capture(bench, source, debug_info));
        let failed = bench.run(&format!("tickline compare {old} {new} --fail-over 2"));
        assert_eq!(failed.code, Some(1));
        assert_contains(&failed.stderr, "more work by over 2%");
        assert!(
            failed.stderr.contains("changing") && !failed.stderr.contains("fixed"),
            "{}",
            failed.stderr
        );
        assert_contains(&failed.stdout, "This measures work, not time.");
        let comparison = bench.json(&format!("tickline compare {old} {new} --json"));
        let grown = &comparison["pipelines"][0];
        assert_eq!(
            grown["work"]["flops"]["new"].as_f64().unwrap()
                - grown["work"]["flops"]["old"].as_f64().unwrap(),
            64.0 * (4.0 + 8.0 + 1.0)
        );
        let [line] = &grown["lines"].as_array().unwrap()[..] else {
            panic!("{grown:#}")
        };
        assert_contains(line["text"].as_str().unwrap(), "length(");
        assert_contains(&failed.stdout, line["place"].as_str().unwrap());
        bench
            .run(&format!("tickline compare {new} {old} --fail-over 0"))
            .succeeded();
    }

    let old = capture(bench, BRANCHES, "-g");
    let mut other = Bench::new(Lavapipe26);
    let again = capture(&mut other, BRANCHES, "-g");
    let same = bench.json(&format!(
        "tickline compare {old} {} --fail-over 0 --json",
        other.path(&again).display()
    ));
    assert_eq!(
        (&same["measure"], &same["frame"]["ratio"]),
        (&json!("work"), &json!(1.0))
    );
    let timed = capture_branches(bench, "").file;
    bench
        .run(&format!("tickline compare {old} {timed}"))
        .failed_with("Capture both sides in the same way");
}

/// Two workgroups fill lavapipe's two threads. `doctor` rightly finds that one does where the machine
/// has only one core to spare just then, which the verdicts of this test must not hang on.
fn state_that_two_groups_fill(peaks_file: &Path) {
    let mut peaks: Value = serde_json::from_slice(&std::fs::read(peaks_file).unwrap()).unwrap();
    for device in peaks.as_object_mut().unwrap().values_mut() {
        device["filling_groups"] = json!(2);
    }
    std::fs::write(peaks_file, peaks.to_string()).unwrap();
}

fn planted_kernels_get_their_bounds(bench: &mut Bench) {
    let chain = |rounds: &str| {
        format!(
            "void main() {{ uint id = gl_GlobalInvocationID.x; float x = a[id];
        for (uint i = 0; i < {rounds}; i++) {{ x = fma(x, 0.5, 0.25); x = fma(x, 0.75, 0.125); }}
        c[id] = x; }}"
        )
    };
    let stream =
        "void main() { uint id = gl_GlobalInvocationID.x; c[id] = a[id] + b[id]; }".to_owned();
    let kernels = [
        ("memory", stream, 32_768),
        ("arithmetic", chain("2000"), 128),
        ("launch", chain("30000"), 1),
        ("divergence", chain("(id % 8 == 0 ? 2000 : 1)"), 128),
    ];
    let step = |(name, source, groups): &(&str, String, u32)| json!({ "name": name, "shaders": [bench.compile_shader(&format!("{name}.comp"), &kernel(source), "-g")], "sizes": [groups] });
    let program = bench.given_shaders(
        json!({ "frames": 12, "bytes": 8 << 20, "steps": kernels.each_ref().map(step) }),
    );
    bench.without_validation().set("LP_NUM_THREADS", "2");
    let (_, capture) = bench.profile("--counts", program);
    assert_eq!(capture.pipeline("memory")["bound"], "unknown");
    assert_contains(
        &bench
            .run(&format!("tickline report {}", capture.file))
            .stdout,
        "`tickline doctor` measures",
    );

    bench.run("tickline doctor").succeeded();
    let peaks_file = bench.path("home/.cache/tickline/peaks.json");
    state_that_two_groups_fill(&peaks_file);
    let (_, later) = bench.profile("--counts", program);
    let earlier = Capture::read(bench, &capture.file);
    // A capture that was made after `doctor` keeps the peaks, and so needs none on the machine that reads it.
    std::fs::remove_file(peaks_file).unwrap();
    for capture in [earlier, Capture::read(bench, &later.file)] {
        for (name, ..) in &kernels {
            assert_eq!(
                capture.pipeline(name)["bound"],
                *name,
                "{:#} {:#}",
                capture.pipeline(name)["counts"],
                capture.report["devices"][0]["peaks"]
            );
        }
    }
    let said = bench
        .run(&format!("tickline shader {} divergence", later.file))
        .stdout;
    assert_contains(
        &said,
        "of the lanes are active in the loop at divergence.comp:4",
    );
}
