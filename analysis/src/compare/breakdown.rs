//! The difference of two sides' trees.

use super::statistics::{self, Measured, Test};
use super::{Match, NodeChange, Side};
use crate::passes::without_ids;
use crate::report::{BreakdownNode, NodeKind};
use crate::units::fraction;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// For each side and each of its runs, the nodes that stand for one part of the frame.
type Counterparts<'a> = [Vec<Vec<&'a BreakdownNode>>; 2];

pub struct Trees<'a> {
    sides: [&'a Side; 2],
    /// By its id on the new side, a pipeline's id on the old.
    old_ids: BTreeMap<&'a str, &'a str>,
    test: Test<'a>,
}

impl<'a> Trees<'a> {
    pub fn new(sides: [&'a Side; 2], pipelines: &'a [Match], test: Test<'a>) -> Self {
        let ids = |it: &'a Match| it.new_id.as_deref().zip(it.id.as_deref());
        Self {
            sides,
            old_ids: pipelines.iter().filter_map(ids).collect(),
            test,
        }
    }

    /// Returns the outermost nodes.
    pub fn difference(&self) -> Vec<NodeChange> {
        let roots = |side: &'a Side| side.runs.iter().map(|run| vec![&run.breakdown]).collect();
        self.changes_inside(&self.sides.map(roots))
    }

    fn changes_inside(&self, parent: &Counterparts<'a>) -> Vec<NodeChange> {
        let mut changes = Vec::from_iter(
            self.children(parent)
                .iter()
                .filter_map(|it| self.change(it)),
        );
        changes.sort_by_key(|it| Reverse(it.effect_ns.unsigned_abs()));
        changes
    }

    fn children(&self, parent: &Counterparts<'a>) -> Vec<Counterparts<'a>> {
        let mut by_name = BTreeMap::<(NodeKind, &str), Counterparts<'a>>::new();
        for (side, runs) in parent.iter().enumerate() {
            for (run, nodes) in runs.iter().enumerate() {
                for child in nodes.iter().flat_map(|it| &it.children) {
                    let name = match child.pipeline_id.as_deref() {
                        Some(id) if side == 1 => self.old_ids.get(id).unwrap_or(&id),
                        Some(id) => id,
                        None => &child.name,
                    };
                    let none = || self.sides.map(|side| vec![Vec::new(); side.runs.len()]);
                    by_name.entry((child.kind, name)).or_insert_with(none)[side][run].push(child);
                }
            }
        }
        // A pass whose shader was edited has another name on each side.
        let mut children = Vec::new();
        let mut alone = BTreeMap::<_, [Vec<Counterparts<'a>>; 2]>::new();
        for ((kind, name), child) in by_name {
            match child.iter().position(|runs| runs.iter().all(Vec::is_empty)) {
                Some(absent) => {
                    alone.entry((kind, without_ids(name))).or_default()[1 - absent].push(child)
                }
                None => children.push(child),
            }
        }
        for [old, new] in alone.into_values() {
            match (&old[..], &new[..]) {
                ([[old, _]], [[_, new]]) => children.push([old.clone(), new.clone()]),
                _ => children.extend(old.into_iter().chain(new)),
            }
        }
        children
    }

    /// Its figures are worked out as a row's are, so that the two agree.
    fn change(&self, node: &Counterparts<'a>) -> Option<NodeChange> {
        let first = node.iter().flatten().flatten().next()?;
        let recurring = |nodes: &[&'a BreakdownNode]| {
            Vec::from_iter(nodes.iter().filter_map(|it| it.recurring.as_ref()))
        };
        let time = |nodes: &Vec<_>| {
            recurring(nodes)
                .iter()
                .filter_map(|it| it.median_frame_ns)
                .reduce(|a, b| a + b)
        };
        let frequencies = [0, 1].map(|side| {
            let runs = node[side].iter().zip(&self.sides[side].runs);
            let shares = Vec::from_iter(runs.filter_map(|(nodes, run)| {
                let frames = recurring(nodes).iter().map(|it| it.frames).max()?;
                Some(fraction(frames, run.account.recurring_count).min(1.0))
            }));
            shares.iter().sum::<f64>() / shares.len().max(1) as f64
        });
        let measured = Measured {
            times: node.each_ref().map(|runs| runs.iter().map(time).collect()),
            frequency: frequencies[0].midpoint(frequencies[1]),
        };
        let change = statistics::judge(&[measured], self.test).remove(0);
        let effect_ns = match (change.old_ns, change.new_ns) {
            (Some(old), None) => -(old as f64 * frequencies[0]) as i64,
            (None, Some(new)) => (new as f64 * frequencies[1]) as i64,
            _ => change.effect_ns?,
        };
        Some(NodeChange {
            name: first.name.clone(),
            kind: first.kind,
            pipeline_id: first.pipeline_id.clone(),
            old_ns: change.old_ns,
            new_ns: change.new_ns,
            effect_ns,
            children: self.changes_inside(node),
        })
    }
}
