//! `cargo xtask fuzz`.

use crate::debian;
use crate::shell::{self, cargo, root};
use anyhow::Result;
use std::fs;
use std::process::Command;

/// Without a sanitizer, which would need a nightly compiler. The code under test has no `unsafe`.
pub fn run(target: &str, seconds: u32) -> Result<()> {
    if target == "scanner" {
        seed_scanner()?;
    }
    let build = "fuzz run --fuzz-dir validation/fuzz --sanitizer none --features libfuzzer";
    let limits = format!("-max_len=16384 -len_control=0 -timeout=20 -max_total_time={seconds}");
    shell::run(
        cargo()
            .args(build.split(' '))
            .args([target, "--"])
            .args(limits.split(' ')),
    )
}

/// A fuzzer would take for ever to come upon a binary by itself. So it starts from a module, and
/// from an object file and a library that embed it, for Linux and for Windows.
fn seed_scanner() -> Result<()> {
    debian::install(&["binutils", "binutils-mingw-w64-x86-64"])?;
    let corpus = root().join("validation/fuzz/corpus/scanner");
    let module = "work.comp.spv";
    fs::create_dir_all(&corpus)?;
    fs::copy(
        root().join("shaders/spirv").join(module),
        corpus.join(module),
    )?;
    for linker in ["ld", "x86_64-w64-mingw32-ld"] {
        for kind in ["--relocatable", "--shared"] {
            let output = format!("{linker}{kind}");
            let arguments = [kind, "--format=binary", module, "-o", &output];
            shell::run(Command::new(linker).current_dir(&corpus).args(arguments))?;
        }
    }
    Ok(())
}
