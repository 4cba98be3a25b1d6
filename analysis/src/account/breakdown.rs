//! Names the nodes of the tree, for its table and for the JSON.

use super::figures::Figures;
use super::layouts::{Kind, SHARE};
use super::measures::Part;
use super::tables::Heading;
use super::tree::Content;
use super::{Account, RowId};
use crate::report::{BreakdownNode, NodeKind, PipelineReport};
use crate::table::{Row, Table};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use tickline_capture::model::Category;

/// The terminal prints this many of the outermost nodes, and this many of those inside them.
const PRINTED_OUTERMOST: usize = 10;
const PRINTED_INNER: usize = 14;
const LEAST_PRINTED_SHARE: f64 = 0.005;
const LEAST_PRINTED_INNER_SHARE: f64 = 0.03;

impl Account<'_> {
    /// `rows` has the headings of the pipelines, the scopes and the other commands.
    pub(super) fn node_headings(&self, rows: &[Heading]) -> Vec<Heading> {
        let rows = FxHashMap::from_iter(rows.iter().map(|it| (it.id, &it.row)));
        let scopes = &self.work.naming.scopes;
        let mut rows_by_place = FxHashMap::<Option<u32>, u32>::default();
        for row in &scopes.rows {
            *rows_by_place.entry(row.inside).or_default() += 1;
        }
        let mut headings = Vec::<Heading>::new();
        for (index, node) in (0..).zip(&self.tree.nodes) {
            let row = match node.content {
                Content::Row(id) => rows[&id].clone(),
                // Only where several labels share a node do their numbers count anything.
                Content::Place(row) if rows_by_place[&Some(row)] > 1 => {
                    Row::new(&scopes.rows[row as usize].name_as_place(), [])
                }
                Content::Place(row) => rows[&RowId::Scope(row)].clone(),
                Content::Run(None) => Row::new("Dispatches", []),
                Content::Run(Some(row)) => {
                    let before = scopes.rows[row as usize].name_as_place();
                    Row::new(&format!("Dispatches after {before}"), [])
                }
            };
            let parent = node.parent.map(|it| &headings[it as usize].row);
            let row = Row {
                key: format!("part:{index}"),
                parent: parent.map(|it| it.key.clone()),
                depth: parent.map_or(0, |it| it.depth + 1),
                aside: String::new(),
                is_pinned: false,
                ..row
            };
            headings.push(Heading {
                id: RowId::Node(index),
                kind: Kind::Breakdown,
                row,
            });
        }
        headings
    }

    pub(super) fn breakdown(
        &self,
        headings: &[Heading],
        pipelines: &[PipelineReport],
        figures: &Figures<'_>,
    ) -> BreakdownNode {
        let node = |row, name: &str, kind, mut children: Vec<BreakdownNode>| {
            children.sort_by(|one, other| {
                other
                    .share
                    .unwrap_or(0.0)
                    .total_cmp(&one.share.unwrap_or(0.0))
            });
            BreakdownNode {
                name: name.into(),
                kind,
                pipeline_id: None,
                per_frame_ns: figures.per_frame_ns(&figures.sums.of(row, &[Part::Steady])),
                share: figures.usual(row).and_then(|it| it.share),
                recurring: figures.sums.rows.get(&row).and_then(|it| it.recurring([])),
                children,
            }
        };
        let mut children = FxHashMap::<Option<u32>, Vec<BreakdownNode>>::default();
        for heading in headings.iter().rev() {
            let RowId::Node(index) = heading.id else {
                continue;
            };
            let own = self.tree.nodes[index as usize];
            let own_children = children.remove(&Some(index)).unwrap_or_default();
            let mut new = node(
                heading.id,
                &heading.row.name,
                self.kind_of(own.content),
                own_children,
            );
            if let Content::Row(RowId::Pipeline(row)) = own.content {
                let pipeline = &pipelines[row as usize];
                new.name.clone_from(&pipeline.title);
                new.pipeline_id = Some(pipeline.id.clone());
            }
            if new.share.is_some() {
                children.entry(own.parent).or_default().push(new);
            }
        }
        let outermost = children.remove(&None).unwrap_or_default();
        node(RowId::Whole, self.terms().one(), NodeKind::Frame, outermost)
    }

    fn kind_of(&self, content: Content) -> NodeKind {
        match content {
            Content::Place(row) => match self.work.naming.scopes.rows[row as usize].category {
                Category::Pass => NodeKind::Pass,
                _ => NodeKind::Label,
            },
            Content::Run(_) => NodeKind::Dispatches,
            Content::Row(RowId::Pipeline(_)) => NodeKind::Pipeline,
            Content::Row(RowId::Transfers) => NodeKind::Transfers,
            Content::Row(RowId::Barriers) => NodeKind::Barriers,
            Content::Row(RowId::OtherCommands) => NodeKind::OtherCommands,
            Content::Row(_) => NodeKind::Unaccounted,
        }
    }
}

/// Puts the table's rows in the order of a tree, and chooses those to print. They come with the
/// costliest first.
pub(super) fn arrange(table: &mut Table) {
    let column = table.columns.iter().position(|it| it.title == SHARE);
    let mut printed = Vec::<String>::new();
    let mut room = [PRINTED_OUTERMOST, PRINTED_INNER];
    // An only child is as long as its parent, and has to come after it.
    table.rows.sort_by_key(|row| {
        (
            Reverse(row.cells[0].number.map(|ns| ns.to_bits())),
            row.depth,
        )
    });
    for row in &mut table.rows {
        let share = column.and_then(|at| row.cells[at].number).unwrap_or(0.0);
        let (room, is_wanted) = match &row.parent {
            None => (&mut room[0], share >= LEAST_PRINTED_SHARE),
            Some(parent) => (
                &mut room[1],
                share >= LEAST_PRINTED_INNER_SHARE && printed.contains(parent),
            ),
        };
        row.is_pinned = is_wanted && *room > 0;
        if row.is_pinned {
            *room -= 1;
            printed.push(row.key.clone());
        }
    }
    table.nest();
}
