//! Runs each variant once a round, until the plan is through or the comparisons are decided.

use super::drivers::{self, Target};
use super::one_run::Runner;
use crate::commands::compare::{Options, runs};
use crate::output::{progress, text};
use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde::Serialize;
use std::path::Path;
use std::time::{Duration, SystemTime};
use tickline_analysis::compare::{Plan, Rounds, Side};

#[derive(Serialize)]
pub struct Failure {
    variant: String,
    /// 0 is the warm-up.
    run: u32,
    cause: String,
    log: String,
}

pub struct Series {
    pub sides: Vec<Side>,
    pub failures: Vec<Failure>,
    /// These become warnings of each comparison.
    pub notes: Vec<String>,
}

impl Series {
    pub fn run(
        runner: &Runner<'_>,
        targets: &[Target],
        folder: &Path,
        plan: Plan,
        options: &Options,
    ) -> Result<Self> {
        let bench = humantime::format_rfc3339_nanos(SystemTime::now()).to_string();
        let side = |(position, target): (usize, &Target)| Side {
            name: target.name.clone(),
            runs: Vec::new(),
            rounds: Some(Rounds {
                bench: bench.clone(),
                plan,
                offset: position as f64 / targets.len() as f64,
                made: 0,
                numbers: Vec::new(),
            }),
        };
        let mut series = Self {
            sides: targets.iter().enumerate().map(side).collect(),
            failures: Vec::new(),
            notes: drivers::warnings(targets),
        };
        let bar = progress::bar(
            (u64::from(plan.max_runs) + 1) * targets.len() as u64,
            "{msg} {wide_bar} {pos}/{len}, {eta} left",
        );
        bar.enable_steady_tick(Duration::from_secs(1));
        let mut targets = targets.to_vec();
        for round in 0..=plan.max_runs {
            for (position, target) in targets.iter_mut().enumerate() {
                series.run_one(runner, target, position, folder, round, &bar)?;
                bar.inc(1);
            }
            ensure!(
                round > 0 || series.failures.len() < targets.len(),
                "every warm-up failed, so no run was made"
            );
            if round < plan.max_runs
                && plan.analysis_points().any(|point| point == round)
                && let Some(end) = series.reason_to_end(options)
            {
                let runs = text::counted(round.into(), "run", "runs");
                bar.suspend(|| text::say(&format!("{end} after {runs}")));
                break;
            }
        }
        Ok(series)
    }

    fn run_one(
        &mut self,
        runner: &Runner<'_>,
        target: &mut Target,
        position: usize,
        folder: &Path,
        round: u32,
        bar: &ProgressBar,
    ) -> Result<()> {
        let title = match round {
            0 => format!("the warm-up of {}", target.name),
            _ => format!("run {round} of {}", target.name),
        };
        bar.set_message(title.clone());
        let own_folder = folder.join(&target.name);
        let side = &mut self.sides[position];
        let ran = match round {
            0 => runner.warm_up(target, &own_folder),
            _ => runner.run(target, &own_folder, round),
        };
        let ran = ran.with_context(|| {
            format!(
                "stopped at {title}, with the runs so far in {}",
                folder.display()
            )
        })?;
        self.notes
            .extend(ran.note.filter(|note| !self.notes.contains(note)));
        if let Some(rounds) = side.rounds.as_mut().filter(|_| round > 0) {
            rounds.made = round;
            rounds.numbers.extend(ran.report.is_ok().then_some(round));
            runs::write_rounds(&own_folder, rounds)?;
        }
        match ran.report {
            Ok(report) => side.runs.extend((round > 0).then_some(report)),
            Err(cause) => {
                let log = ran.log.to_string_lossy().into_owned();
                bar.suspend(|| text::say(&format!("{title} {cause}; its output is in {log}")));
                // A cause may name paths and programs.
                let told = if runner.settings.anonymous {
                    "failed"
                } else {
                    &cause
                };
                self.notes
                    .extend((round > 0).then(|| format!("Left out: {title}, which {told}.")));
                self.failures.push(Failure {
                    variant: target.name.clone(),
                    run: round,
                    cause,
                    log,
                });
            }
        }
        Ok(())
    }

    /// More runs would not help a comparison that cannot be made.
    fn reason_to_end(&self, options: &Options) -> Option<&'static str> {
        let comparisons = self.sides[1..]
            .iter()
            .filter_map(|side| options.compare(&self.sides[0], side).ok());
        match Vec::from_iter(comparisons).as_slice() {
            [] => Some("stopped, with nothing to compare"),
            all => all.iter().all(|it| it.is_known()).then_some("decided"),
        }
    }
}
