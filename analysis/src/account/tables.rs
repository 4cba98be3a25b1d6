//! Fills in the tables of pipelines, passes and labels.

use super::costs::Sums;
use super::layouts::{Formula, Kind, Layout, SHARE, layouts};
use super::measures::{Measure, Part};
use super::{Account, RowId, breakdown};
use crate::report::{AccountReport, DrawReport, PipelineReport, ScopeReport};
use crate::sentence::{Citation, Piece, Sentence, Target};
use crate::table::{MOST_ROWS, Row, Table, Tone};
use crate::units::share;
use serde::Serialize;
use std::cmp::Reverse;
use tickline_capture::model::Category;

/// The key of the barriers' row.
pub const BARRIERS: &str = "(barriers)";
const OTHER_ROWS: [(RowId, &str); 4] = [
    (RowId::Transfers, "(copies and clears)"),
    (RowId::Barriers, BARRIERS),
    (RowId::OtherCommands, "(other commands)"),
    (RowId::Unaccounted, "(unaccounted for)"),
];

/// Returns the share of a row of the pipelines' table, as a sentence has it.
pub fn cite_share(row: &str, fraction: f64, is_estimated: bool) -> Sentence {
    cite_share_in("pipelines", row, fraction, is_estimated)
}

/// This is the same for the table with that id.
pub fn cite_share_in(table: &str, row: &str, fraction: f64, is_estimated: bool) -> Sentence {
    let mark = if is_estimated { "~" } else { "" };
    let citation = Citation {
        table: table.into(),
        row: row.into(),
        column: SHARE.into(),
    };
    vec![Piece::Figure(
        format!("{mark}{}", share(fraction).replace(".0%", "%")),
        citation,
    )]
    .into()
}

/// A row of the account as the tables name it, without cells.
#[derive(Serialize)]
pub(super) struct Heading {
    #[serde(skip)]
    pub id: RowId,
    pub kind: Kind,
    pub row: Row,
}

impl Account<'_> {
    pub(super) fn headings(
        &self,
        pipelines: &[PipelineReport],
        scopes: &[ScopeReport],
        draws: &[DrawReport],
    ) -> Vec<Heading> {
        let by = self
            .work
            .naming
            .regrouped
            .as_ref()
            .filter(|_| self.is_regrouped)
            .map(|it| it.by())
            .unwrap_or_default();
        let of_pipelines = (0..).zip(pipelines).map(|(index, pipeline)| {
            let key = pipeline.key(by);
            let row = Row {
                link: Some(Target::Pipeline(key.clone())),
                key,
                ..Row::new(&pipeline.short_title(), [])
            };
            Heading {
                id: RowId::Pipeline(index),
                kind: Kind::Pipelines,
                row,
            }
        });
        let of_scopes = (0..).zip(scopes).map(|(index, scope)| {
            let is_pass = self.work.naming.scopes.rows[index as usize].category == Category::Pass;
            let key = scope.key(is_pass);
            let row = Row {
                link: Some(Target::Scope(key.clone())),
                key,
                ..Row::new(&scope.name, []).within(&scope.place)
            };
            Heading {
                id: RowId::Scope(index),
                kind: if is_pass { Kind::Passes } else { Kind::Labels },
                row,
            }
        });
        let others = OTHER_ROWS.map(|(id, name)| Heading {
            id,
            kind: Kind::Pipelines,
            row: Row {
                tone: Tone::Faint,
                is_pinned: true,
                ..Row::new(name, [])
            },
        });
        let mut headings = Vec::from_iter(of_pipelines.chain(of_scopes).chain(others));
        headings.extend(self.node_headings(&headings));
        headings.extend(self.draw_headings(draws, &headings));
        headings
    }

    pub(super) fn tables(
        &self,
        sums: &Sums,
        headings: &[Heading],
        has_pipelines: bool,
        account: &AccountReport,
    ) -> Vec<Table> {
        let has_usual_frame = sums.has_usual_frame();
        let terms = self.terms();
        let mut layouts = layouts(terms, self.basis.classification.has_stages());
        // The levels that time no commands have nothing but the unaccounted time.
        let is_timed = |row| sums.of(row, &Part::ALL).time_ns().is_some();
        let has_commands = has_pipelines
            || [RowId::Transfers, RowId::Barriers, RowId::OtherCommands]
                .into_iter()
                .any(is_timed);
        layouts.retain(|it| {
            it.needs_usual_frame == has_usual_frame && (it.kind != Kind::Pipelines || has_commands)
        });
        let tables = layouts.iter().filter_map(|layout| {
            let mut table = layout.fill(headings, sums);
            match layout.kind {
                Kind::Breakdown => breakdown::arrange(&mut table),
                Kind::Draws => self.choose_printed_draws(&mut table, headings, sums),
                _ => {}
            }
            if let Some(frames) = account
                .usual_frames
                .filter(|_| layout.parts == [Part::Steady])
            {
                let units = terms.counted(account.usual_count);
                table.remark = format!("The mean of {units}, from {}", terms.frames(frames));
            }
            // A tree of one level would only repeat another table.
            let is_wanted = layout.kind != Kind::Breakdown || table.is_tree();
            (is_wanted && !table.rows.is_empty()).then_some(table)
        });
        tables.collect()
    }
}

impl Layout {
    fn fill(&self, headings: &[Heading], sums: &Sums) -> Table {
        let least_ns = self.least_share * sums.of(RowId::Whole, &self.parts)[Measure::TIME];
        let of_kind = headings
            .iter()
            .filter(|it| it.kind == self.kind)
            .filter_map(|heading| {
                let amount = sums.of(heading.id, &self.parts);
                let weight = [Measure::TIME, Measure::CALLS].map(|it| amount[it] as u64);
                let has_cell = || {
                    self.formulas.iter().any(|it| {
                        it.parts != self.parts && sums.of(heading.id, &it.parts).time_ns().is_some()
                    })
                };
                (amount[Measure::TIME] >= least_ns && (weight != [0, 0] || has_cell()))
                    .then_some((heading, weight))
            });
        let mut rows = Vec::from_iter(of_kind);
        rows.sort_unstable_by_key(|&(heading, weight)| {
            (heading.row.is_pinned, Reverse(weight), &heading.row.key)
        });
        let unpinned = rows.partition_point(|(heading, _)| !heading.row.is_pinned);
        let dropped_rows = rows.drain(unpinned.min(MOST_ROWS)..unpinned).count();
        let row = |(heading, _): (&Heading, _)| {
            let amount = sums.of(heading.id, &self.parts);
            let cell = |formula: &Formula| match formula.parts == self.parts {
                true => formula.cell(&amount, sums),
                false => formula.cell(&sums.of(heading.id, &formula.parts), sums),
            };
            Row {
                cells: self.formulas.iter().map(cell).collect(),
                ..heading.row.clone()
            }
        };
        Table {
            columns: self.formulas.iter().map(|it| it.column.clone()).collect(),
            rows: rows.into_iter().map(row).collect(),
            dropped_rows,
            ..self.table.clone()
        }
    }
}
