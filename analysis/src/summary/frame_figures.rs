//! The figures that need only the frames' rows, and so can be worked out while the account is.

use crate::findings::Facts;
use crate::report::{Frames, Overhead, Percentiles, QueueReport};
use crate::rhythm::Rhythm;
use crate::tallies::intervals::{Times, join_overlaps};
use crate::tallies::rows::SortedRows;
use crate::tallies::{frames, overhead};
use std::collections::BTreeSet;
use tickline_capture::model::{Interval, Level};
use tickline_capture::read::Context;

pub struct FrameFigures {
    pub frames: Frames,
    pub overhead: Option<Overhead>,
    pub queues: Vec<QueueReport>,
    /// These are the times of the compiles that a batch may have held back.
    pub blocked_compiles_ns: BTreeSet<u64>,
}

impl FrameFigures {
    /// `facts` needs no phases and no rows of the account.
    pub fn of(facts: Facts<'_>, rhythm: &Rhythm, queues: &[(u32, u32)], has_times: bool) -> Self {
        let Facts {
            context,
            every,
            frames: rows,
            ..
        } = facts;
        let has_structure = context.process.settings.level != Level::Timing;
        let mut frames = Frames {
            presents_per_burst: facts.presents_per_burst,
            ..frames::report(rows, rhythm.rendered_frames(rows), has_structure, every)
        };
        if !has_times {
            frames = Frames {
                interval: None,
                fps: None,
                trend_ns: Vec::new(),
                slowest: None,
                ..frames
            };
        }
        let blocking = blocking_times(rows, context, frames.interval);
        Self {
            frames,
            overhead: overhead::of(rows, every.is_some()).map(|of_gpu| Overhead {
                cpu_share: overhead::cpu_share(facts.rows, facts.own_cpu),
                ..of_gpu
            }),
            queues: frames::queue_reports(rows, queues, context),
            blocked_compiles_ns: facts.calls.compiles_during(Times(&blocking)),
        }
    }
}

/// A software driver holds a compile back for any batch, or shares the cores with it. Elsewhere,
/// only a batch that is far longer than a frame counts.
fn blocking_times(
    rows: SortedRows<'_>,
    context: &Context,
    interval: Option<Percentiles>,
) -> Vec<Interval> {
    let is_software = context.devices.values().all(|device| device.kind == "cpu");
    let least_ns = if is_software {
        0
    } else {
        interval.map_or(u64::MAX, |it| it.median_ns.saturating_mul(2))
    };
    let mut times = Vec::from_iter(
        rows.batches
            .iter()
            .filter_map(|it| it.time())
            .filter(|it| it.duration_ns() > least_ns),
    );
    join_overlaps(&mut times);
    times
}
