//! Costly pipelines whose shaders need more registers than is good for them.

use super::{Facts, share_of, whole};
use crate::driver_figures::Figures;
use crate::report::{AccountReport, Finding, FindingKind, PipelineReport};
use crate::sentence::sentence;
use crate::units::{count, percent};
use tickline_capture::model::short_id;

const COSTLY_FROM: f64 = 0.05;
const MOST_AS_EVIDENCE: usize = 5;

pub fn finding(facts: &Facts<'_>, account: &AccountReport) -> Option<Finding> {
    let troubled = facts.pipelines.iter().filter_map(|pipeline| {
        let share = pipeline
            .cost
            .usual_share()
            .filter(|&share| share >= COSTLY_FROM)?;
        Some((share, pipeline, trouble(pipeline)?))
    });
    let mut troubled = Vec::from_iter(troubled);
    troubled.sort_by(|one, other| other.0.total_cmp(&one.0));
    let share = troubled
        .iter()
        .map(|(share, ..)| share)
        .sum::<f64>()
        .min(1.0);
    let (_, worst, _) = troubled.first()?;
    let is_certain = troubled.iter().all(|(.., it)| it.is_short_of_registers);
    let title = worst.link();
    let who = match (troubled.len(), is_certain) {
        (1, true) => sentence!("\"{}\" is short of registers, and takes", title),
        (1, false) => sentence!("\"{}\" spills to memory, and takes", title),
        (many, true) => format!("{many} pipelines are short of registers, and take").into(),
        (many, false) => {
            format!("{many} pipelines spill or are short of registers, and take").into()
        }
    };
    let evidence = troubled
        .iter()
        .take(MOST_AS_EVIDENCE)
        .map(|(_, pipeline, trouble)| {
            sentence!(
                "\"{}\" (id {}, {}): {}.",
                pipeline.link(),
                short_id(&pipeline.id),
                share_of(pipeline).unwrap_or_default(),
                trouble.text.as_str()
            )
        });
    let together = share_of(worst)
        .filter(|_| troubled.len() == 1)
        .unwrap_or_else(|| percent(share).into());
    Some(Finding {
        kind: FindingKind::Occupancy,
        summary: sentence!("{} {} of {}.", who, together, whole(facts, account)),
        evidence: evidence.collect(),
        share,
        at_stake_ns: (troubled
            .iter()
            .filter_map(|(_, it, _)| Some(it.cost.parts?.programs_ns())))
        .fold(0, u64::saturating_add),
        frames: Vec::from_iter(worst.worst_frame),
    })
}

/// What the driver's figures show of one pipeline.
struct Trouble {
    text: String,
    /// Otherwise the figure may be of arrays in memory, which more registers would not help.
    is_short_of_registers: bool,
}

fn trouble(pipeline: &PipelineReport) -> Option<Trouble> {
    let mut executables = pipeline.shader_statistics.iter();
    let spilling = executables.clone().find_map(|(executable, figures)| {
        let spills = Figures(figures).spills()?;
        let what = match spills.is_exact {
            true => "registers",
            false => "registers or arrays",
        };
        Some(Trouble {
            text: format!(
                "its {executable} spills {what} to memory ({}: {})",
                spills.name,
                count(spills.value)
            ),
            is_short_of_registers: spills.is_exact,
        })
    });
    spilling.or_else(|| {
        executables.find_map(|(executable, figures)| {
            let limit = Figures(figures).register_limit()?;
            Some(Trouble {
                text: format!(
                    "its {executable} uses {} vector registers, so a SIMD holds only {} to hide \
                     the latency of memory",
                    limit.registers, limit.occupancy
                ),
                is_short_of_registers: true,
            })
        })
    })
}
