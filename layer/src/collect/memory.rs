//! The collector's part in the account of memory.

use super::Context;
use crate::details::News;
use crate::platform;
use std::sync::Arc;
use tickline_capture::model::MemoryChange;
use tickline_capture::write::Records;
use tickline_control::seccomp::Calls;

/// The shorter time is for when the program has allocated or freed something.
const SAMPLE_NS: [u64; 2] = [5_000_000, 200_000_000];

/// Notes the driver's budgets and the layer's own memory now and then.
#[derive(Default)]
pub struct MemorySampler {
    /// This has the time of the latest sample, and what the program had allocated then.
    latest: Option<(u64, Vec<u64>)>,
}

impl MemorySampler {
    /// This is for the collector's cycles, which end before the device does.
    pub fn sample_if_due(&mut self, context: &Context, now_ns: u64) {
        let resources = &context.objects.resources;
        let is_due = |ns: u64| self.latest.as_ref().is_none_or(|it| now_ns >= it.0 + ns);
        if !resources.is_tracked
            || context.session.demand.capture().is_none()
            || !is_due(SAMPLE_NS[0])
        {
            return;
        }
        let allocated = resources.heap_bytes();
        if !is_due(SAMPLE_NS[1]) && self.latest.as_ref().is_some_and(|it| it.1 == allocated) {
            return;
        }
        self.latest = Some((now_ns, allocated));
        // Some drivers read `/proc` for their answer, as the layer does to watch threads.
        let sampler = context
            .budgets
            .as_ref()
            .filter(|_| platform::seccomp::has_leave_for(Calls::Threads));
        // SAFETY: an instance outlives its devices, and the collector runs only while its device is live.
        let mut samples = sampler.map(|it| unsafe { it.sample() }).unwrap_or_default();
        samples.push(MemoryChange::Own {
            bytes: own_bytes(context),
        });
        resources.change(|it| it.set_samples(context.session.demand.frame(), samples));
    }
}

fn own_bytes(context: &Context) -> u64 {
    let mut families = Vec::from_iter(context.queues.all.iter().map(|queue| &queue.family));
    families.dedup_by(|one, other| Arc::ptr_eq(one, other));
    context.queues.readback.allocated_bytes()
        + families
            .iter()
            .map(|it| it.queries.result_bytes())
            .sum::<u64>()
}

/// How much of the inventory's log one capture has been told.
#[derive(Default)]
pub struct MemoryOfCapture {
    told: u64,
}

impl MemoryOfCapture {
    pub fn restate(&mut self, context: &Context, records: &mut Records) {
        let resources = &context.objects.resources;
        if !resources.is_tracked {
            return;
        }
        let mut alive;
        (alive, self.told) = resources.change(|it| it.restate(context.session.demand.frame()));
        // A resource may be older than its allocation, so within a frame all allocations come first.
        let allocations = rustc_hash::FxHashSet::from_iter(
            alive
                .iter()
                .filter(|it| matches!(it.2, MemoryChange::Allocated(_) | MemoryChange::Refused(_)))
                .map(|it| it.1),
        );
        alive.sort_by_key(|&(frame, number, _)| (frame, !allocations.contains(&number), number));
        let changes = Vec::from_iter(alive.into_iter().map(|(frame, _, change)| (frame, change)));
        records.memory_changes(context.objects.description.id, true, &changes);
    }

    pub fn write(
        &mut self,
        context: &Context,
        news: &News,
        started_ns: u64,
        records: &mut Records,
    ) {
        for total in news.totals.iter().filter(|it| it.time_ns >= started_ns) {
            records.memory(total);
        }
        let Some(known) = self.told.checked_sub(news.first) else {
            return self.restate(context, records);
        };
        let changes = news.changes.get(known as usize..).unwrap_or_default();
        self.told += changes.len() as u64;
        records.memory_changes(context.objects.description.id, false, changes);
    }
}
