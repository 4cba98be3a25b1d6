//! Costly pipelines whose shaders need more registers than is good for them.

use super::Facts;
use crate::driver_figures::Figures;
use crate::report::{Finding, FindingKind, PipelineReport};
use crate::units::{count, counted, percent};
use tickline_capture::model::short_id;

const COSTLY_FROM: f64 = 0.05;
const MOST_AS_EVIDENCE: usize = 5;

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    let pressed = facts.pipelines.iter().filter_map(|pipeline| {
        let share = pipeline
            .cost
            .share_without_first_calls
            .filter(|&share| share >= COSTLY_FROM)?;
        Some((share, pipeline, trouble(pipeline)?))
    });
    let mut pressed = Vec::from_iter(pressed);
    pressed.sort_by(|one, other| other.0.total_cmp(&one.0));
    let share = pressed
        .iter()
        .map(|(share, ..)| share)
        .sum::<f64>()
        .min(1.0);
    let (_, worst, _) = pressed.first()?;
    let who = match pressed.len() {
        1 => format!(
            "\"{}\" is short of registers, and takes",
            worst.short_title()
        ),
        many => format!("{many} pipelines are short of registers, and take"),
    };
    let evidence = pressed
        .iter()
        .take(MOST_AS_EVIDENCE)
        .map(|(share, pipeline, trouble)| {
            format!(
                "\"{}\" (id {}, {}): {trouble}.",
                pipeline.short_title(),
                short_id(&pipeline.id),
                percent(*share)
            )
        });
    Some(Finding {
        kind: FindingKind::Occupancy,
        summary: format!("{who} {} of the GPU's time.", percent(share)),
        evidence: evidence.collect(),
        share,
        frames: Vec::from_iter(worst.worst_frame),
    })
}

fn trouble(pipeline: &PipelineReport) -> Option<String> {
    let mut executables = pipeline.shader_statistics.iter();
    let spilling = executables.clone().find_map(|(executable, figures)| {
        let (name, spills) = Figures(figures).spills()?;
        let spills = count(spills);
        Some(format!(
            "its {executable} spills registers to memory ({name}: {spills})"
        ))
    });
    spilling.or_else(|| {
        executables.find_map(|(executable, figures)| {
            let limit = Figures(figures).register_limit()?;
            Some(format!(
                "its {executable} uses {} vector registers, so a SIMD holds only {} to hide the \
                 latency of memory",
                limit.registers,
                counted(limit.subgroups, "subgroup", "subgroups")
            ))
        })
    })
}
