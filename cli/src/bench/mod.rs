//! `tickline bench`: runs a program under several variants in turn, and compares each with the
//! first.

mod drivers;
mod one_run;
mod variants;

pub use drivers::print_devices;

use crate::compare::Options;
use crate::setting_flags::SettingFlags;
use crate::{platform, progress, text};
use anyhow::{Context, Result, bail, ensure};
use drivers::Target;
use one_run::Runner;
use serde::Serialize;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tickline_analysis::compare::{Comparison, Side};
use tickline_control::settings;
use tickline_control::text::as_part_of_file_name;
use variants::Variants;

#[derive(clap::Args)]
#[command(mut_arg("output", |flag| flag.value_name("DIR").help("The folder for the captures [default: bench-PROGRAM]")))]
pub struct Arguments {
    #[command(flatten)]
    variants: Variants,
    /// Of each variant, after one to warm up
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// A run that takes longer is ended, and counts as failed
    #[arg(long, visible_alias = "timeout", value_name = "TIME", default_value = "10min", value_parser = time_limit)]
    time_limit: Duration,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    settings: SettingFlags,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn time_limit(text: &str) -> Result<Duration, String> {
    settings::positive_time(text.as_ref()).map_err(|expected| format!("write {expected}"))
}

#[derive(Serialize)]
struct Failure {
    variant: String,
    /// 0 is the warm-up.
    run: u32,
    cause: String,
    log: String,
}

/// Its top level is the first comparison.
#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    first: &'a Comparison,
    comparisons: &'a [Comparison],
    folder: String,
    failures: &'a [Failure],
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (settings, variants) = (arguments.settings.resolve()?, &arguments.variants.0);
    ensure!(
        variants.len() > 1,
        "name at least two variants, as in --driver old=A.json --driver new=B.json"
    );
    ensure!(
        settings.ring.is_none(),
        "bench needs a whole capture of each run, so leave out --ring"
    );
    arguments.options.check()?;
    let targets = variants
        .iter()
        .map(Target::resolve)
        .collect::<Result<Vec<_>>>()?;
    let folder = make_folders(settings.output.as_deref(), &arguments.command[0], &targets)?;
    let (command, flags, time_limit) = (
        &arguments.command[..],
        &arguments.settings,
        arguments.time_limit,
    );
    let runner = Runner {
        command,
        flags,
        settings: &settings,
        time_limit,
        interrupt: platform::Interrupt::catch()?,
    };

    let mut sides = Vec::from_iter(targets.iter().map(|target| Side {
        name: target.name.clone(),
        runs: Vec::new(),
    }));
    let (mut failures, mut notes) = (Vec::new(), drivers::warnings(&targets));
    let bar = progress::bar(
        u64::from(arguments.runs + 1) * targets.len() as u64,
        "{msg} {wide_bar} {pos}/{len}, {eta} left",
    );
    bar.enable_steady_tick(Duration::from_secs(1));
    for run in 0..=arguments.runs {
        for (target, side) in targets.iter().zip(&mut sides) {
            let title = format!(
                "{} of {}",
                if run == 0 {
                    "the warm-up".into()
                } else {
                    format!("run {run}")
                },
                target.name
            );
            bar.set_message(title.clone());
            let ran = runner.run(target, &folder.join(&target.name), run);
            let ran = ran.with_context(|| {
                format!(
                    "stopped at {title}, with the runs so far in {}",
                    folder.display()
                )
            })?;
            notes.extend(ran.note.filter(|note| !notes.contains(note)));
            match ran.report {
                Ok(report) => side.runs.extend((run > 0).then_some(report)),
                Err(cause) => {
                    let log = ran.log.to_string_lossy().into_owned();
                    bar.suspend(|| text::say(&format!("{title} {cause}; its output is in {log}")));
                    notes.extend((run > 0).then(|| format!("Left out: {title}, which {cause}.")));
                    failures.push(Failure {
                        variant: target.name.clone(),
                        run,
                        cause,
                        log,
                    });
                }
            }
            bar.inc(1);
        }
    }
    drop(bar);
    text::say(&format!("the captures are in {}", folder.display()));
    conclude(&arguments.options, &sides, &folder, &failures, &notes)
}

fn conclude(
    options: &Options,
    sides: &[Side],
    folder: &Path,
    failures: &[Failure],
    notes: &[String],
) -> Result<ExitCode> {
    let failed = Vec::from_iter(
        sides
            .iter()
            .filter(|side| side.runs.is_empty())
            .map(|side| &side.name[..]),
    );
    let mut errors = Vec::from_iter(
        (!failed.is_empty()).then(|| format!("every run of {} failed", failed.join(" and "))),
    );
    let mut comparisons = Vec::new();
    for side in sides[1..]
        .iter()
        .filter(|side| !sides[0].runs.is_empty() && !side.runs.is_empty())
    {
        match options.compare(&sides[0], side) {
            Ok(comparison) => comparisons.push(Comparison {
                warnings: [notes, &comparison.warnings].concat(),
                ..comparison
            }),
            Err(error) => errors.push(error.to_string()),
        }
    }
    let folder = folder.to_string_lossy().into();
    let outcome = comparisons.first().map(|first| Outcome {
        first,
        comparisons: &comparisons,
        folder,
        failures,
    });
    let status = outcome
        .map(|outcome| options.present(&comparisons, &outcome))
        .transpose()?;
    status
        .filter(|_| errors.is_empty())
        .with_context(|| errors.join("; "))
}

fn make_folders(given: Option<&Path>, program: &OsString, targets: &[Target]) -> Result<PathBuf> {
    let stem = format!(
        "bench-{}",
        as_part_of_file_name(
            &Path::new(program)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
        )
    );
    let mut names = (1..).map(|number| {
        PathBuf::from(if number == 1 {
            stem.clone()
        } else {
            format!("{stem}-{number}")
        })
    });
    let folder = given
        .map(PathBuf::from)
        .or_else(|| names.find(|name| !name.exists()))
        .unwrap_or_default();
    let folders = Vec::from_iter(targets.iter().map(|target| folder.join(&target.name)));
    if let Some(taken) = folders.iter().find(|own| {
        own.read_dir()
            .is_ok_and(|mut entries| entries.next().is_some())
    }) {
        bail!(
            "{} already holds files; remove it or choose another folder",
            taken.display()
        );
    }
    for own in &folders {
        std::fs::create_dir_all(own)
            .with_context(|| format!("cannot create the folder {}", own.display()))?;
    }
    Ok(folder)
}
