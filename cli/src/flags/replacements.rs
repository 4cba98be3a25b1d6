//! The tool's part in `--replace`: it checks the files beforehand, and hears what became of them.

use anyhow::{Context, Result, anyhow, bail};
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
    // Which layouts a device allows is not known here, so the most lenient is taken.
    match Command::new("spirv-val")
        .args(["--scalar-block-layout", "--allow-localsizeid"])
        .arg(file)
        .output()
    {
        Ok(output) if !output.status.success() => {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!(
                "{} is not valid SPIR-V: {}",
                file.display(),
                said.lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
            )
        }
        _ => Ok(()),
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
