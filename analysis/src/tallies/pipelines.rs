//! A row for each pipeline. Those with one id share it, whichever devices and names they had.

use super::estimate::Estimator;
use super::scopes::{PlaceId, Scopes};
use super::tally::Tally;
use crate::report::{Cost, PipelineReport, budget};
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, HashMap};
use tickline_capture::model::{Span, Submission};
use tickline_capture::read::Context;

#[derive(Default)]
pub struct Pipelines {
    pub rows: Vec<PipelineRow>,
    /// By device and number.
    by_number: FxHashMap<(u32, u32), u32>,
    by_id: HashMap<String, u32>,
    first_called_in: FxHashMap<PlaceId, u32>,
}

pub struct PipelineRow {
    tally: Tally,
    /// The time of the queries of its timed calls, if the capture says what they cost.
    own_ns: Option<f64>,
    /// This is there under `--budget`.
    estimator: Option<Box<Estimator>>,
    /// Devices and numbers.
    members: Vec<(u32, u32)>,
    place: PlaceId,
    order_in_place: u32,
}

impl PipelineRow {
    /// Returns its time in the span's frame so far, or 0 if the span has no time.
    #[inline]
    pub fn add(&mut self, submission: &Submission, span: &Span) -> u64 {
        let time = span
            .time
            .ok()
            .map(|time| (time.duration_ns(), submission.own_ns_in(span)));
        if let Some((_, own_ns)) = time.filter(|_| submission.own_time.is_some()) {
            *self.own_ns.get_or_insert(0.0) += own_ns;
        }
        if let Some(estimator) = &mut self.estimator {
            estimator.add(submission.batch.frame, span.count.into(), time);
        }
        self.tally.add(submission, span)
    }

    fn cost(&self) -> Cost {
        let mut cost = self.tally.cost();
        cost.overhead_ns = self
            .own_ns
            .zip(cost.total_ns)
            .map(|(own_ns, total_ns)| total_ns.min(own_ns as u64));
        if let Some(estimator) = &self.estimator {
            estimator.correct(&mut cost);
        }
        cost
    }
}

impl Pipelines {
    /// `None` for a pipeline that the capture does not describe.
    #[inline]
    pub fn row(
        &mut self,
        context: &Context,
        device: u32,
        number: u32,
        place: PlaceId,
    ) -> Option<u32> {
        self.by_number
            .get(&(device, number))
            .copied()
            .or_else(|| self.add(context, device, number, place))
    }

    #[cold]
    fn add(&mut self, context: &Context, device: u32, number: u32, place: PlaceId) -> Option<u32> {
        let row = *self
            .by_id
            .entry(context.pipeline(device, number)?.id.clone())
            .or_insert_with(|| {
                let earlier = self.first_called_in.entry(place).or_default();
                self.rows.push(PipelineRow {
                    tally: Tally::default(),
                    own_ns: None,
                    estimator: budget(&context.process.settings).map(|_| Box::default()),
                    members: Vec::new(),
                    place,
                    order_in_place: *earlier,
                });
                *earlier += 1;
                self.rows.len() as u32 - 1
            });
        self.rows[row as usize].members.push((device, number));
        self.by_number.insert((device, number), row);
        Some(row)
    }

    /// In the order of the rows. `context` must know all that it did when they were added.
    pub fn reports(&self, context: &Context, scopes: &Scopes) -> Vec<PipelineReport> {
        let report = |row: &PipelineRow| {
            let members = row
                .members
                .iter()
                .filter_map(|&(device, number)| context.pipeline(device, number));
            let pipeline = members
                .clone()
                .next()
                .expect("a row starts with a pipeline that is described");
            let names: BTreeSet<&str> = members
                .filter_map(|member| member.name.as_deref())
                .collect();
            PipelineReport {
                id: pipeline.id.clone(),
                is_named: !names.is_empty(),
                name: if names.is_empty() {
                    pipeline.title().into()
                } else {
                    Vec::from_iter(names).join(" / ")
                },
                place: scopes.place_name(row.place),
                order_in_place: row.order_in_place,
                kind: pipeline.kind.clone(),
                shaders_hash: pipeline.shaders_hash.clone(),
                state_hash: pipeline.state_hash.clone(),
                workgroup_size: pipeline.workgroup_size,
                compile_ns: pipeline.compile_ns,
                cost: row.cost(),
                shader_statistics: pipeline.shader_statistics.clone(),
            }
        };
        self.rows.iter().map(report).collect()
    }
}
