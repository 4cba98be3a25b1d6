//! What is added up for one row of the pipelines' table.

use super::add_time;
use super::estimate::Estimator;
use super::scopes::{PlaceId, Scopes};
use super::tally::Tally;
use crate::report::{Cost, PipelineReport, PlaceCost, ShaderReport};
use crate::units::fraction;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use tickline_capture::model::{Shader, Span, Submission, short_id};
use tickline_capture::read::{Context, shader_title};

/// A pipeline that runs under a label for each object would otherwise have thousands.
const MOST_PLACES: usize = 16;
/// A first call is slow if it takes this many times as long as the others, and this much longer.
const SLOW_FIRST_FACTOR: f64 = 10.0;
const SLOW_FIRST_EXCESS_NS: f64 = 10e6;
const OTHER_PLACES: &str = "(all others)";

pub struct PipelineRow {
    tally: Tally,
    /// The time of the queries of its timed calls, if the capture says what they cost.
    own_ns: Option<f64>,
    /// This is there under `--budget`.
    estimator: Option<Box<Estimator>>,
    single_draws: u64,
    /// This is the place of its latest call, which the next one nearly always shares.
    latest_place: PlaceTally,
    earlier_places: Vec<PlaceTally>,
    other_places: PlaceTally,
    /// Devices and numbers.
    pub members: Vec<(u32, u32)>,
    pub first: FirstCall,
}

/// A row's first call in the capture.
#[derive(Clone, Copy)]
pub struct FirstCall {
    pub frame: u64,
    pub ns: Option<u64>,
    /// This is 0 where it was not counted.
    pub invocations: u64,
    pub place: PlaceId,
    pub order_in_place: u32,
}

#[derive(Clone, Copy, Default)]
struct PlaceTally {
    place: PlaceId,
    calls: u64,
    total_ns: Option<u64>,
}

impl PipelineRow {
    pub fn new(context: &Context, first: FirstCall) -> Self {
        Self {
            tally: Tally::default(),
            own_ns: None,
            estimator: context.process.settings.budget.map(|_| Box::default()),
            single_draws: 0,
            latest_place: PlaceTally {
                place: first.place,
                ..PlaceTally::default()
            },
            earlier_places: Vec::new(),
            other_places: PlaceTally::default(),
            members: Vec::new(),
            first,
        }
    }

    /// Returns its time in the span's frame so far, or 0 if the span has no time.
    #[inline]
    pub fn add(&mut self, submission: &Submission, span: &Span, place: PlaceId) -> u64 {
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
        if place != self.latest_place.place {
            self.move_to(place);
        }
        self.latest_place.calls += u64::from(span.count);
        add_time(&mut self.latest_place.total_ns, time.map(|(ns, _)| ns));
        self.single_draws += u64::from(span.held);
        self.tally.add(submission, span)
    }

    #[inline(never)]
    fn move_to(&mut self, place: PlaceId) {
        if let Some(known) = self.earlier_places.iter_mut().find(|it| it.place == place) {
            return std::mem::swap(known, &mut self.latest_place);
        }
        let fresh = PlaceTally {
            place,
            ..PlaceTally::default()
        };
        let left = std::mem::replace(&mut self.latest_place, fresh);
        if self.earlier_places.len() < MOST_PLACES {
            self.earlier_places.push(left);
        } else {
            self.other_places.calls += left.calls;
            add_time(&mut self.other_places.total_ns, left.total_ns);
        }
    }

    fn places(&self, scopes: &Scopes) -> Vec<PlaceCost> {
        let cost = |place: String, tally: &PlaceTally| PlaceCost {
            place,
            calls: tally.calls,
            total_ns: tally.total_ns,
        };
        let named = self.earlier_places.iter().chain([&self.latest_place]);
        let mut places = Vec::from_iter(named.map(|it| cost(scopes.place_name(it.place), it)));
        places.sort_by_key(|it| Reverse((it.total_ns, it.calls)));
        if self.other_places.calls > 0 {
            places.push(cost(OTHER_PLACES.into(), &self.other_places));
        }
        places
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

    /// A call that also did more work than the others is slow only beyond that.
    pub fn slow_first_call_ns(&self, cost: &Cost) -> Option<u64> {
        let (first_ns, later_calls) = (self.first.ns?, cost.timed_calls.checked_sub(1)?);
        let later_ns = fraction(cost.total_ns?.saturating_sub(first_ns), later_calls);
        let all_invocations = self.tally.invocations_per_call() * cost.counted_calls as f64;
        let first_invocations = self.first.invocations as f64;
        let later_invocations =
            (all_invocations - first_invocations) / (cost.counted_calls.max(2) - 1) as f64;
        let expected_ns = later_ns * (first_invocations / later_invocations.max(1.0)).max(1.0);
        let limit_ns = (SLOW_FIRST_FACTOR * expected_ns).max(expected_ns + SLOW_FIRST_EXCESS_NS);
        (later_calls >= 2 && first_ns as f64 >= limit_ns).then_some(first_ns)
    }

    /// `context` must know all that it did when the members were added. The result has no first
    /// call, since a row cannot tell whether the process made an earlier one.
    pub fn report(&self, context: &Context, scopes: &Scopes) -> PipelineReport {
        let members = self.members.iter();
        let members = members.filter_map(|&(device, number)| context.pipeline(device, number));
        let first = members.clone().next();
        let first = first.expect("a row starts with a pipeline that is described");
        // Objects with one id may have been given different names, or some of them none.
        let twins = members.filter(|member| member.id == first.id);
        let source = |device, number| context.title_source(device, number).unwrap_or_default();
        let best = twins.clone().min_by_key(|it| source(it.device, it.number));
        let best = best.unwrap_or(first);
        let title_source = source(best.device, best.number);
        let as_good = twins
            .clone()
            .filter(|it| source(it.device, it.number) == title_source);
        let names = joined(twins.filter_map(|twin| twin.name.as_deref()));
        PipelineReport {
            id: first.id.clone(),
            is_named: !names.is_empty(),
            name: if names.is_empty() {
                short_id(&first.id).into()
            } else {
                names
            },
            title: joined(as_good.filter_map(|it| context.title(it.device, it.number))),
            title_source,
            ids: Vec::new(),
            size: None,
            place: scopes.place_name(self.first.place),
            order_in_place: self.first.order_in_place,
            places: self.places(scopes),
            kind: first.kind.clone(),
            shaders_hash: first.shaders_hash.clone(),
            state_hash: first.state_hash.clone(),
            stages: first.stages.clone(),
            shaders: best
                .shaders
                .iter()
                .map(|it| shader_report(context, it))
                .collect(),
            state: first.state.clone(),
            targets: first.targets.clone(),
            workgroup_size: first.workgroup_size,
            compile_ns: first.compile_ns,
            compile_blocked: false,
            cache_hit: first.cache_hit,
            single_draws: (first.kind == "graphics").then_some(self.single_draws),
            first_frame: self.first.frame,
            first_call_ns: None,
            worst_frame: self.tally.worst_frame(),
            cost: self.cost(),
            shader_statistics: first.shader_statistics.clone(),
            listings: first.listings.clone(),
        }
    }
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(names)).join(" / ")
}

fn shader_report(context: &Context, shader: &Shader) -> ShaderReport {
    ShaderReport {
        title: match shader_title(shader, context.names()) {
            Some((title, _)) => title.into(),
            None => format!("{} {}", shader.stage, short_id(&shader.hash)),
        },
        origin: context.names().shaders.get(&shader.hash).cloned(),
        shader: shader.clone(),
    }
}
