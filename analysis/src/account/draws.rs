//! Names the single draws and dispatches, for their table and for the JSON.

use super::costs::Sums;
use super::figures::Figures;
use super::layouts::{Kind, LEAST_SHARE_OF_A_DRAW};
use super::measures::{Measure, Part};
use super::tables::Heading;
use super::{Account, RowId};
use crate::arguments;
use crate::report::{DrawReport, PipelineReport};
use crate::table::{Row, Table};
use crate::tallies::draws::Draw;
use std::cmp::Reverse;
use tickline_capture::model::Counter;
use tickline_capture::read::Context;

const PRINTED_ROWS: usize = 10;

impl Account<'_> {
    fn pipeline_of(&self, draw: &Draw) -> u32 {
        if self.is_regrouped {
            draw.regrouped
        } else {
            draw.pipeline
        }
    }

    /// Returns what is known of each without its figures, in the order of their rows.
    pub(super) fn describe_draws(
        &self,
        pipelines: &[PipelineReport],
        context: &Context,
    ) -> Vec<DrawReport> {
        let describe = |draw: &Draw| {
            let command = context.process.commands.get(usize::from(draw.command));
            let command = command.cloned().unwrap_or_default();
            let pipeline = &pipelines[self.pipeline_of(draw) as usize];
            let size = arguments::in_words(&command, draw.arguments);
            let title = pipeline.short_title();
            DrawReport {
                // By size, a pipeline's title has that already.
                title: if title.contains(&size) {
                    title
                } else {
                    format!("{size} of {title}")
                },
                pipeline_id: pipeline.id.clone(),
                place: self.work.naming.scopes.place_name(draw.place),
                command: command.name,
                arguments: command.arguments.into_iter().zip(draw.arguments).collect(),
                per_frame_ns: 0,
                share: 0.0,
                calls: 0.0,
                vertices: None,
                fragments: None,
            }
        };
        self.work.draws.rows.iter().map(describe).collect()
    }

    /// `rows` starts with the headings of the pipelines, in the order of their rows.
    pub(super) fn draw_headings(&self, draws: &[DrawReport], rows: &[Heading]) -> Vec<Heading> {
        let heading = |(index, (draw, report)): (u32, (&Draw, &DrawReport))| Heading {
            id: RowId::Draw(index),
            kind: Kind::Draws,
            row: Row {
                key: report.key(),
                link: rows[self.pipeline_of(draw) as usize].row.link.clone(),
                ..Row::new(&report.title, []).within(&report.place)
            },
        };
        (0..)
            .zip(self.work.draws.rows.iter().zip(draws))
            .map(heading)
            .collect()
    }

    /// Prints the costliest, unless each is simply all the calls of its pipeline.
    pub(super) fn choose_printed_draws(
        &self,
        table: &mut Table,
        headings: &[Heading],
        sums: &Sums,
    ) {
        let calls = |row| sums.of(row, &[Part::Steady])[Measure::CALLS];
        let is_one_of_several = |heading: &Heading| match heading.id {
            RowId::Draw(row) => {
                let pipeline = self.pipeline_of(&self.work.draws.rows[row as usize]);
                calls(heading.id) < calls(RowId::Pipeline(pipeline))
            }
            _ => false,
        };
        let adds_something = |row: &Row| {
            let heading = headings.iter().find(|it| it.row.key == row.key);
            heading.is_some_and(is_one_of_several)
        };
        if table.rows.iter().take(PRINTED_ROWS).any(adds_something) {
            table.printed_rows = PRINTED_ROWS;
        }
    }
}

/// Gives them their figures, and keeps those that matter, with the costliest first.
pub(super) fn costliest(draws: Vec<DrawReport>, figures: &Figures<'_>) -> Vec<DrawReport> {
    let complete = |(index, draw): (u32, DrawReport)| {
        let amount = figures.sums.of(RowId::Draw(index), &[Part::Steady]);
        let usual = figures.usual(RowId::Draw(index))?;
        let [vertices, fragments] = [
            Counter::InputAssemblyVertices,
            Counter::FragmentShaderInvocations,
        ]
        .map(|counter| Some(usual.per_call.get(&counter)?.round() as u64));
        Some(DrawReport {
            per_frame_ns: figures.per_frame_ns(&amount)?,
            share: usual.share.filter(|&it| it >= LEAST_SHARE_OF_A_DRAW)?,
            calls: usual.calls,
            vertices,
            fragments: fragments.or(vertices.map(|_| 0)),
            ..draw
        })
    };
    let mut draws = Vec::from_iter((0..).zip(draws).filter_map(complete));
    draws.sort_by_key(|it| Reverse(it.per_frame_ns));
    draws
}
