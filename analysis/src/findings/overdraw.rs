//! Costly passes that shade each pixel many times over.

use super::{Facts, whole};
use crate::account::cite_share_in;
use crate::report::{AccountReport, Finding, FindingKind, ScopeReport, join_place};
use crate::sentence::{Sentence, Target, sentence};
use crate::units::{count, duration};
use std::cmp::Reverse;
use tickline_capture::model::{Counter, is_depth_format};

const LAYERS_FROM: f64 = 8.0;
const SHARE_FROM: f64 = 0.1;
/// In a pass this short, or this small, it is no loss.
const LEAST_NS_PER_FRAME: u64 = 500_000;
const FEWEST_PIXELS: u64 = 128 * 128;
const FRAGMENTS_OF_A_LARGE_TRIANGLE: f64 = 32.0;

pub fn finding(facts: &Facts<'_>, account: &AccountReport) -> Option<Finding> {
    let overdrawn = facts
        .scope_reports
        .iter()
        .filter_map(|pass| Some((pass, overdraw(pass)?)));
    let (pass, layers) = overdrawn.max_by_key(|(pass, _)| pass.cost.per_frame_ns)?;
    let per_frame_ns = pass.cost.per_frame_ns?;
    let share = pass.cost.usual_share()?;
    let place = join_place(&pass.place, &pass.name);
    // The name of another pass may start with this one's.
    let deeper = join_place(&place, "");
    let inside = facts.pipelines.iter().filter_map(|pipeline| {
        let places = pipeline
            .places
            .iter()
            .filter(|it| it.place == place || it.place.starts_with(&deeper));
        let ns = places
            .filter_map(|it| it.per_frame_ns)
            .reduce(u64::saturating_add)?;
        Some((ns, pipeline))
    });
    let costliest = inside
        .min_by_key(|&(ns, _)| Reverse(ns))
        .map(|(ns, pipeline)| {
            sentence!(
                "Its costliest pipeline is \"{}\", with {}.",
                pipeline.link(),
                duration(ns)
            )
        });
    let advice = "Opaque draws from front to back, a depth prepass, or fewer and smaller blended layers would shade less.";
    Some(Finding {
        kind: FindingKind::Overdraw,
        summary: sentence!(
            "Overdraw: \"{}\" shades each pixel {} times on average. It takes {} in a usual {}, which is {} of {}.",
            Sentence::link(pass.title(), Target::Scope(pass.key(true))),
            count(layers.round() as u64),
            duration(per_frame_ns),
            facts.terms.one(),
            cite_share_in("passes", &pass.key(true), share, false),
            whole(facts, account)
        ),
        evidence: costliest.into_iter().chain([advice.into()]).collect(),
        share,
        at_stake_ns: pass.cost.parts?.steady_ns,
        frames: Vec::from_iter(account.median_frame),
    })
}

/// Returns how many fragments the pass shades for each sample of its area, if that is many and the
/// pass is costly.
fn overdraw(pass: &ScopeReport) -> Option<f64> {
    let area = pass.draws_to.as_ref()?;
    let pixels = u64::from(area.width?) * u64::from(area.height?);
    let colour = area
        .targets
        .iter()
        .filter(|it| !is_depth_format(&it.format));
    let samples = colour.map(|it| it.samples.max(1)).max()?;
    let usual = pass.cost.usual.as_ref()?;
    let fragments = *usual.per_call.get(&Counter::FragmentShaderInvocations)?;
    let layers = fragments / (pixels as f64 * f64::from(area.layers) * f64::from(samples));
    // Small triangles count the helper lanes around them too, and their cure is another.
    let primitives = usual
        .per_call
        .get(&Counter::ClippingPrimitives)
        .copied()
        .unwrap_or(0.0);
    let has_large_triangles = fragments >= FRAGMENTS_OF_A_LARGE_TRIANGLE * primitives;
    let is_costly = usual.share? >= SHARE_FROM && pass.cost.per_frame_ns? >= LEAST_NS_PER_FRAME;
    (is_costly && has_large_triangles && pixels >= FEWEST_PIXELS && layers >= LAYERS_FROM)
        .then_some(layers)
}
