//! Makes a checked module of a file with GLSL or SPIR-V.

use crate::output::text;
use crate::shader_sheet::compiler::{CompileErrors, Compiler, Glsl, stage_ending_of};
use anyhow::{Context, Result, anyhow, ensure};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns an absolute path, since the program may change its working folder. Compiled GLSL lies beside the layer, where
/// it outlasts the tool and a sandbox can see it.
pub fn module_file(file: &Path) -> Result<PathBuf> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let Some(ending) = stage_ending_of(file).filter(|_| !tickline_spirv::is_spirv(&bytes)) else {
        check(file, &bytes)?;
        return Ok(std::path::absolute(file)?);
    };
    ensure!(
        !bytes.contains(&0),
        "{} is not text in UTF-8, and no SPIR-V either. Save it as UTF-8",
        file.display()
    );
    let glsl = Glsl {
        path: file,
        ending,
        text: &String::from_utf8_lossy(&bytes),
    };
    let modules = Compiler::find()?
        .for_each_version(&glsl)
        .map_err(|error| match error.downcast::<CompileErrors>() {
            Ok(errors) => {
                errors.0.iter().for_each(|it| text::say(it));
                anyhow!("{} does not compile", file.display())
            }
            Err(other) => other,
        })?;
    let path = crate::layer::unpack()?.join(format!(
        "{:016x}.spv",
        tickline_spirv::Fingerprint::of(&modules).whole
    ));
    std::fs::write(&path, modules).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// A driver may crash on an invalid module, and only the reference validator knows all the rules.
fn check(file: &Path, bytes: &[u8]) -> Result<()> {
    let versions = tickline_spirv::versions_in(bytes)
        .map_err(|cause| anyhow!("{} {cause}", file.display()))?;
    let Some(error) = validation_error(versions[0])? else {
        return Ok(());
    };
    ensure!(
        comes_from_old_validator(&error),
        "{} is not valid SPIR-V: {error}",
        file.display()
    );
    text::say(&format!(
        "{} was not validated, since it is newer than the installed spirv-val ({error})",
        file.display()
    ));
    Ok(())
}

/// Returns the first line of what `spirv-val` says against a module, if it is installed.
fn validation_error(code: &[u8]) -> Result<Option<String>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(&tickline_spirv::without_source_language(code))?;
    input.rewind()?;
    // Which layouts a device allows is not known here, so the most lenient is taken.
    let output = Command::new("spirv-val")
        .args(["--scalar-block-layout", "--allow-localsizeid", "-"])
        .stdin(input)
        .output();
    Ok(output.ok().filter(|it| !it.status.success()).map(|output| {
        let said = String::from_utf8_lossy(&output.stderr);
        let first_line = said.lines().next().unwrap_or_default();
        first_line.trim_start_matches("error: ").into()
    }))
}

/// Whether the validator has stopped at a number that a later revision of SPIR-V defines, as in
/// "line 2: Invalid capability operand: 6022".
fn comes_from_old_validator(error: &str) -> bool {
    let Some((what, Ok(number))) = error.rsplit_once(": ").map(|(what, it)| (what, it.parse()))
    else {
        return false;
    };
    match what.split_once("Invalid ").map(|(_, kind)| kind) {
        Some("capability operand") => spirv::Capability::from_u32(number).is_some(),
        Some("execution mode operand") => spirv::ExecutionMode::from_u32(number).is_some(),
        Some("decoration operand") => spirv::Decoration::from_u32(number).is_some(),
        Some("opcode") => spirv::Op::from_u32(number).is_some(),
        _ => false,
    }
}
