//! Rewrites one submit call.

use super::batch::{Signal, SubmitBatch};
use super::inserts::{self, Insert, Resources};
use super::own_buffers::{Need, OwnBuffers};
use super::plan::Plan;
use super::{Execution, Pending, Queue};
use crate::device::{Device, Timing};
use crate::queries::ReadbackCursor;
use crate::record::{CommandBuffer, Recording};
use crate::session::Ticket;
use crate::{fault, probes};
use ash::vk;
use bumpalo::Bump;
use std::sync::atomic::Ordering;
use tickline_capture::format::limits::LABEL_DEPTH;
use tickline_capture::model::{Batch, QueueLabel, Reason, SemaphoreUse};
use tickline_control::settings::Level;

/// A queue's index shares a word with a value of its own, above this many bits.
const VALUE_BITS: u32 = 48;
const VALUE_MASK: u64 = (1 << VALUE_BITS) - 1;

/// In words of results. It takes a call to the driver.
const WORTH_RELEASING_EARLY: usize = 1024;

/// A call, ready to go down.
pub struct Rewritten<B> {
    /// They point into the submitter's arena, until its next call.
    pub batches: Vec<B>,
    pub pending: Vec<Pending>,
    /// Of its last batch that signals one.
    pub last_value: u64,
}

/// A reset could not be recorded, so the batch must not run.
pub struct OutOfCommandBuffers;

/// The state of a queue that only its submitting thread uses.
pub struct Submitter {
    own: OwnBuffers,
    readback: ReadbackCursor,
    arena: Bump,
    /// The progress value of the latest batch that went down.
    pub submitted_value: u64,
    latest_group: u64,
    labels: Vec<QueueLabel>,
    labels_begun: u64,
    labels_too_deep: u64,
}

impl Submitter {
    pub fn new(queue_index: u32, own: OwnBuffers) -> Self {
        Self {
            own,
            readback: ReadbackCursor::default(),
            arena: Bump::new(),
            submitted_value: 0,
            latest_group: u64::from(queue_index) << VALUE_BITS,
            labels: Vec::new(),
            labels_begun: 0,
            labels_too_deep: 0,
        }
    }

    pub fn begin_label(&mut self, name: String) {
        self.labels_begun += 1;
        if self.labels.len() < LABEL_DEPTH {
            self.labels.push(QueueLabel { serial: self.labels_begun, name: name.into() });
        } else {
            self.labels_too_deep += 1;
        }
    }

    pub fn end_label(&mut self) {
        match self.labels_too_deep.checked_sub(1) {
            Some(rest) => self.labels_too_deep = rest,
            None => _ = self.labels.pop(),
        }
    }

    /// If nobody wants the results it adds only resets. Nothing is committed, so it may be called again after a panic or a failure.
    ///
    /// # Safety
    /// The program is submitting these valid batches to `queue`.
    pub unsafe fn rewrite<B: SubmitBatch>(
        &mut self,
        device: &Device,
        queue: &Queue,
        batches: &[B],
        ticket: Option<&Ticket>,
    ) -> Result<Rewritten<B>, OutOfCommandBuffers> {
        self.own.roll_back_to(self.submitted_value);
        self.arena.reset();
        let mut call = Rewritten {
            batches: Vec::with_capacity(batches.len()),
            pending: Vec::new(),
            last_value: self.submitted_value,
        };
        for batch in batches {
            // SAFETY: by the contract.
            unsafe { self.rewrite_batch(device, queue, batch, ticket, &mut call) }?;
        }
        probes::reach("submit");
        Ok(call)
    }

