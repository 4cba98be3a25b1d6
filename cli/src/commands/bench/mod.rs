//! `tickline bench`: runs a program under several variants in turn, and compares each with the
//! first.

mod bundle;
mod drivers;
mod one_run;
mod outputs;
mod series;
mod variants;

pub use drivers::print_devices;

use crate::commands::compare::Options;
use crate::flags::settings::SettingFlags;
use crate::output::{new_file, text};
use crate::platform;
use anyhow::{Context, Result, bail, ensure};
use bundle::Bundle;
use drivers::Target;
use one_run::Runner;
use serde::Serialize;
use series::{Failure, Series};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use tickline_analysis::compare::{Comparison, Plan};
use tickline_control::settings::{self, Counting, Definition, Level, Settings};
use tickline_control::text::as_part_of_file_name;
use variants::Variants;

const USUAL_RUNS: u32 = 7;
const RUNS_BEFORE_FIRST_CHECK: u32 = 5;
const LEAST_RUNS_A_GATE_MAY_TAKE: u32 = 12;

#[derive(clap::Args)]
#[command(mut_arg("output", |flag| flag.value_name("DIR").help("The folder for the captures [default: bench-PROGRAM]")))]
pub struct Arguments {
    #[command(flatten)]
    variants: Variants,
    /// Of each variant, after one to warm up [default: 7; 5 with --max-runs; 1 with --counts=all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Go on until the frame and its main pipelines are decided, for at most this many runs of each
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_runs: Option<u32>,
    /// Also write a zip for a bug report. It turns on --shaders, unless --anonymous is given
    #[arg(long, value_name = "FILE.zip")]
    bundle: Option<PathBuf>,
    /// Have the shell run this after each run, with the run's output as its input. If it fails, so has the run
    #[arg(long, value_name = "COMMAND")]
    check: Option<OsString>,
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

pub fn time_limit(text: &str) -> Result<Duration, String> {
    settings::positive_time(text.as_ref()).map_err(|expected| format!("write {expected}"))
}

impl Arguments {
    fn plan(&self, settings: &Settings) -> Result<Plan> {
        // Counts have no noise, so a second run would only repeat the first.
        if settings.counts == Some(Counting::All) && self.runs.is_none() {
            return Ok(Plan {
                runs: 1,
                max_runs: 1,
                is_for_gate: false,
            });
        }

        let runs = self.runs.unwrap_or(
            self.max_runs
                .map_or(USUAL_RUNS, |most| most.min(RUNS_BEFORE_FIRST_CHECK)),
        );
        let is_for_gate = self.options.fail_over.is_some() && self.max_runs.is_none();
        let max_runs = match self.max_runs {
            Some(most) => most,
            None if is_for_gate => runs.saturating_mul(3).max(LEAST_RUNS_A_GATE_MAY_TAKE),
            None => runs,
        };
        ensure!(
            runs <= max_runs,
            "--max-runs {max_runs} is less than --runs {runs}"
        );
        Ok(Plan {
            runs,
            max_runs,
            is_for_gate,
        })
    }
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
    let settings = arguments.settings.resolve()?;
    let variants = &arguments.variants.0;
    ensure!(
        variants.len() > 1,
        "name at least two variants, as in --driver old=A.json --driver new=B.json"
    );
    ensure!(
        settings.ring.is_none(),
        "bench needs a whole capture of each run, so leave out --ring"
    );
    arguments.options.check()?;
    let plan = arguments.plan(&settings)?;
    let mut flags = SettingFlags(arguments.settings.0.clone());
    if let Some(path) = &arguments.bundle {
        new_file::ensure_name_is_free(path)?;
        new_file::scratch_file_in(new_file::folder_of(path))?;
        flags.0.extend(
            Definition::by_key("shaders")
                .filter(|_| !settings.anonymous)
                .map(|it| (it, "1".into())),
        );
    }
    let targets = variants
        .iter()
        .map(|it| Target::resolve(it, &arguments.command))
        .collect::<Result<Vec<_>>>()?;
    let folder = make_folders(settings.output.as_deref(), &arguments.command[0], &targets)?;
    let runner = Runner {
        command: &arguments.command,
        flags: &flags,
        settings: &settings,
        selection: &arguments.options.selection,
        time_limit: arguments.time_limit,
        check: arguments.check.as_deref(),
        has_verbose_warm_up: arguments.bundle.is_some()
            && !settings.anonymous
            && settings.level == Level::Workload,
        interrupt: platform::Interrupt::catch()?,
    };
    let series = Series::run(&runner, &targets, &folder, plan, &arguments.options)?;
    text::say(&format!("the captures are in {}", folder.display()));
    conclude(arguments, &series, &folder, settings.anonymous)
}

fn conclude(
    arguments: &Arguments,
    series: &Series,
    folder: &Path,
    is_anonymous: bool,
) -> Result<ExitCode> {
    let options = &arguments.options;
    let Series {
        sides,
        failures,
        notes,
        printed,
    } = series;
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
    for (side, own) in sides
        .iter()
        .zip(printed)
        .skip(1)
        .filter(|(side, _)| !sides[0].runs.is_empty() && !side.runs.is_empty())
    {
        let of_output = outputs::warning(
            [(&sides[0].name, &printed[0]), (&side.name, own)],
            is_anonymous,
        );
        match options.compare(&sides[0], side) {
            Ok(comparison) => comparisons.push(Comparison {
                warnings: [of_output.as_slice(), notes, &comparison.warnings].concat(),
                ..comparison
            }),
            Err(error) => errors.push(error.to_string()),
        }
    }
    if let Some(path) = arguments
        .bundle
        .as_ref()
        .filter(|_| !comparisons.is_empty())
    {
        let bundle = Bundle {
            command: &arguments.command,
            variants: &arguments.variants.0,
            sides,
            comparisons: &comparisons,
            folder,
            is_anonymous,
        };
        errors.extend(bundle.write(path).err().map(|error| format!("{error:#}")));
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
    let folder = new_file::given_or_unused_folder(given, &stem);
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
