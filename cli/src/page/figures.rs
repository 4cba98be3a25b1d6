//! The report as a page has it.

use serde::Serialize;
use std::collections::BTreeSet;
use tickline_analysis::report::{Report, ScopeReport};
use tickline_analysis::summary::{Summary, pipeline_key, scope_key};

/// Of each table. The costliest come first.
pub const MOST_ROWS: usize = 1000;

#[derive(Clone, Serialize)]
pub struct Figures {
    /// Its tables are cut to size, and it has all the hitches that have been explained.
    pub report: Report,
    /// This is how many rows each table had.
    rows: Tables<usize>,
    /// These tell each table's rows apart, in the page's address too.
    keys: Tables<Vec<String>>,
    hitch_frames: Vec<u64>,
}

#[derive(Clone, Serialize)]
struct Tables<T> {
    pipelines: T,
    passes: T,
    labels: T,
}

impl Figures {
    /// `whole` is that summary's latest report.
    pub fn of(whole: &Report, summary: &Summary) -> Self {
        let mut report = whole.clone();
        report.pipelines.truncate(MOST_ROWS);
        // A pipeline's sheet has these.
        for pipeline in report.pipelines.iter_mut() {
            pipeline.shader_statistics.clear();
            pipeline.shaders.clear();
            pipeline.state.clear();
            pipeline.places.clear();
        }
        report.passes.truncate(MOST_ROWS);
        report.labels.truncate(MOST_ROWS);
        report.hitches = summary.hitches.explained().into();
        let of_scopes = |scopes: &[ScopeReport], is_pass| {
            scopes.iter().map(|it| scope_key(it, is_pass)).collect()
        };
        Self {
            rows: Tables {
                pipelines: whole.pipelines.len(),
                passes: whole.passes.len(),
                labels: whole.labels.len(),
            },
            keys: Tables {
                pipelines: report
                    .pipelines
                    .iter()
                    .map(|it| pipeline_key(it, report.by))
                    .collect(),
                passes: of_scopes(&report.passes, true),
                labels: of_scopes(&report.labels, false),
            },
            hitch_frames: summary.hitches.first_frames(),
            report,
        }
    }

    pub fn keys(&self) -> BTreeSet<String> {
        let Tables {
            pipelines,
            passes,
            labels,
        } = &self.keys;
        pipelines
            .iter()
            .chain(passes)
            .chain(labels)
            .cloned()
            .collect()
    }
}