    unsafe fn rewrite_batch<B: SubmitBatch>(
        &mut self,
        device: &Device,
        queue: &Queue,
        batch: &B,
        ticket: Option<&Ticket>,
        call: &mut Rewritten<B>,
    ) -> Result<(), OutOfCommandBuffers> {
        // SAFETY: the batch is valid and being submitted, so none of its command buffers is recording.
        let (mut plan, is_protected, chain) = unsafe {
            let recordings = batch.buffers().map(|buffer| CommandBuffer::recording(buffer));
            (Plan::new(recordings, &mut self.latest_group), batch.is_protected(), batch.chain())
        };
        if let [only] = &plan.executions[..] {
            only.recording.was_alone.store(true, Ordering::Relaxed);
        }
        if device.session.outlook.has_bare_buffers() {
            let let_go = &mut |recording: &Recording| drop(recording.bare.lock().take());
            plan.executions.iter().for_each(|execution| execution.recording.for_each_in_tree(let_go));
        }
        // An unknown structure may have arrays that run parallel to the batch's, and a protected batch may hold no
        // unprotected command buffer. The layer's own then go into batches of their own, on either side.
        let stays_whole = is_protected || !chain.is_all_known();
        if stays_whole {
            plan.join_groups(is_protected || chain.find::<vk::DeviceGroupSubmitInfo>().is_some());
        }
        let is_wanted = ticket.is_some() || (device.is_metered() && !fault::has_panicked());
        if is_protected || !is_wanted || matches!(queue.family.timing, Timing::None(_)) {
            plan.stop_measuring(Reason::Protected);
        }

        let (mut value, mut resources) = (0, Resources::default());
        if plan.has_queries() || plan.has_brackets() {
            let inserts;
            // SAFETY: the plan is that of the batch.
            (inserts, resources) = unsafe { self.record_inserts(device, queue, &mut plan, call) }?;
            if !inserts.is_empty() || plan.has_queries() {
                call.last_value += 1;
                value = call.last_value;
            }
            let waits = waits_for_other_queues(device, queue, &plan.executions);
            call.batches.extend(waits.into_iter().map(|wait| B::own(&self.arena, Some(wait), None, None)));
            let signal = queue.progress.semaphore().filter(|_| value > 0).map(|semaphore| (semaphore, value));
            // SAFETY: the batch is valid.
            unsafe { self.add_inserts(batch, stays_whole, &inserts, plan.length, signal, &mut call.batches) };
        } else {
            call.batches.push(*batch);
        }

        let executions = plan.into_executions();
        // SAFETY: the batch is valid.
        let described = ticket.map(|_| unsafe { self.describe(device, queue, batch) }).unwrap_or_default();
        // A batch of semaphores alone is a link in the frame graph, but no reason to open a file.
        let is_link = !(described.waits.is_empty() && described.signals.is_empty())
            && ticket.is_some_and(|ticket| ticket.has_work());
        let matters = value > 0 || executions.iter().any(|execution| execution.recording.changes_labels);
        if matters || is_link || (is_wanted && !executions.is_empty()) {
            let Resources { brackets, results, .. } = resources;
            call.pending.push(Pending {
                value,
                ticket: ticket.cloned(),
                batch: described,
                executions,
                brackets,
                results,
            });
        }
        Ok(())
    }

    unsafe fn record_inserts<B>(
        &mut self,
        device: &Device,
        queue: &Queue,
        plan: &mut Plan,
        call: &Rewritten<B>,
    ) -> Result<(Vec<Insert>, Resources), OutOfCommandBuffers> {
        let value = call.last_value + 1;
        let mut resources = Resources::reserve(plan, &queue.family, &device.readback, &mut self.readback);
        loop {
            let need = resources.need();
            // SAFETY: the caller is about to submit the plan's batch to this queue.
            let inserts = unsafe {
                inserts::record(plan, &resources, &queue.family, || self.own.begin(need, value, &queue.progress))
            };
            match (inserts, need) {
                (Some(inserts), _) => return Ok((inserts, resources)),
                (None, Need::ResetOnly) => {
                    self.own.roll_back_to(value - 1);
                    return reset_from_host(device, plan, &call.pending).map(|()| (Vec::new(), resources));
                }
                (None, Need::Measuring) => {
                    self.own.roll_back_to(value - 1);
                    plan.stop_measuring(Reason::OutOfResources);
                    resources = Resources::default();
                }
            }
        }
    }

    unsafe fn add_inserts<B: SubmitBatch>(
        &self,
        batch: &B,
        stays_whole: bool,
        inserts: &[Insert],
        length: usize,
        signal: Option<Signal>,
        out: &mut Vec<B>,
    ) {
        // SAFETY: the batch is valid.
        let extended = |inserts, signal| unsafe { batch.extended(&self.arena, inserts, signal) };
        if let Some(extended) = (!stays_whole).then(|| extended(inserts, signal)).flatten() {
            return out.push(extended);
        }
        let (leading, rest) = inserts.split_at(inserts.partition_point(|&(position, _)| position == 0));
        let (within, trailing) = rest.split_at(rest.partition_point(|&(position, _)| position < length));
        out.extend(leading.iter().map(|&(_, buffer)| B::own(&self.arena, None, Some(buffer), None)));
        out.push(if within.is_empty() { *batch } else { extended(within, None).unwrap_or(*batch) });
        if !trailing.is_empty() || signal.is_some() {
            out.push(B::own(&self.arena, None, trailing.first().map(|&(_, buffer)| buffer), signal));
        }
    }

