//! Costly draws with far more vertices than fragments.

use super::{Facts, whole};
use crate::report::{AccountReport, DrawReport, Finding, FindingKind};
use crate::sentence::{Sentence, Target, sentence};
use crate::units::{count, counted, duration, percent, rate};
use tickline_capture::model::is_depth_format;

const FEWEST_VERTICES: u64 = 10_000;
const VERTICES_FOR_A_FRAGMENT: u64 = 10;
const SHARE_FROM: f64 = 0.02;
const LEAST_NS_PER_FRAME: u64 = 100_000;
const MOST_AS_EVIDENCE: usize = 3;

pub fn finding(facts: &Facts<'_>, account: &AccountReport) -> Option<Finding> {
    let dense = Vec::from_iter(facts.draws.iter().filter(|it| is_dense(facts, it)));
    let worst = dense.first()?;
    // A shadow or a depth pass counts no fragments, but draws the same mesh.
    let is_like_dense = |draw: &&DrawReport| {
        let is_same =
            |it: &&DrawReport| (&it.arguments, it.vertices) == (&draw.arguments, draw.vertices);
        !has_colour_target(facts, draw) && dense.iter().any(is_same)
    };
    let alike = Vec::from_iter(facts.draws.iter().filter(is_like_dense));
    let all = || dense.iter().chain(&alike);
    let share = all().map(|it| it.share).sum::<f64>().min(1.0);
    let per_frame_ns: u64 = all().map(|it| it.per_frame_ns).sum();
    if share < SHARE_FROM || per_frame_ns < LEAST_NS_PER_FRAME {
        return None;
    }
    let unit = facts.terms.one();
    let named = dense
        .iter()
        .take(MOST_AS_EVIDENCE)
        .map(|it| describe(it, unit));
    let in_depth_passes = (!alike.is_empty()).then(|| {
        Sentence::from(format!(
            "Draws of the same size to depth alone take {} more, in {} calls.",
            duration(alike.iter().map(|it| it.per_frame_ns).sum()),
            rate(alike.iter().map(|it| it.calls).sum()),
        ))
    });
    Some(Finding {
        kind: FindingKind::DenseGeometry,
        summary: sentence!(
            "Dense geometry: a draw has {} vertices for {}. Such draws take {} in a usual {}, which is {} of {}.",
            count(worst.vertices?),
            counted(worst.fragments?, "fragment", "fragments"),
            duration(per_frame_ns),
            unit,
            percent(share),
            whole(facts, account)
        ),
        evidence: named
            .chain(in_depth_passes)
            .chain(["A coarser level of detail, or culling, would save most of that.".into()])
            .collect(),
        share,
        at_stake_ns: per_frame_ns.saturating_mul(account.usual_count),
        frames: Vec::from_iter(account.median_frame),
    })
}

fn is_dense(facts: &Facts<'_>, draw: &DrawReport) -> bool {
    let (Some(vertices), Some(fragments)) = (draw.vertices, draw.fragments) else {
        return false;
    };
    vertices >= FEWEST_VERTICES
        && vertices / VERTICES_FOR_A_FRAGMENT >= fragments
        && has_colour_target(facts, draw)
}

/// Without one, a driver may run no fragment shader however much the draw covers.
fn has_colour_target(facts: &Facts<'_>, draw: &DrawReport) -> bool {
    let pipeline = facts.pipelines.iter().find(|it| it.id == draw.pipeline_id);
    pipeline.is_some_and(|it| {
        it.stages.iter().any(|stage| stage == "fragment")
            && it.targets.iter().any(|format| !is_depth_format(format))
    })
}

fn describe(draw: &DrawReport, unit: &str) -> Sentence {
    let place = match draw.place.as_str() {
        "" => String::new(),
        place => format!(" in \"{place}\""),
    };
    sentence!(
        "\"{}\"{} has {}, and takes {} in a usual {}.",
        Sentence::link(&draw.title, Target::Pipeline(draw.pipeline_id.clone())),
        place,
        counted(draw.fragments.unwrap_or(0), "fragment", "fragments"),
        duration(draw.per_frame_ns),
        unit
    )
}
