//! Decides which of a capture's frames are its usual ones. That takes the whole capture, so a range of frames
//! is given the result.

use crate::FrameRange;
use crate::account::{Basis, Classification, Evidence, Measured};
use crate::findings::{Facts, Hitches};
use crate::report::Iterations;
use crate::rhythm::phase_bounds;
use crate::tallies::creations::Play;
use crate::tallies::rows::SortedRows;
use crate::tallies::work::Work;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Judgement {
    /// The first and the last frame of each.
    pub phases: Vec<[u64; 2]>,
    pub hitches: Hitches,
    pub basis: Basis,
    pub play: Option<Play>,
}

impl Judgement {
    /// The hitches are found from what was measured, and the account then sets them aside. `facts` needs no phases
    /// and no rows of the account. Without `has_times`, no chance of timing selects frames.
    pub fn of(
        facts: Facts<'_>,
        work: &Work,
        measured: &Measured,
        iterations: Option<&Iterations>,
        has_times: bool,
    ) -> Self {
        let pipelines = &measured.pipelines;
        let (phases, hitches) = if has_times {
            let phases = phase_bounds(facts.rows);
            let hitches = Hitches::find(&Facts {
                phases: &phases,
                pipelines,
                scope_reports: &measured.scopes,
                ..facts
            });
            (phases, hitches)
        } else {
            (single_phase(facts.rows), Hitches::default())
        };
        let with_slow_first_call = pipelines
            .iter()
            .filter(|it| it.cost.slow_first_call_ns.is_some());
        let rows = work.naming.pipelines.rows.iter().zip(&work.times.pipelines);
        let classification = Classification::of(&Evidence {
            terms: facts.terms,
            rows: facts.rows,
            stages: iterations.map_or(&[], |it| &it.stages),
            phases: &phases,
            hitch_frames: hitches.unusual_frames(),
            slow_first_call_frames: with_slow_first_call.map(|it| it.first_frame).collect(),
            lifetimes: rows
                .map(|(row, times)| [row.first.frame, times.last_frame])
                .collect(),
        });
        let play = classification.first_ordinary_frame().and_then(|frame| {
            let start_ns = facts.frames.starting_at(frame).ends.first()?.start_ns;
            Some(Play { frame, start_ns })
        });
        Self {
            basis: Basis::of(work, pipelines, classification),
            phases,
            hitches,
            play,
        }
    }

    pub fn within(&self, range: FrameRange) -> Self {
        Self {
            phases: self.phases.clone(),
            hitches: self.hitches.within(range),
            basis: self.basis.clone(),
            play: self.play,
        }
    }
}

fn single_phase(units: SortedRows<'_>) -> Vec<[u64; 2]> {
    Vec::from_iter(
        units
            .steady()
            .map(|(row, _)| [row.index, row.last])
            .reduce(|[first, _], [_, last]| [first, last]),
    )
}