    /// The call's own part is filled in when it has gone down.
    unsafe fn describe<B: SubmitBatch>(&self, device: &Device, queue: &Queue, batch: &B) -> Batch {
        let mut described = Batch { queue: queue.index, queue_labels: self.labels.clone(), ..Batch::default() };
        if queue.family.level >= Level::Structure {
            let name = |(semaphore, value): Signal| {
                device.semaphores.read(semaphore, |known| SemaphoreUse {
                    semaphore: known.number,
                    value: known.is_timeline.then_some(value),
                })
            };
            // SAFETY: the batch is valid.
            unsafe {
                described.waits.extend(batch.waits().filter_map(name));
                described.signals.extend(batch.signals().filter_map(name));
            }
        }
        described
    }

    /// Notes that the executions' queries are in use on this queue, and returns what was noted before. This has to come
    /// before the call goes down: from then on, another thread may see the work finish and submit it elsewhere.
    pub fn claim_queries(&self, queue: &Queue, pending: &[Pending]) -> Vec<u64> {
        let mut earlier_runs = Vec::new();
        for pending in pending.iter().filter(|pending| pending.value > 0) {
            let run = u64::from(queue.index) << VALUE_BITS | pending.value;
            for_each_with_queries(&pending.executions, |recording| {
                earlier_runs.push(recording.latest_run.swap(run, Ordering::AcqRel))
            });
        }
        earlier_runs
    }

    /// Undoes that after a failed call, whose values will never be signalled.
    pub fn release_queries(&self, queue: &Queue, pending: &[Pending], earlier_runs: Vec<u64>) {
        let mut earlier_runs = earlier_runs.into_iter();
        let is_of_this_call =
            |run: u64| run >> VALUE_BITS == u64::from(queue.index) && run & VALUE_MASK > self.submitted_value;
        for pending in pending.iter().filter(|pending| pending.value > 0) {
            for_each_with_queries(&pending.executions, |recording| {
                earlier_runs
                    .next()
                    .filter(|&run| !is_of_this_call(run))
                    .inspect(|&run| recording.latest_run.store(run, Ordering::Release));
            });
        }
    }

    /// # Safety
    /// The queue is idle, and will not be used again.
    pub unsafe fn destroy(&mut self) {
        // SAFETY: by the contract.
        unsafe { self.own.destroy() };
    }
}

/// For when even the reserve of command buffers is used up. It needs every earlier use of the queries to be over.
fn reset_from_host(device: &Device, plan: &Plan, earlier_in_call: &[Pending]) -> Result<(), OutOfCommandBuffers> {
    let mut is_safe =
        device.calls.reset_query_pool.is_some() && !plan.groups.iter().skip(1).any(|group| group.starts_segment);
    for_each_with_queries(&plan.executions, |recording| {
        let (queue, value) = latest_run(device, recording);
        is_safe &= value == 0 || queue.progress.poll().is_ok_and(|completed| completed >= value);
        for earlier in earlier_in_call {
            for_each_with_queries(&earlier.executions, |other| is_safe &= !std::ptr::eq(other, recording));
        }
    });
    if !is_safe {
        return Err(OutOfCommandBuffers);
    }
    // SAFETY: no submitted work still uses the queries.
    for_each_with_queries(&plan.executions, |recording| unsafe { recording.slots.reset_from_host() });
    Ok(())
}

/// For a recording that the program has reset. The collector holds it for a while yet, but needs only its copied results.
/// Without this, a program that records again at once would need a second set of queries.
pub fn release_queries_early(device: &Device, recording: &Recording) {
    if recording.words >= WORTH_RELEASING_EARLY
        && let (queue, value @ 1..) = latest_run(device, recording)
        && queue.progress.poll().is_ok_and(|completed| completed >= value)
    {
        recording.slots.release();
    }
}

/// The value is 0 if it has never run.
fn latest_run<'a>(device: &'a Device, recording: &Recording) -> (&'a Queue, u64) {
    let run = recording.latest_run.load(Ordering::Acquire);
    (&device.queues[(run >> VALUE_BITS) as usize], run & VALUE_MASK)
}

/// The program may learn that a command buffer has run before the layer's copy after it has, and submit it to another
/// queue. There the reset has to wait for that copy.
fn waits_for_other_queues(device: &Device, queue: &Queue, executions: &[Execution]) -> Vec<Signal> {
    let mut waits = Vec::new();
    if queue.family.has_several_queues {
        for_each_with_queries(executions, |recording| {
            let (other, value) = latest_run(device, recording);
            if other.index != queue.index && other.progress.completed() < value {
                waits.extend(other.progress.semaphore().map(|semaphore| (semaphore, value)));
            }
        });
        waits.dedup();
    }
    waits
}

fn for_each_with_queries(executions: &[Execution], mut visit: impl FnMut(&Recording)) {
    for execution in executions {
        execution.recording.for_each_in_tree(&mut |recording| {
            if !recording.slots.is_empty() {
                visit(recording);
            }
        });
    }
}
