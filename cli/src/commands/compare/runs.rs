//! Finds one side's runs in a file or a folder.

use crate::capture_file::{CaptureFile, cannot_read};
use crate::flags::selection::SelectionFlags;
use crate::output::text;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use tickline_analysis::compare::{Rounds, Side};
use tickline_analysis::report::Report;
use tickline_symbols::Symbols;

/// `bench` leaves this beside a variant's captures, so that `compare` comes to the same verdicts.
pub const ROUNDS_FILE: &str = "turns.json";

pub fn run_stem(round: u32) -> String {
    format!("run-{round:02}")
}

pub fn write_rounds(folder: &Path, rounds: &Rounds) -> Result<()> {
    let path = folder.join(ROUNDS_FILE);
    std::fs::write(&path, serde_json::to_vec(rounds)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Returns `None` unless each capture has the name of a round of its own.
fn read_rounds(folder: &Path, captures: &[&Path]) -> Option<Rounds> {
    let rounds: Rounds =
        serde_json::from_slice(&std::fs::read(folder.join(ROUNDS_FILE)).ok()?).ok()?;
    let round_of = |path: &&Path| {
        let stem = path.file_stem()?.to_str()?;
        stem.strip_prefix("run-")?
            .parse()
            .ok()
            .filter(|&round| run_stem(round) == stem)
    };
    let is_sound = (1..=rounds.plan.max_runs).contains(&rounds.plan.runs);
    Some(Rounds {
        numbers: captures.iter().map(round_of).collect::<Option<_>>()?,
        ..rounds
    })
    .filter(|_| is_sound)
}

pub fn read_side(
    path: &Path,
    symbols: Option<&Symbols>,
    selection: &SelectionFlags,
) -> Result<Side> {
    let mut runs = Vec::<(PathBuf, Report)>::new();
    for mut capture in captures_in(path)? {
        let file = CaptureFile::open(&capture)?.with_symbols(symbols);
        let mut report = selection.apply_to(file)?.index()?.report;
        let Some((kept, earlier)) = runs
            .iter_mut()
            .find(|(_, earlier)| earlier.is_of_same_run(&report))
        else {
            runs.push((capture, report));
            continue;
        };
        if report.totals.submissions > earlier.totals.submissions {
            std::mem::swap(kept, &mut capture);
            std::mem::swap(earlier, &mut report);
        }
        text::say(&format!(
            "{} is of the same run as {}, which counts once",
            capture.display(),
            kept.display()
        ));
    }
    let rounds = read_rounds(
        path,
        &Vec::from_iter(runs.iter().map(|(path, _)| path.as_path())),
    );
    Ok(Side {
        name: path.to_string_lossy().into(),
        first_capture: runs.first().map(|(path, _)| path.clone()),
        runs: runs.into_iter().map(|(_, report)| report).collect(),
        rounds,
    })
}

/// A copy mostly has a longer name than its original, and so comes after it.
fn captures_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut captures: Vec<PathBuf> = entries.with_context(|| cannot_read(path))?;
    // macOS and some editors keep files of their own under hidden names.
    let is_hidden = |it: &Path| {
        it.file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with('.'))
    };
    captures.retain(|it| {
        it.extension()
            .is_some_and(|ending| ending.eq_ignore_ascii_case("tkl"))
            && !is_hidden(it)
            && !it.is_dir()
    });
    captures.sort_by_key(|it| (it.as_os_str().len(), it.clone()));
    ensure!(
        !captures.is_empty(),
        "the folder {} holds no .tkl capture. If bench made it, name two of the folders inside it",
        path.display()
    );
    Ok(captures)
}
