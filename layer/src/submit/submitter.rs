//! Rewrites one submit call.

use super::batch::{Insert, Signal, SubmitBatch};
use super::cuts::{Brackets, Cuts, Cutter, UndoLog};
use super::final_copies::FinalCopies;
use super::own_buffers::{Need, OwnBuffers};
use super::plan::Plan;
use super::{Pending, Queue, Queues};
use crate::capture::Lease;
use crate::driver::{Calls, Timing};
use crate::pictures::Shot;
use crate::queries::{QueuePoint, ReadbackCursor};
use crate::record::Recording;
use crate::{fault, probes};
use ash::vk;
use bumpalo::Bump;
use smallvec::SmallVec;
use std::sync::Arc;
use tickline_capture::format::limits::LABEL_DEPTH;
use tickline_capture::model::{Batch, QueueLabel, Reason};
use tickline_control::settings::Level;

type Batches<B> = SmallVec<[B; 2]>;

/// The batches of one submit call of the program's.
pub struct Submission<'a, B> {
    pub batches: &'a [B],
    pub fence: vk::Fence,
    /// Finds what one of their command buffers holds. It needs that command buffer to be in the
    /// call.
    pub recording_of: unsafe fn(vk::CommandBuffer) -> Option<Arc<Recording>>,
}

/// A call, ready to go down.
pub struct Rewritten<B> {
    /// They point into the submitter's arena, until its next call.
    pub batches: Batches<B>,
    pub pending: SmallVec<[Pending; 1]>,
    /// The progress value of its last batch that signals one.
    pub last_value: u64,
}

/// A reset could not be recorded, so the batch must not run.
pub struct OutOfCommandBuffers;

/// What the layer adds to one batch, apart from its signal.
#[derive(Default)]
struct Additions {
    inserts: Vec<Insert>,
    waits: Vec<Signal>,
    brackets: Option<Brackets>,
}

/// The state of a queue that only its submitting thread uses.
pub struct Submitter {
    own: OwnBuffers,
    readback: ReadbackCursor,
    arena: Bump,
    /// The progress value of the latest batch that went down.
    pub submitted_value: u64,
    undo: UndoLog,
    labels: Vec<QueueLabel>,
    labels_begun: u64,
    /// Presents wait for these. Nothing says when one has, so they last as long as the device.
    present_semaphores: Vec<vk::Semaphore>,
}

impl Submitter {
    pub fn new(own: OwnBuffers) -> Self {
        Self {
            own,
            readback: ReadbackCursor::default(),
            arena: Bump::new(),
            submitted_value: 0,
            undo: UndoLog::default(),
            labels: Vec::new(),
            labels_begun: 0,
            present_semaphores: Vec::new(),
        }
    }

    pub fn begin_label(&mut self, name: String) {
        self.labels_begun += 1;
        if self.labels.len() == LABEL_DEPTH {
            self.labels.remove(0);
        }
        self.labels.push(QueueLabel {
            serial: self.labels_begun,
            name: name.into(),
        });
    }

    pub fn end_label(&mut self) {
        self.labels.pop();
    }

    /// If nobody wants the results it adds only resets. It may be called again after a panic, until
    /// the call is concluded.
    ///
    /// # Safety
    /// The program is submitting these valid batches to `queue`.
    pub unsafe fn rewrite<B: SubmitBatch>(
        &mut self,
        queues: &Queues,
        queue: &Queue,
        submission: &Submission<'_, B>,
        lease: Option<&Lease>,
    ) -> Result<Rewritten<B>, OutOfCommandBuffers> {
        self.roll_back_to(self.submitted_value);
        self.arena.reset();
        let mut call = Rewritten {
            batches: SmallVec::new(),
            pending: SmallVec::new(),
            last_value: self.submitted_value,
        };
        for batch in submission.batches {
            // SAFETY: the caller passes the program's valid batch, whose command buffers are all in
            // this call, as `recording_of` needs.
            let plan = unsafe {
                Plan::new(
                    batch
                        .buffers()
                        .map(|buffer| (submission.recording_of)(buffer)),
                )
            };
            // SAFETY: the caller knows that the batch is valid and goes to this queue, and the plan
            // is made from it.
            unsafe { self.rewrite_batch(queues, queue, batch, plan, lease, &mut call) }?;
        }
        probes::reach("submit");
        Ok(call)
    }

