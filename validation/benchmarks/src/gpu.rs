//! Everything that should be tried on a real GPU, from the binaries that `cargo xtask kit` gathers.

use crate::measure::sibling;
use anyhow::{Context, Result, ensure};
use std::process::Command;

/// A part that fails does not keep the others from running.
pub fn run() -> Result<()> {
    let mut parts = [
        ("Doctor", Command::new(sibling("tickline")?)),
        (
            "End-to-end tests",
            Command::new(sibling("tests/end_to_end")?),
        ),
        ("Overhead", Command::new(std::env::current_exe()?)),
    ];
    parts[0].1.arg("doctor");
    parts[1]
        .1
        .env("TICKLINE_TEST_NATIVE", "1")
        .args(["--test-threads", "2"]);
    parts[2].1.args(["overhead", "--runs", "5"]);
    let mut failed = Vec::new();
    for (title, mut command) in parts {
        println!("\n## {title}\n");
        failed.extend((!command.status().context(title)?.success()).then_some(title));
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}
