//! What one row of the pipelines' table stands for, and its first call.

use super::call_times::CallTimes;
use super::scopes::{PlaceId, Scopes};
use super::tally::Tally;
use crate::report::{Cost, PipelineReport, ShaderReport};
use std::borrow::Cow;
use std::collections::BTreeSet;
use tickline_capture::model::{Shader, short_id};
use tickline_capture::read::{Context, shader_title};

/// A first call is slow if it takes this many times as long as the others, and this much longer.
const SLOW_FIRST_FACTOR: f64 = 10.0;
pub const SLOW_FIRST_EXCESS_NS: f64 = 10e6;

pub struct PipelineRow {
    /// Its commands are draws.
    pub draws: bool,
    /// Devices and numbers.
    pub members: Vec<(u32, u32)>,
    pub first: FirstCall,
}

/// A row's first call in the capture.
#[derive(Clone, Copy)]
pub struct FirstCall {
    pub frame: u64,
    /// `None` unless it was timed by itself.
    pub ns: Option<u64>,
    /// What its queries cost.
    pub query_ns: f64,
    /// This is 0 where it was not counted.
    pub invocations: u64,
    pub place: PlaceId,
    pub order_in_place: u32,
    /// It is its pipeline's first too. By size, a pipeline has several rows.
    pub is_of_pipeline: bool,
}

impl PipelineRow {
    /// Returns its later calls with the first, unless that is slow.
    pub fn with_first_call<'a>(
        &self,
        later: &'a CallTimes,
        has_slow_first_call: bool,
    ) -> Cow<'a, CallTimes> {
        let mut times = Cow::Borrowed(later);
        if let Some(ns) = self.first.ns.filter(|_| !has_slow_first_call) {
            times.to_mut().add_call(self.first.frame, ns);
        }
        times
    }

    /// `all` has all its calls. A first call that also did more work than the others is slow only
    /// beyond that.
    pub fn has_slow_first_call(&self, all: &Tally) -> bool {
        let Some(first_ns) = self.first.ns.map(|ns| ns as f64) else {
            return false;
        };
        let later_calls = all.timed_calls - 1;
        let later_ns = (all.ns - first_ns) / later_calls as f64;
        let first_invocations = self.first.invocations as f64;
        let later_invocations =
            (all.invocations() - first_invocations) / (all.counted_calls.max(2) - 1) as f64;
        let expected_ns = later_ns * (first_invocations / later_invocations.max(1.0)).max(1.0);
        let limit_ns = (SLOW_FIRST_FACTOR * expected_ns).max(expected_ns + SLOW_FIRST_EXCESS_NS);
        later_calls > 0 && later_calls + all.skipped_calls >= 2 && first_ns >= limit_ns
    }

    /// `context` must know all that it did when the members were added. The account adds the
    /// figures.
    pub fn report(&self, context: &Context, scopes: &Scopes) -> PipelineReport {
        let members = self.members.iter();
        let members = members.filter_map(|&(device, number)| context.pipeline(device, number));
        let first = members.clone().next();
        let first = first.expect("a row starts with a pipeline that is described");
        // Objects with one id may have been given different names, or some of them none.
        let same_id = members.filter(|member| member.id == first.id);
        let source = |device, number| context.title_source(device, number).unwrap_or_default();
        let best = same_id
            .clone()
            .min_by_key(|it| source(it.device, it.number));
        let best = best.unwrap_or(first);
        let title_source = source(best.device, best.number);
        let as_good = same_id
            .clone()
            .filter(|it| source(it.device, it.number) == title_source);
        let names = joined(same_id.filter_map(|it| it.name.as_deref()));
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
            push_constants: None,
            place: scopes.place_name(self.first.place),
            order_in_place: self.first.order_in_place,
            places: Vec::new(),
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
            single_draws: None,
            first_frame: self.first.frame,
            first_call_ns: None,
            worst_frame: None,
            cost: Cost::default(),
            counts: None,
            per_frame_flops: None,
            per_frame_bytes: None,
            bound: None,
            not_counted_because: None,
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