    /// # Safety
    /// The program is submitting this valid batch to `queue`, and the plan is that of its command
    /// buffers.
    unsafe fn rewrite_batch<B: SubmitBatch>(
        &mut self,
        queues: &Queues,
        queue: &Queue,
        batch: &B,
        mut plan: Plan,
        lease: Option<&Lease>,
        call: &mut Rewritten<B>,
    ) -> Result<(), OutOfCommandBuffers> {
        // SAFETY: the caller passes a valid batch, whose chain is then valid too.
        let (is_protected, chain) = unsafe { (batch.is_protected(), batch.chain()) };
        for execution in &plan.executions {
            execution.recording.note_submission();
        }
        // An unknown structure may have arrays that run parallel to the batch's, and a protected
        // batch may hold no unprotected command buffer. The layer's own then go into batches of
        // their own, on either side.
        let stays_whole = is_protected || !chain.is_all_known();
        if stays_whole {
            plan.join_groups(is_protected || chain.find::<vk::DeviceGroupSubmitInfo>().is_some());
        }
        let is_wanted = lease.is_some() || (queues.is_metered() && !fault::has_panicked());
        if is_protected || !is_wanted || matches!(queue.family.timing, Timing::None(_)) {
            plan.stop_measuring(Reason::Protected);
        }

        if plan
            .executions
            .iter()
            .any(|it| it.recording.tree.has_pictures)
        {
            plan.stop_measuring(Reason::Pictures);
        }
        let has_twins = plan.executions.iter().any(|it| it.recording.tree.has_twins);
        if has_twins {
            plan.stop_measuring(Reason::Counts);
        }
        let mut value = 0;
        let mut brackets = None;
        let mut final_copies = None;
        if plan.has_queries() || plan.brackets() > 0 || has_twins {
            call.last_value += 1;
            value = call.last_value;
            // SAFETY: the plan is that of the batch, which goes to this queue.
            let mut additions = unsafe { self.prepare_queries(queues, queue, &mut plan, value) }?;
            if queue.family.settings.wants_twins() {
                final_copies =
                    FinalCopies::plan(&plan.executions, &queues.readback, &mut self.readback);
            }
            if let Some(copies) = &mut final_copies {
                let buffer = self.own.begin(Need::Measuring, value, &queue.progress);
                // SAFETY: the buffer has just begun, and goes after all the others.
                match buffer.filter(|&it| unsafe { copies.record(it, &queue.family) }.is_some()) {
                    Some(buffer) => additions.inserts.push((plan.length, buffer)),
                    None => copies.give_up(),
                }
            }
            call.batches.extend(
                additions
                    .waits
                    .iter()
                    .map(|&wait| B::own(&self.arena, Some(wait), None, None)),
            );
            let signal = queue
                .progress
                .semaphore()
                .map(|semaphore| (semaphore, value));
            // SAFETY: the caller passes a valid batch, and the inserts were made for its plan, so
            // their positions lie within it.
            unsafe {
                self.add_inserts(
                    batch,
                    stays_whole,
                    &additions.inserts,
                    plan.length,
                    signal,
                    &mut call.batches,
                )
            };
            brackets = additions.brackets.map(|brackets| brackets.queries);
        } else {
            call.batches.push(*batch);
        }

        let executions = plan.into_executions();
        // SAFETY: the caller passes the program's valid batch.
        let described = lease
            .map(|_| unsafe { self.describe(queues, queue, batch) })
            .unwrap_or_default();
        // A batch of semaphores alone is a link in the frame graph, but no reason to open a file.
        let has_semaphores = !(described.waits.is_empty() && described.signals.is_empty());
        let is_link = || has_semaphores && lease.is_some_and(|lease| lease.has_work());
        let matters = value > 0
            || executions
                .iter()
                .any(|execution| execution.recording.changes_labels);
        if matters || (is_wanted && !executions.is_empty()) || is_link() {
            call.pending.push(Pending {
                value,
                lease: lease.cloned(),
                batch: described,
                executions,
                brackets,
                final_copies,
                takes_pictures: false,
                presented: None,
            });
        }
        Ok(())
    }

