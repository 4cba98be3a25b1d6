//! The commands of the README and the guides, as they stand there. `comparing` runs those of the
//! guide to drivers, `engines` those for Godot and IREE, and `wine` those for Steam.

use crate::rig::*;
use std::os::unix::fs::PermissionsExt;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        the_readme, a_server_without_a_display, every_link_leads_somewhere,
    );
    tests!(suite, needs TheMachineAlone, &[Lavapipe22] => a_gate_in_ci, the_first_investigation);
}

pub fn write_program(bench: &Bench, name: &str, script: &str) {
    std::fs::create_dir_all(bench.path(name).parent().unwrap()).unwrap();
    bench.write(name, format!("#!/bin/bash\n{script}\n"));
    std::fs::set_permissions(bench.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn the_readme(bench: &mut Bench) {
    let _display = Display::start(bench);
    let page = bench
        .without_validation()
        .shell(&code_blocks("README.md", "sh")[0])
        .succeeded()
        .stdout;
    assert_contains(&page, "300 draws");
}

fn the_first_investigation(bench: &mut Bench) {
    const PAGE: &str = "docs/first-investigation.md";

    let blocks = code_blocks(PAGE, "sh");
    let outputs = blocks.iter().map(|block| bench.shell(block).succeeded());
    let outputs = Vec::from_iter(outputs);
    let [report, frame, shader, trial] = &outputs[..] else {
        panic!("the page has four steps");
    };
    let has_line = |ran: &Ran, parts: &[&str]| {
        let mut lines = ran.stdout.lines();
        let found = lines.any(|line| parts.iter().all(|part| line.contains(part)));
        assert!(found, "no line has {parts:?}:\n{}", ran.stdout);
    };
    assert_eq!(report.validation_messages(), Default::default());
    has_line(report, &["Frame 13 took", "\"light probes\" of frame 12"]);
    has_line(frame, &["refresh probes"]);
    assert!(bench.path("demo.html").exists());

    for line in code_blocks(PAGE, "glsl")[0].lines() {
        has_line(shader, &[line]);
    }
    has_line(trial, &["fixed.comp", "faster", "identical"]);
}

fn a_server_without_a_display(bench: &mut Bench) {
    write_program(bench, "solver", "exec tickline-workload three_kernels 12");
    let page = bench
        .without_validation()
        .shell(&code_blocks("docs/guides/server.md", "sh").concat())
        .succeeded()
        .stdout;
    assert!(
        page.contains("\nlighting ")
            && page.contains("frame 10\n")
            && bench.path("solver.html").exists(),
        "{page}"
    );
}

fn a_gate_in_ci(bench: &mut Bench) {
    let [gate, gate_on_work] = &code_blocks("docs/guides/ci.md", "sh")[..] else {
        panic!("the guide has two gates")
    };
    bench.without_validation().without_rasteriser_threads();
    for (percent, status) in [(0, 0), (100, 1)] {
        write_program(bench, "old/demo", "exec tickline-workload three_kernels 40");
        write_program(
            bench,
            "new/demo",
            &format!("EXTRA_COST_PERCENT={percent} exec tickline-workload three_kernels 40"),
        );
        let ran = bench.shell(&format!(
            "rm -rf captures comparison.html\n{}",
            gate.replace("--frames 300", "--frames 6")
                .replace("--runs 9", "--runs 6")
        ));
        assert_eq!(ran.code, Some(status), "{}", ran.stderr);
        let on_work = bench.shell(&format!(
            "rm -f *.tkl\n{}",
            gate_on_work.replace("=all", "=all --frames 3")
        ));
        assert_eq!(on_work.code, Some(status), "{}", on_work.stderr);
        assert_contains(
            &std::fs::read_to_string(bench.path("comparison.md")).unwrap(),
            if status == 0 {
                "| GPU time |"
            } else {
                "| lighting |"
            },
        );
    }
}

fn every_link_leads_somewhere(bench: &mut Bench) {
    let found = bench
        .run_words(&[
            "find",
            source("README.md").to_str().unwrap(),
            source("CHANGELOG.md").to_str().unwrap(),
            source("docs").to_str().unwrap(),
            "-name",
            "*.md",
        ])
        .stdout;
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(['`', ',', '\'', '?'], "")
    };
    for page in found.lines().map(std::path::Path::new) {
        for link in std::fs::read_to_string(page)
            .unwrap()
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.into()
            } else {
                page.with_file_name(file)
            };
            let has_section = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == section)
            };
            assert!(
                link.starts_with("https:")
                    || (target.exists() && (section.is_empty() || has_section())),
                "{link} in {page:?}"
            );
        }
    }
}
