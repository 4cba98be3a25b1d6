//! Judges the variants of `tickline try`. `docs/trying.md` explains the method.
//!
//! `rounds` pairs each variant's times with the original's, `estimate` makes a ratio and a verdict of those,
//! and `results` says whether the variant computed the same. `what_if` draws the conclusion from the what-ifs,
//! and `document` puts it all into words.

mod document;
mod estimate;
mod results;
mod rounds;
mod what_if;

pub use estimate::Estimate;
pub use results::{Outcome, Pictures};
pub use rounds::Rounds;
pub use what_if::{Limit, WhatIfs};

use crate::compare::Verdict;
use crate::report::{Report, SCHEMA_VERSION};
use serde::Serialize;
use tickline_capture::read::Context;

/// What the caller knows of one variant.
pub struct Entrant {
    pub name: String,
    /// Its picture is spoilt on purpose.
    pub is_what_if: bool,
    /// This says why it could not run.
    pub refusal: Option<String>,
}

/// Its field names are those of `try --json`.
#[derive(Serialize)]
pub struct Trial {
    pub schema_version: u32,
    pub id: String,
    pub title: String,
    pub unit: &'static str,
    pub margin: f64,
    /// These two are the original's.
    pub call_ns: Option<u64>,
    pub per_frame_ns: Option<u64>,
    pub variants: Vec<VariantReport>,
    pub what_if: Option<WhatIfs>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct VariantReport {
    pub name: String,
    /// This is its time over the original's, with the interval that the verdict rests on.
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
    pub rounds: usize,
    /// This is what it would add to a usual frame.
    pub effect_ns: Option<i64>,
    pub result: Outcome,
    pub largest_error: Option<f64>,
    /// This is a clause on how it differs, or on why it is unchecked.
    pub explanation: Option<String>,
    /// These are the files with the original's picture, its own, and their difference.
    pub pictures: Vec<String>,
    #[serde(skip)]
    pub compared: Option<Pictures>,
}

/// What a run of the program has shown so far.
pub struct Evidence<'a> {
    pub context: &'a Context,
    pub rounds: &'a Rounds,
    /// These are all but the original, which is variant 0.
    pub entrants: &'a [Entrant],
    /// The layer's reasons for not comparing some results.
    pub unchecked: &'a [String],
    /// A command buffer has been submitted again, and so each of its calls keeps one variant.
    pub has_fixed_turns: bool,
    pub margin: f64,
}

impl Evidence<'_> {
    fn estimate(&self, variant: u32) -> Option<Estimate> {
        Estimate::of(
            self.rounds.of_variant(variant),
            self.entrants.len(),
            self.margin,
        )
        .filter(|_| !self.compares_unlike_calls())
    }

    /// Whole frames can be taken for alike. Two calls of one frame cannot, unless they swap their variants.
    fn compares_unlike_calls(&self) -> bool {
        self.has_fixed_turns && self.rounds.has_mixed_frames
    }

    /// Whether more rounds could change nothing.
    pub fn is_decided(&self) -> bool {
        let is_decided = |(variant, entrant): (u32, &Entrant)| {
            let is_wrong = || results::judge(self, variant).outcome == Outcome::Different;
            entrant.refusal.is_some()
                || self.estimate(variant).is_some_and(|it| {
                    it.is_at_a_look
                        && match entrant.is_what_if {
                            true => it.interval.is_some_and(what_if::is_narrow),
                            false => it.verdict != Verdict::Inconclusive || is_wrong(),
                        }
                })
        };
        self.compares_unlike_calls() || (1..).zip(self.entrants).all(is_decided)
    }

    /// `report` is of the same capture. Returns `None` if the pipeline is not in that.
    pub fn conclude(&self, report: &Report) -> Option<Trial> {
        let row = report
            .pipelines
            .iter()
            .find(|it| it.id.starts_with(self.rounds.id()))?;
        let calls_in_unit = row
            .cost
            .usual
            .as_ref()
            .map(|it| it.calls * self.rounds.share_of_real_calls());
        let call_ns = self.rounds.mean_call_ns();
        let per_frame_ns = call_ns
            .zip(calls_in_unit)
            .map(|(ns, calls)| ns * calls)
            .filter(|&ns| ns > 0.0);
        let variants = Vec::from_iter(
            (1..)
                .zip(self.entrants)
                .map(|(variant, entrant)| self.variant_report(variant, entrant, per_frame_ns)),
        );
        let mut warnings = Vec::new();
        let is_software = report.devices_at_work().any(|it| it.kind == "cpu");
        warnings.extend(is_software.then(|| {
            "This ran on a software device: its times say little about any GPU.".to_owned()
        }));
        warnings.extend(self.compares_unlike_calls().then(|| "The program submits the same command buffers again and again, so the variants cannot swap calls, and their times are of different work. `tickline bench --replace` can measure it.".to_owned()));
        let are_what_ifs = self.entrants.iter().all(|it| it.is_what_if);
        Some(Trial {
            schema_version: SCHEMA_VERSION,
            id: row.id.clone(),
            title: row.title.clone(),
            unit: report.account.terms.one(),
            margin: self.margin,
            call_ns: call_ns.map(|ns| ns as u64),
            per_frame_ns: per_frame_ns.map(|ns| ns as u64),
            what_if: are_what_ifs.then(|| WhatIfs::of(&variants, self.rounds, &mut warnings)),
            variants,
            warnings,
        })
    }

    fn variant_report(
        &self,
        variant: u32,
        entrant: &Entrant,
        per_frame_ns: Option<f64>,
    ) -> VariantReport {
        let estimate = self.estimate(variant);
        let checked = results::judge(self, variant);
        let is_wrong = checked.outcome == Outcome::Different;
        let interval = estimate.and_then(|it| it.interval);
        VariantReport {
            name: entrant.name.clone(),
            ratio: estimate.map(|it| it.ratio),
            low: interval.map(|it| it[0]),
            high: interval.map(|it| it[1]),
            // To do something else in less time is no gain.
            verdict: estimate
                .map(|it| it.verdict)
                .filter(|_| !is_wrong)
                .unwrap_or_default(),
            rounds: self.rounds.of_variant(variant).len(),
            effect_ns: estimate
                .zip(per_frame_ns)
                .filter(|_| !is_wrong)
                .map(|(it, ns)| ((it.ratio - 1.0) * ns) as i64),
            result: checked.outcome,
            largest_error: checked.largest_error,
            explanation: entrant.refusal.clone().or(checked.explanation),
            pictures: Vec::new(),
            compared: checked.pictures,
        }
    }
}
