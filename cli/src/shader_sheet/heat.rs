//! A pipeline's heat map, and its listings with the code that never ran folded away.

use super::code::Module;
use super::decompiler;
use serde::Serialize;
use std::collections::HashMap;
use tickline_analysis::heat::{Heat, HotCode, Listing};
use tickline_analysis::report::{PipelineReport, Report};
use tickline_analysis::units::{count, counted, percent, share};

/// Fewer lines than this that never ran are shown as they are.
const FEWEST_FOLDED: usize = 3;

/// Returns `None` for a pipeline without counts.
pub fn of(report: &Report, pipeline: &PipelineReport, modules: &[Module<'_>]) -> Option<Heat> {
    let stages = report
        .block_counts
        .get(&pipeline.id)
        .filter(|_| pipeline.counts.is_some())?;
    let mut heat = Heat::default();
    for module in modules {
        let shader = &module.shader.shader;
        if let Some(counts) = stages.iter().find(|it| it.stage == shader.stage) {
            let decompile = |code: &[u8]| decompiler::glsl(code, shader, &["--lines"]).ok();
            heat.add_stage(
                shader,
                &module.bytes,
                counts,
                pipeline.workgroup_size,
                decompile,
            );
        }
    }
    Some(heat)
}

/// One file of one stage, as the terminal and the page show it.
#[derive(Serialize)]
pub struct Annotated {
    pub title: String,
    pub rows: Vec<AnnotatedRow>,
}

#[derive(Serialize)]
pub struct AnnotatedRow {
    /// These are in the order of [`COLUMNS`].
    pub cells: [String; 5],
    pub text: String,
    /// This is from 0 to 1, against the pipeline's hottest line.
    pub heat: f64,
    /// These are the rows that it stands for, which never ran.
    pub folded: Vec<AnnotatedRow>,
}

pub const COLUMNS: [&str; 5] = ["line", "executions", "arithmetic", "bytes", "lanes"];

pub fn annotated(heat: &Heat) -> Vec<Annotated> {
    let by_place: HashMap<_, _> = heat
        .lines
        .iter()
        .map(|it| ((&it.stage[..], &it.file[..], it.line), it))
        .collect();
    let hottest = heat
        .lines
        .first()
        .map_or(0.0, |it| it.work.operations())
        .max(1.0);
    let of_file = |listing: &Listing, file: usize| {
        let path = &listing.files[file];
        let rows = listing.rows.iter().filter(|it| it.file == file).map(|row| {
            let line = by_place
                .get(&(&listing.stage[..], &path[..], row.line))
                .copied();
            (
                annotate(row.line, &row.text, line, hottest),
                line.map(|it| it.executions > 0),
            )
        });
        let stage = listing.stage.replace('_', " ");
        Annotated {
            title: match listing.is_source {
                true => format!("The {stage} shader's source {path}")
                    .trim_end()
                    .into(),
                false => format!("The {stage} shader, decompiled by SPIRV-Cross"),
            },
            rows: fold(rows.collect()),
        }
    };
    let files = heat
        .listings
        .iter()
        .flat_map(|listing| (0..listing.files.len()).map(|file| of_file(listing, file)));
    files.filter(|it| !it.rows.is_empty()).collect()
}

fn annotate(number: u32, text: &str, line: Option<&HotCode>, hottest: f64) -> AnnotatedRow {
    let shown = |fraction: Option<f64>| {
        fraction
            .filter(|&it| it >= 0.0005)
            .map(share)
            .unwrap_or_default()
    };
    AnnotatedRow {
        cells: [
            number.to_string(),
            line.map(|it| count(it.executions)).unwrap_or_default(),
            shown(line.and_then(|it| it.arithmetic_share)),
            shown(line.and_then(|it| it.bytes_share)),
            line.and_then(|it| it.active_lanes)
                .map(percent)
                .unwrap_or_default(),
        ],
        text: text.replace('\t', "    "),
        heat: line.map_or(0.0, |it| it.work.operations() / hottest),
        folded: Vec::new(),
    }
}

/// Each row says whether it ran, if it has code. A fold goes from one that did not to the last before
/// the next that did.
fn fold(rows: Vec<(AnnotatedRow, Option<bool>)>) -> Vec<AnnotatedRow> {
    let ran = Vec::from_iter(rows.iter().map(|it| it.1));
    let mut rows = rows.into_iter().map(|it| it.0);
    let mut shown = Vec::new();
    let mut at = 0;
    while at < ran.len() {
        let dead = ran[at..]
            .iter()
            .take_while(|&&it| ran[at] == Some(false) && it != Some(true));
        let length = dead
            .enumerate()
            .filter(|(_, it)| it.is_some())
            .last()
            .map_or(1, |(last, _)| last + 1);
        let taken = Vec::from_iter(rows.by_ref().take(length));
        at += length;
        if length < FEWEST_FOLDED {
            shown.extend(taken);
        } else {
            let text = format!(
                "… {} that never ran",
                counted(length as u64, "line", "lines")
            );
            shown.push(AnnotatedRow {
                cells: Default::default(),
                text,
                heat: 0.0,
                folded: taken,
            });
        }
    }
    shown
}