    /// Claims the batch's queries and records what they need. When command buffers run out, it
    /// gives up the results first, and then resets from the host.
    ///
    /// # Safety
    /// The plan's batch is about to be submitted to `queue`, and will take the queue's progress to
    /// `value`.
    unsafe fn prepare_queries(
        &mut self,
        queues: &Queues,
        queue: &Queue,
        plan: &mut Plan,
        value: u64,
    ) -> Result<Additions, OutOfCommandBuffers> {
        let batch = QueuePoint {
            queue: queue.index,
            value,
        };
        let brackets = Brackets::reserve(plan, &queue.family);
        let reserve = |words| {
            queues
                .readback
                .slice(&mut self.readback, words)
                .ok_or(Reason::NoReadbackMemory)
        };
        let cuts =
            Cutter::new(batch, &queue.family, &mut self.undo, reserve).cut(plan, brackets.as_ref());
        // SAFETY: the cuts are those of the batch.
        if let Some(inserts) = unsafe { self.record(queue, &cuts, value) } {
            return Ok(Additions {
                inserts,
                waits: waits_for_other_queues(queues, queue, &cuts),
                brackets,
            });
        }

        self.roll_back_to(value - 1);
        plan.stop_measuring(Reason::OutOfResources);
        let cuts = Cutter::new(batch, &queue.family, &mut self.undo, |_| {
            Err(Reason::OutOfResources)
        })
        .cut(plan, None);
        // SAFETY: the cuts are those of the batch.
        if let Some(inserts) = unsafe { self.record(queue, &cuts, value) } {
            return Ok(Additions {
                inserts,
                waits: waits_for_other_queues(queues, queue, &cuts),
                brackets: None,
            });
        }

        self.own.roll_back_to(value - 1);
        let has_finished = |&point: &QueuePoint| queues.has_finished(point);
        if queues.calls.reset_query_pool.is_none() || !cuts.previous_uses.iter().all(has_finished) {
            return Err(OutOfCommandBuffers);
        }
        for slots in cuts.cuts.iter().flat_map(|cut| &cut.resets) {
            // SAFETY: every batch that has used the slots has finished, as was just checked.
            unsafe { slots.reset_from_host() };
        }
        Ok(Additions::default())
    }

    /// Returns `None` if the driver has no command buffers for it.
    ///
    /// # Safety
    /// The cuts are those of the batch that will take this queue's progress to `value`.
    unsafe fn record(&mut self, queue: &Queue, cuts: &Cuts<'_>, value: u64) -> Option<Vec<Insert>> {
        let mut inserts = Vec::new();
        for cut in &cuts.cuts {
            // SAFETY: the buffer has just begun, and the caller puts it at the cut's position.
            let record = |buffer| unsafe { cut.record(buffer, &queue.family) };
            let buffer = self.own.reuse_or_record(
                cut.need(),
                value,
                &queue.progress,
                |out| cut.describe(out),
                record,
            )?;
            inserts.push((cut.position, buffer));
        }
        Some(inserts)
    }

    /// Returns a call that waits for those semaphores and then runs what `shoot` records, and the
    /// semaphore that it signals.
    ///
    /// # Safety
    /// `shoot` records only what is valid in an empty command buffer of the queue's family.
    pub unsafe fn own_pictures(
        &mut self,
        queue: &Queue,
        lease: Option<&Lease>,
        waits: &[vk::Semaphore],
        shoot: impl FnOnce(vk::CommandBuffer) -> Vec<Shot>,
    ) -> Option<(Rewritten<vk::SubmitInfo<'static>>, vk::Semaphore)> {
        self.roll_back_to(self.submitted_value);
        self.arena.reset();
        let core = &queue.family.calls().core;
        let value = self.submitted_value + 1;
        let buffer = self.own.begin(Need::Measuring, value, &queue.progress)?;
        let shots = shoot(buffer);
        // SAFETY: the buffer has begun just above, and the device is live.
        let copied = unsafe {
            core.end_command_buffer(buffer).ok()?;
            core.create_semaphore(&Default::default(), None).ok()?
        };
        self.present_semaphores.push(copied);
        let batch = vk::SubmitInfo {
            wait_semaphore_count: waits.len() as u32,
            p_wait_semaphores: self.arena.alloc_slice_copy(waits).as_ptr(),
            p_wait_dst_stage_mask: self
                .arena
                .alloc_slice_fill_copy(waits.len(), vk::PipelineStageFlags::ALL_COMMANDS)
                .as_ptr(),
            signal_semaphore_count: 1,
            p_signal_semaphores: self.arena.alloc(copied),
            ..Default::default()
        };
        let signal = queue
            .progress
            .semaphore()
            .map(|semaphore| (semaphore, value));
        // SAFETY: the batch's arrays lie in the arena, with the lengths that its counts give.
        let batch = unsafe { batch.extended(&self.arena, &[(0, buffer)], signal) }?;
        let pending = Pending {
            value,
            lease: lease.cloned(),
            batch: Batch {
                queue: queue.index,
                ..Batch::default()
            },
            executions: SmallVec::new(),
            brackets: None,
            final_copies: None,
            takes_pictures: false,
            presented: Some(shots.into()),
        };
        let call = Rewritten {
            batches: [batch].into_iter().collect(),
            pending: [pending].into(),
            last_value: value,
        };
        Some((call, copied))
    }

