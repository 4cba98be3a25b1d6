//! Runs each variant once a round, until the plan is through or the comparisons are decided.

use super::drivers::{self, Target};
use super::one_run::Runner;
use super::outputs::Printed;
use crate::commands::compare::{Options, runs};
use crate::output::{progress, text};
use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde::Serialize;
use std::path::Path;
use std::time::{Duration, SystemTime};
use tickline_analysis::compare::{Comparison, Plan, Rounds, Side};
use tickline_analysis::report::Report;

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
    /// There is one for each side.
    pub printed: Vec<Printed>,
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
            first_capture: None,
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
            printed: targets.iter().map(|_| Printed::default()).collect(),
        };
        let runs_until = |round: u32| (u64::from(round) + 1) * targets.len() as u64;
        let bar = progress::bar(
            runs_until(if plan.is_for_gate {
                plan.runs
            } else {
                plan.max_runs
            }),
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
            let mut points = plan.analysis_points();
            let (true, Some(next)) = (points.any(|point| point == round), points.next()) else {
                continue;
            };
            let runs = text::counted(round.into(), "run", "runs");
            match series.reason_to_end(options, plan) {
                Some(_) if plan.is_for_gate && round == plan.runs => break,
                Some(end) => {
                    bar.suspend(|| text::say(&format!("{end} after {runs}")));
                    break;
                }
                None if plan.is_for_gate => {
                    let news = format!("the gate is undecided after {runs}, so it takes {next}");
                    bar.suspend(|| text::say(&news));
                    bar.set_length(runs_until(next));
                }
                None => {}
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
            Ok(report) => {
                self.printed[position].add(&ran.log)?;
                // A log has no progress bar, and CI may end a job that stays silent.
                if bar.is_hidden() {
                    text::say(&format!("{title}: {}", in_brief(&report)));
                }
                if round > 0 {
                    side.runs.push(report);
                    side.first_capture.get_or_insert_with(|| {
                        own_folder.join(runs::run_stem(round)).with_extension("tkl")
                    });
                }
            }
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
    fn reason_to_end(&self, options: &Options, plan: Plan) -> Option<&'static str> {
        let comparisons = self.sides[1..]
            .iter()
            .filter_map(|side| options.compare(&self.sides[0], side).ok());
        let is_decided = |comparison: &Comparison| {
            let gate = options.fail_over.map(|over| comparison.gate(over));
            (plan.is_for_gate || comparison.is_known())
                && !gate.is_some_and(|it| it.is_open_question())
        };
        match Vec::from_iter(comparisons).as_slice() {
            [] => Some("stopped, with nothing to compare"),
            all => all.iter().all(is_decided).then_some("decided"),
        }
    }
}

fn in_brief(report: &Report) -> String {
    let terms = report.account.terms;
    let (count, interval) = match report.iterations_as_unit() {
        Some(iterations) => (iterations.count, Some(iterations.interval)),
        None => (report.frames.count, report.frames.interval),
    };
    let median = interval.filter(|_| !terms.are_unlike_submits());
    let median = median.map(|it| format!(", of {} at the median", text::duration(it.median_ns)));
    terms.counted(count) + &median.unwrap_or_default()
}
