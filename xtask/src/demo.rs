//! `cargo xtask demo`: the shortest way from a fresh clone to a report.

use crate::shell::{cargo, run, target};
use crate::{debian, rig};
use anyhow::Result;
use std::fs;
use std::process::Command;

/// These take out what the development profile has for the tests and for the next build.
const QUICKEST: [&str; 4] = [
    "profile.dev.debug=false",
    "profile.dev.incremental=false",
    "profile.dev.package.tickline-capture.opt-level=0",
    "profile.dev.package.tickline-symbols.opt-level=0",
];

pub fn show() -> Result<()> {
    debian::install(rig::DEMO_PACKAGES)?;
    build()?;
    let tool = target().join("debug/tickline");
    let folder = target().join("demo");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    let tickline = |arguments: &[&str]| {
        let mut command = Command::new(&tool);
        command.args(arguments).current_dir(&folder);
        command
    };
    run(tickline(&["run", "-o", "demo.tkl", "--"])
        .arg(&tool)
        .arg("demo"))?;
    run(&mut tickline(&["export", "demo.tkl", "-o", "demo.pftrace"]))?;
    run(&mut tickline(&["report", "demo.tkl"]))?;
    println!(
        "\nOpen {} in https://ui.perfetto.dev for the timeline.\n\
         docs/first-investigation.md goes on from here.",
        folder.join("demo.pftrace").display()
    );
    Ok(())
}

/// Neither the tool nor the layer is optimised, which changes no time on the GPU. Both commands name
/// both packages, so that the two share their dependencies.
fn build() -> Result<()> {
    let build = || {
        let mut cargo = cargo();
        cargo.args(["build", "--locked"]);
        cargo.args(QUICKEST.iter().flat_map(|setting| ["--config", setting]));
        cargo.args(["--package", "tickline", "--package", "tickline-layer"]);
        cargo
    };
    run(build().arg("--lib"))?;
    run(build()
        .args(["--bin", "tickline"])
        .env(
            "TICKLINE_BUILD_LAYER",
            target().join("debug/libVkLayer_tickline.so"),
        )
        .env("TICKLINE_BUILD_WITHOUT_32_BIT", "1"))
}
