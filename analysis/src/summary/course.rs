//! Hands a summary's breakdown to the pages, with its rows named.

use super::Summary;
use crate::report::{By, PipelineReport, ScopeReport};
use crate::tallies::breakdown::{Amount, Cells};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use tickline_capture::model::Category;
use tickline_capture::read::Context;

/// The costs over the course of a capture. Each map goes by [`pipeline_key`] or [`scope_key`].
#[derive(Default, Serialize)]
pub struct Course {
    /// Each stretch begins at a multiple of this.
    pub frames_per_stretch: u64,
    pub batches: Columns,
    pub rows: BTreeMap<String, Columns>,
    /// These are the pipelines inside each pass and label.
    pub contents: BTreeMap<String, BTreeMap<String, Amount>>,
    pub lacks_contents: bool,
}

/// Each has an entry for each stretch in which the row ran.
#[derive(Default, Serialize)]
pub struct Columns {
    /// This is how many stretches on from the entry before, since that compresses well.
    pub step: Vec<u64>,
    pub calls: Vec<u64>,
    pub timed_calls: Vec<u64>,
    pub ns: Vec<u64>,
}

/// Tells the rows of a report apart. By size, several have the same id.
pub fn pipeline_key(pipeline: &PipelineReport, by: By) -> String {
    if by == By::Size {
        pipeline.title.clone()
    } else {
        pipeline.id.clone()
    }
}

pub fn scope_key(scope: &ScopeReport, is_pass: bool) -> String {
    format!(
        "{}:{}",
        if is_pass { "pass" } else { "label" },
        scope.title()
    )
}

impl Summary {
    /// This comes before the first event.
    pub fn follow_course(&mut self) {
        self.breakdown = Some(Box::default());
    }

    /// It has only the rows with those keys, and is empty without [`Self::follow_course`].
    pub fn course(&mut self, context: &Context, keys: &BTreeSet<String>) -> Course {
        let Some(breakdown) = &mut self.breakdown else {
            return Course::default();
        };
        breakdown.tidy();
        let table = self.regrouped.as_ref().unwrap_or(&self.pipelines);
        let pipelines = Vec::from_iter(
            table
                .reports(context, &self.scopes)
                .iter()
                .map(|it| pipeline_key(it, table.by())),
        );
        let scopes = self.scopes.reports().into_iter().zip(&self.scopes.rows);
        let scopes = Vec::from_iter(
            scopes.map(|(report, row)| scope_key(&report, row.category == Category::Pass)),
        );

        let frames_per_stretch = breakdown.frames_per_stretch();
        let rows = pipelines
            .iter()
            .zip(&breakdown.pipelines)
            .chain(scopes.iter().zip(&breakdown.scopes));
        let rows = rows.filter(|(key, _)| keys.contains(*key));
        let mut contents = BTreeMap::<String, BTreeMap<String, Amount>>::new();
        for (&(scope, pipeline), &amount) in &breakdown.contents {
            let (scope, pipeline) = (&scopes[scope as usize], &pipelines[pipeline as usize]);
            if keys.contains(scope) {
                contents
                    .entry(scope.clone())
                    .or_default()
                    .insert(pipeline.clone(), amount);
            }
        }
        Course {
            frames_per_stretch,
            batches: Columns::of(&breakdown.batches, frames_per_stretch),
            rows: rows
                .map(|(key, cells)| (key.clone(), Columns::of(cells, frames_per_stretch)))
                .collect(),
            contents,
            lacks_contents: breakdown.lacks_contents,
        }
    }
}

impl Columns {
    fn of(cells: &Cells, frames_per_stretch: u64) -> Self {
        let (mut columns, mut previous) = (Self::default(), 0);
        for &(first, amount) in cells {
            columns
                .step
                .push((first - std::mem::replace(&mut previous, first)) / frames_per_stretch);
            columns.calls.push(amount.calls);
            columns.timed_calls.push(amount.timed_calls);
            columns.ns.push(amount.ns);
        }
        columns
    }
}
