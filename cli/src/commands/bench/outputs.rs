//! Judges what the runs have printed.

use crate::platform;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use tickline_analysis::units::abridged;

/// What the runs of one variant have printed. Times and paths differ from run to run, and so are not in all.
#[derive(Default)]
pub struct Printed {
    runs: u32,
    in_all: BTreeSet<String>,
    in_any: BTreeSet<String>,
}

impl Printed {
    pub fn add(&mut self, log: &Path) -> Result<()> {
        let bytes = std::fs::read(log).with_context(|| format!("cannot read {}", log.display()))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = BTreeSet::from_iter(
            text.lines()
                .filter(|it| !it.starts_with("tickline: "))
                .map(String::from),
        );
        self.in_all = if self.runs == 0 {
            lines.clone()
        } else {
            &self.in_all & &lines
        };
        self.in_any.extend(lines);
        self.runs += 1;
        Ok(())
    }

    /// Returns a line that it always prints and the other never does, if it repeats itself.
    fn own_line<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        self.in_all
            .difference(&other.in_any)
            .next()
            .filter(|_| self.runs > 1)
            .map(String::as_str)
    }
}

/// Each side has its name.
pub fn warning(
    [(old, of_old), (new, of_new)]: [(&str, &Printed); 2],
    is_anonymous: bool,
) -> Option<String> {
    let [old_line, new_line] = [of_old.own_line(of_new)?, of_new.own_line(of_old)?].map(abridged);
    let example = if is_anonymous {
        String::new()
    } else {
        format!(", as in \"{old_line}\" against \"{new_line}\"")
    };
    Some(format!(
        "{old} and {new} print different output, although each repeats itself{example}. If that is a result, they do not do the same work."
    ))
}

/// Runs the user's command with a run's output as its input. Returns words that complete "The run…" if that fails.
pub fn check(command: &OsStr, variant: &str, log: &Path) -> Result<Option<String>> {
    let mut shell = platform::shell(command);
    shell
        .env("TICKLINE_VARIANT", variant)
        .env("TICKLINE_LOG", log)
        .stdin(File::open(log)?)
        .stdout(std::io::stderr());
    let status = shell
        .status()
        .context("cannot run the command of --check")?;
    Ok((!status.success()).then(|| format!("did not pass --check ({status})")))
}
