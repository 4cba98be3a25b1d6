//! One pipeline, pass or label, over all the runs of a side.

use super::{Alone, Side};
use crate::report::{Cost, PipelineReport, Report, ScopeReport};
use crate::units::fraction;
use std::collections::BTreeMap;
use tickline_capture::read::TitleSource;
use tickline_capture::statistics::median;

pub struct Subject<'a> {
    pub name: &'a str,
    pub place: &'a str,
    side: &'a Side,
    /// For each run.
    costs: Vec<Option<&'a Cost>>,
    /// From each run that has it, if it is a pipeline.
    pub pipelines: Vec<&'a PipelineReport>,
}

pub fn pipelines(side: &Side) -> Vec<Subject<'_>> {
    let mut by_id = BTreeMap::new();
    for (run, report) in side.runs.iter().enumerate() {
        for pipeline in &report.pipelines {
            let subject = by_id
                .entry(&pipeline.id)
                .or_insert_with(|| Subject::new(side, &pipeline.name, &pipeline.place));
            subject.costs[run] = Some(&pipeline.cost);
            subject.pipelines.push(pipeline);
        }
    }
    by_id.into_values().collect()
}

pub fn scopes(side: &Side, of: fn(&Report) -> &Vec<ScopeReport>) -> Vec<Subject<'_>> {
    let mut by_name = BTreeMap::new();
    for (run, report) in side.runs.iter().enumerate() {
        for ScopeReport {
            name, place, cost, ..
        } in of(report)
        {
            by_name
                .entry((place, name))
                .or_insert_with(|| Subject::new(side, name, place))
                .costs[run] = Some(cost);
        }
    }
    by_name.into_values().collect()
}

/// The share of the frames after start-up in which it ran.
pub fn frequency(cost: &Cost, run: &Report) -> f64 {
    let frames = cost.recurring.as_ref().map_or(0, |it| it.frames);
    fraction(frames, run.account.recurring_count).min(1.0)
}

fn steady_ns(cost: &Cost) -> Option<u64> {
    cost.recurring.as_ref()?.median_frame_ns
}

/// A driver may compile in a pipeline's first call, so a frame with that says nothing of later
/// ones.
fn ran_only_with_first_call(pipeline: &PipelineReport) -> bool {
    pipeline.first_call_ns.is_some() && pipeline.first_frame > 0 && pipeline.cost.frames == 1
}

impl<'a> Subject<'a> {
    fn new(side: &'a Side, name: &'a str, place: &'a str) -> Self {
        Self {
            name,
            place,
            side,
            costs: vec![None; side.runs.len()],
            pipelines: Vec::new(),
        }
    }

    pub fn pipeline(&self) -> Option<&'a PipelineReport> {
        self.pipelines.first().copied()
    }

    /// Runs may differ in what is known of a pipeline, if only some were made by `tickline run`.
    pub fn best_title(&self) -> (TitleSource, &'a str) {
        let titles = self
            .pipelines
            .iter()
            .map(|it| (it.title_source, &it.title[..]));
        titles
            .min_by_key(|&(source, _)| source)
            .unwrap_or((TitleSource::Name, self.name))
    }

    pub fn is_named(&self) -> bool {
        self.pipeline().is_none_or(|pipeline| pipeline.is_named)
    }

    /// `None` for a run without it.
    pub fn each_run<T>(&self, figure: impl Fn(&Cost, &Report) -> Option<T>) -> Vec<Option<T>> {
        self.costs
            .iter()
            .zip(&self.side.runs)
            .map(|(cost, run)| figure((*cost)?, run))
            .collect()
    }

    /// Its time in an average frame, which is less than its usual time if some frames lack it.
    pub fn frame_ns(&self) -> Option<u64> {
        median(
            self.each_run(|cost, run| {
                Some((steady_ns(cost)? as f64 * frequency(cost, run)) as u64)
            })
            .into_iter()
            .flatten(),
        )
    }

    pub fn frequency(&self) -> f64 {
        let shares = Vec::from_iter(
            self.each_run(|cost, run| Some(frequency(cost, run)))
                .into_iter()
                .flatten(),
        );
        shares.iter().sum::<f64>() / shares.len().max(1) as f64
    }

    /// This is each run's figure.
    pub fn steady_times(&self) -> Vec<Option<u64>> {
        let is_all_first = !self.pipelines.is_empty()
            && self.pipelines.iter().all(|it| ran_only_with_first_call(it));
        self.each_run(|cost, _| steady_ns(cost).filter(|_| !is_all_first))
    }

    pub fn has_notable_first_call(&self) -> bool {
        self.pipelines
            .iter()
            .any(|it| it.cost.slow_first_call_ns.is_some() || ran_only_with_first_call(it))
    }

    pub fn first_call_ns(&self) -> Option<u64> {
        median(self.pipelines.iter().filter_map(|it| it.first_call_ns))
    }

    pub fn compile_ns(&self) -> Option<u64> {
        median(
            self.pipelines
                .iter()
                .filter_map(|it| it.compile_ns.filter(|_| !it.compile_blocked)),
        )
    }

    pub fn alone(&self, kind: &'static str) -> Alone {
        let id = self.pipeline().map(|pipeline| pipeline.id.clone());
        Alone {
            kind,
            id,
            name: self.name.into(),
            title: self.best_title().1.into(),
            place: self.place.into(),
            frame_ns: self.frame_ns(),
        }
    }
}
