//! The tool's part in `--replace`: it checks the files beforehand, and hears what became of them.

use crate::output::text;
use anyhow::{Context, Result, anyhow, ensure};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use tickline_control::journal::{Event, ProcessEvent};
use tickline_control::settings::Replacement;

pub const KEY: &str = "replace";
pub const VARIABLE: &str = "TICKLINE_REPLACE";

/// Returns them with absolute paths, since the program may change its working folder.
pub fn checked(texts: &[String]) -> Result<Vec<Replacement>> {
    let mut all = Vec::new();
    for text in texts {
        let parsed = Replacement::parse_all(text.as_ref())
            .map_err(|expected| anyhow!("--replace is {text:?}, but must be {expected}"))?;
        for Replacement { id, file } in parsed {
            let file = std::path::absolute(with_home(&file.to_string_lossy()))?;
            check(&file)?;
            all.push(Replacement { id, file });
        }
    }
    Ok(all)
}

/// Not every shell expands a tilde after an equals sign.
pub fn with_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .zip(dirs::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// A driver may crash on an invalid module, and only the reference validator knows all the rules.
fn check(file: &Path) -> Result<()> {
    let code = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    tickline_spirv::check(&code).map_err(|cause| anyhow!("{} {cause}", file.display()))?;
    let Some(error) = validation_error(&code)? else {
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

/// Returns a sentence for each that the layer did not carry out.
pub fn failures(wanted: &[Replacement], events: &[ProcessEvent]) -> Vec<Failure> {
    let is_done = |wanted: &Replacement| {
        events
            .iter()
            .any(|it| matches!(&it.event, Event::Replaced { id } if *id == wanted.id))
    };
    let undone = wanted.iter().filter(|it| !is_done(it));
    let failure = |Replacement { id, .. }: &Replacement| {
        let cause = events.iter().find_map(|it| match &it.event {
            Event::ReplacementRefused { id: refused, cause } if refused == id => Some(cause),
            _ => None,
        });
        Failure {
            is_known_to_user: cause.is_some(),
            text: match cause {
                Some(cause) => format!("--replace {id} is refused: {cause}"),
                None => format!(
                    "--replace {id} changed nothing, since the program made no pipeline or module with that id"
                ),
            },
        }
    };
    undone.map(failure).collect()
}

pub struct Failure {
    pub text: String,
    /// The layer has said it already, on the program's standard error.
    pub is_known_to_user: bool,
}
