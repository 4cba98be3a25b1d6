//! Finds the id of a pipeline that the user has named by its title. Only a capture can tell that.

use crate::capture_file::CaptureFile;
use crate::flags::pipeline;
use crate::launch::WatchedRun;
use crate::output::text;
use anyhow::{Result, anyhow};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tickline_analysis::report::Report;
use tickline_capture::model::short_id;
use tickline_control::settings::Replacement;

const MOST_CAPTURES: usize = 8;
const LONGEST_SEARCH: Duration = Duration::from_secs(30);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

/// It takes the latest capture of that program in this folder, or else runs the program briefly.
pub fn pipeline_id(typed: &str, command: &[OsString]) -> Result<String> {
    if let Some(id) = Replacement::id_in(typed) {
        return Ok(id);
    }
    let is_of_program = |report: &Report| {
        command.iter().any(|word| {
            Path::new(word)
                .file_name()
                .is_some_and(|it| *it == *report.program)
        })
    };
    for path in latest_captures() {
        if let Some(found) = report_of(&path)
            .ok()
            .filter(is_of_program)
            .as_ref()
            .and_then(|it| pipeline::choose(it, typed).ok())
        {
            text::say(&format!(
                "going by {}, \"{}\" is {}",
                path.display(),
                found.short_title(),
                short_id(&found.id)
            ));
            return Ok(found.id.clone());
        }
    }
    text::say(&format!(
        "running the program briefly to find \"{}\". An id, or a capture in this folder, saves that",
        typed.trim()
    ));
    search(typed, command)
}

fn latest_captures() -> Vec<PathBuf> {
    let paths = std::fs::read_dir(".")
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| PathBuf::from(it.file_name()));
    let mut captures = Vec::from_iter(
        paths.filter(|it| it.extension().is_some_and(|it| it == "tkl") && it.is_file()),
    );
    captures.sort_by_key(|it| std::cmp::Reverse(it.metadata().and_then(|it| it.modified()).ok()));
    captures.truncate(MOST_CAPTURES);
    captures
}

fn report_of(path: &Path) -> Result<Report> {
    Ok(CaptureFile::open(path)?.index()?.report)
}

fn search(typed: &str, command: &[OsString]) -> Result<String> {
    let find = |run: &WatchedRun| {
        let found = run
            .captures()
            .map(|path| Ok(pipeline::choose(&report_of(path)?, typed)?.id.clone()));
        found.reduce(|first: Result<String>, next| first.or(next))
    };
    let mut run = WatchedRun::start(command, &[])?;
    let started = Instant::now();
    let mut looked = started;
    let mut was_found = false;
    while run.goes_on()? && started.elapsed() < LONGEST_SEARCH {
        if looked.elapsed() > BETWEEN_LOOKS {
            // A second pipeline with such a title may come a moment after the first.
            if std::mem::replace(&mut was_found, matches!(find(&run), Some(Ok(_)))) {
                break;
            }
            looked = Instant::now();
        }
    }
    run.end();
    find(&run).unwrap_or_else(|| {
        Err(anyhow!(
            "nothing was captured: {}",
            run.why_nothing_was_captured().unwrap_or_default()
        ))
    })
}
