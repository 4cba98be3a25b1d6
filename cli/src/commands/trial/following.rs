//! Follows the run of a trial, and ends it once each variant has a verdict.

use super::Arguments;
use crate::capture_file::{CaptureFile, cannot_read};
use crate::launch::WatchedRun;
use anyhow::{Context, Result, anyhow, bail};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tickline_analysis::report::Report;
use tickline_analysis::trial::{Entrant, Evidence, Rounds, Trial};
use tickline_analysis::units::first_few;
use tickline_capture::model::short_id;
use tickline_capture::read::Reader;
use tickline_control::journal::Event;
use tickline_control::trial::{self, Change, Plan};

/// The tool shares the machine with what it measures.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

/// One process's capture, as far as it has been read.
struct Followed {
    file: BufReader<File>,
    reader: Reader,
    rounds: Rounds,
    /// The frames before this one are left out. It is `None` until the capture has got past those of `--skip`.
    first_frame: Option<u64>,
}

struct Follower<'a> {
    arguments: &'a Arguments,
    plan: &'a Plan,
    names: &'a [String],
    run: WatchedRun,
    captures: BTreeMap<PathBuf, Followed>,
}

pub fn run(arguments: &Arguments, plan: &Plan, names: &[String]) -> Result<Trial> {
    let run = WatchedRun::start(
        &arguments.command,
        &[(trial::VARIABLE, serde_json::to_string(plan)?)],
    )?;
    let mut follower = Follower {
        arguments,
        plan,
        names,
        run,
        captures: BTreeMap::new(),
    };
    let mut first_call = None;
    let mut looked = Instant::now();
    while follower.run.goes_on()? {
        if looked.elapsed() < BETWEEN_LOOKS {
            continue;
        }
        follower.read()?;
        let is_decided = follower.with_evidence(|_, it| it.is_decided())?;
        let is_late = is_decided.is_some()
            && first_call.get_or_insert_with(Instant::now).elapsed() > arguments.time_limit;
        if (is_decided == Some(true) || is_late) && !arguments.to_end {
            break;
        }
        looked = Instant::now();
    }
    follower.run.end();
    follower.read()?;
    follower.conclude()
}

impl Follower<'_> {
    fn read(&mut self) -> Result<()> {
        let skips = self.arguments.selection.skip > 0;
        for path in self.run.captures().filter(|it| it.exists()) {
            if !self.captures.contains_key(path) {
                let followed = Followed {
                    file: BufReader::new(File::open(path).with_context(|| cannot_read(path))?),
                    reader: Reader::default(),
                    rounds: Rounds::new(&self.plan.id, self.names.len()),
                    first_frame: (!skips).then_some(0),
                };
                self.captures.insert(path.clone(), followed);
            }
        }
        for (
            path,
            Followed {
                file,
                reader,
                rounds,
                first_frame,
            },
        ) in &mut self.captures
        {
            reader
                .feed_from(file, &mut |context, event| rounds.add(context, event))
                .with_context(|| cannot_read(path))?;
            *first_frame = first_frame
                .or_else(|| Some(report_of(self.arguments, path).ok()?.phases.first()?.first));
            if let Some(frame) = *first_frame {
                rounds.start_at(frame);
            }
        }
        Ok(())
    }

    /// Returns `None` until the pipeline has run. It fails if a variant that the user asked for cannot run.
    fn with_evidence<T>(&self, judge: impl FnOnce(&Path, &Evidence<'_>) -> T) -> Result<Option<T>> {
        let refusal = |wanted: u32| {
            self.run.events().find_map(|it| match it {
                Event::VariantRefused { variant, cause } if *variant == wanted => {
                    Some(cause.clone())
                }
                _ => None,
            })
        };
        if let Some(cause) = refusal(0) {
            bail!("the pipeline cannot have variants, because {cause}");
        }
        let entrant = |(variant, name): (u32, &String)| Entrant {
            name: name.clone(),
            is_what_if: matches!(self.plan.changes[variant as usize], Change::WhatIf(_)),
            refusal: refusal(variant),
        };
        let entrants = Vec::from_iter((1..).zip(self.names).map(entrant));
        let are_all_refused = entrants.iter().all(|it| it.refusal.is_some());
        if let Some(Entrant {
            name,
            refusal: Some(cause),
            ..
        }) = entrants
            .iter()
            .find(|it| it.refusal.is_some() && (are_all_refused || !it.is_what_if))
        {
            bail!("cannot try {name}: {cause}");
        }
        let unchecked = Vec::from_iter(self.run.events().filter_map(|it| match it {
            Event::Unchecked { cause } => Some(cause.clone()),
            _ => None,
        }));
        let with_calls = self
            .captures
            .iter()
            .filter(|(_, it)| it.rounds.real_calls() > 0.0 && it.first_frame.is_some());
        let busiest = with_calls.max_by(|one, other| {
            one.1
                .rounds
                .real_calls()
                .total_cmp(&other.1.rounds.real_calls())
        });
        Ok(busiest.map(|(path, it)| {
            judge(
                path,
                &Evidence {
                    context: it.reader.context(),
                    rounds: &it.rounds,
                    entrants: &entrants,
                    unchecked: &unchecked,
                    has_fixed_turns: self.run.events().any(|it| *it == Event::FixedTurns),
                    margin: self.arguments.margin,
                },
            )
        }))
    }

    fn conclude(mut self) -> Result<Trial> {
        let failure = self.run.status.filter(|it| !it.success());
        let trial = self.with_evidence(|path, evidence| {
            Ok::<_, anyhow::Error>(evidence.conclude(&report_of(self.arguments, path)?))
        })?;
        let Some(mut trial) = trial.transpose()?.flatten() else {
            let lack = self.why_it_never_ran();
            return Err(failure.map_or(anyhow!("{lack}"), |status| {
                anyhow!("the program failed ({status}), and {lack}")
            }));
        };
        trial.warnings.extend(
            failure.map(|status| {
                format!("The program failed ({status}). A variant may be the cause.")
            }),
        );
        Ok(trial)
    }

    fn why_it_never_ran(&mut self) -> String {
        let Some(path) = self.captures.keys().next() else {
            return format!(
                "nothing was captured: {}",
                self.run.why_nothing_was_captured().unwrap_or_default()
            );
        };
        match report_of(self.arguments, path) {
            Ok(report) => {
                let known = report
                    .pipelines
                    .iter()
                    .map(|it| format!("{} \"{}\"", short_id(&it.id), it.short_title()));
                format!(
                    "no pipeline with the id {} ran. The program ran {}",
                    self.plan.id,
                    if report.pipelines.is_empty() {
                        "none".into()
                    } else {
                        first_few(known)
                    }
                )
            }
            Err(error) => format!("{error:#}"),
        }
    }
}

fn report_of(arguments: &Arguments, path: &Path) -> Result<Report> {
    Ok(arguments
        .selection
        .apply_to(CaptureFile::open(path)?)?
        .index()?
        .report)
}