    /// Takes back what was prepared for the batches after `value`, which will not be submitted
    /// after all.
    pub fn roll_back_to(&mut self, value: u64) {
        self.own.roll_back_to(value);
        self.undo.roll_back_to(value);
    }

    /// Ends a call that went down. The values of a failed one are not used again, since lower
    /// layers may have noted them.
    pub fn conclude(&mut self, last_value: u64, was_accepted: bool) {
        if was_accepted {
            self.undo.commit();
        } else {
            self.undo.note_refusal();
            self.undo.roll_back_to(self.submitted_value);
        }
        self.submitted_value = last_value;
    }

    /// # Safety
    /// The batch is valid and has `length` command buffers. The inserts are sorted, and none lies
    /// beyond that length.
    unsafe fn add_inserts<B: SubmitBatch>(
        &self,
        batch: &B,
        stays_whole: bool,
        inserts: &[Insert],
        length: usize,
        signal: Option<Signal>,
        out: &mut Batches<B>,
    ) {
        // SAFETY: the caller passes a valid batch, and sorted positions within it.
        let extended = |inserts, signal| unsafe { batch.extended(&self.arena, inserts, signal) };
        if let Some(extended) = (!stays_whole).then(|| extended(inserts, signal)).flatten() {
            return out.push(extended);
        }
        let (leading, rest) =
            inserts.split_at(inserts.partition_point(|&(position, _)| position == 0));
        let (within, trailing) =
            rest.split_at(rest.partition_point(|&(position, _)| position < length));
        out.extend(
            leading
                .iter()
                .map(|&(_, buffer)| B::own(&self.arena, None, Some(buffer), None)),
        );
        out.push(if within.is_empty() {
            *batch
        } else {
            extended(within, None).unwrap_or(*batch)
        });
        let (last, earlier) = trailing.split_last().unzip();
        out.extend(
            earlier
                .into_iter()
                .flatten()
                .map(|&(_, buffer)| B::own(&self.arena, None, Some(buffer), None)),
        );
        if last.is_some() || signal.is_some() {
            out.push(B::own(
                &self.arena,
                None,
                last.map(|&(_, buffer)| buffer),
                signal,
            ));
        }
    }

    /// Describes a batch for the capture. Its frame, thread and time are filled in after the
    /// submit.
    ///
    /// # Safety
    /// The batch is valid.
    unsafe fn describe<B: SubmitBatch>(&self, queues: &Queues, queue: &Queue, batch: &B) -> Batch {
        let mut described = Batch {
            queue: queue.index,
            queue_labels: self.labels.clone(),
            ..Batch::default()
        };
        if queue.family.settings.level >= Level::Structure {
            let name = |(semaphore, value): Signal| queues.describe_semaphore(semaphore, value);
            // SAFETY: the caller passes a valid batch, whose arrays of semaphores have the lengths
            // that their counts give.
            unsafe {
                described.waits.extend(batch.waits().filter_map(name));
                described.signals.extend(batch.signals().filter_map(name));
            }
        }
        described
    }

    /// # Safety
    /// The queue is idle, and will not be used again.
    pub unsafe fn destroy(&mut self, calls: &Calls) {
        for semaphore in self.present_semaphores.drain(..) {
            // SAFETY: the queue is idle, and the program has destroyed its swapchains.
            unsafe { calls.core.destroy_semaphore(semaphore, None) };
        }
        // SAFETY: the caller knows that the queue is idle, and the submitter alone has these
        // command buffers.
        unsafe { self.own.destroy() };
    }
}

/// The program may learn that a command buffer has run before the rest of its batch has, and submit
/// it to another queue. There the copy and the reset have to wait for that batch.
fn waits_for_other_queues(queues: &Queues, queue: &Queue, cuts: &Cuts<'_>) -> Vec<Signal> {
    let mut waits = Vec::new();
    for point in cuts
        .previous_uses
        .iter()
        .filter(|point| point.queue != queue.index)
    {
        let progress = &queues.all[point.queue as usize].progress;
        if progress.completed() < point.value {
            waits.extend(
                progress
                    .semaphore()
                    .map(|semaphore| (semaphore, point.value)),
            );
        }
    }
    waits.dedup();
    waits
}
