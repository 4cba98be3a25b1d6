//! Claims the queries of one batch, and works out what the GPU has to do for them between the
//! program's command buffers.

use super::Execution;
use super::own_buffers::Need;
use super::plan::Plan;
use crate::queries::{
    Checkpoint, Destination, ExecutionId, Queries, QueryKind, QueuePoint, Slice, Slot,
    SlotAllocator, SlotCounts, Slots,
};
use crate::record::Family;
use ash::vk::{self, Handle};
use std::sync::Arc;
use tickline_capture::model::Reason;

/// The timestamps that the layer writes around command buffers which have none of their own.
pub struct Brackets {
    pub queries: Arc<Queries>,
    /// There are two for each bracket.
    stamps: Vec<Slot>,
}

impl Brackets {
    /// If the driver has no queries left, the brackets are taken out of the plan.
    pub fn reserve(plan: &mut Plan, family: &Family) -> Option<Self> {
        let count = plan.brackets();
        if count == 0 {
            return None;
        }
        let mut allocator = SlotAllocator::new(family.queries.clone(), &SlotCounts::default());
        let stamps: Option<_> = (0..2 * count)
            .map(|_| allocator.take(QueryKind::TIMESTAMP, 1))
            .collect();
        let Some(stamps) = stamps else {
            plan.drop_brackets();
            return None;
        };
        Some(Self {
            queries: Arc::new(Queries::new(allocator.finish()?, true)),
            stamps,
        })
    }
}

/// The changes that the current call has made to ledgers, so that they can be undone if it does not
/// go down.
#[derive(Default)]
pub struct UndoLog(Vec<(QueuePoint, Arc<Queries>, Checkpoint)>);

impl UndoLog {
    /// Undoes the changes for the batches after `value`.
    pub fn roll_back_to(&mut self, value: u64) {
        while let Some((batch, queries, checkpoint)) =
            self.0.pop_if(|(batch, ..)| batch.value > value)
        {
            queries.roll_back(checkpoint, |point| {
                point.queue == batch.queue && point.value > value
            });
        }
    }

    /// Call this before the roll-back of a call that the driver has refused.
    pub fn note_refusal(&self) {
        for (_, queries, _) in &self.0 {
            queries.note_refusal();
        }
    }

    pub fn commit(&mut self) {
        self.0.clear();
    }
}

/// What goes into one command buffer of the layer's, in this order.
#[derive(Default)]
pub struct Cut<'a> {
    /// How many of the program's command buffers come before it.
    pub position: usize,
    closing_stamp: Option<Slot>,
    copies: Vec<(&'a Slots, Destination)>,
    pub resets: Vec<&'a Slots>,
    opening_stamp: Option<Slot>,
}

/// All that the GPU has to do for one batch. On the host path that is usually nothing.
#[derive(Default)]
pub struct Cuts<'a> {
    pub cuts: Vec<Cut<'a>>,
    /// The earlier batches whose slots are copied or reset here.
    pub previous_uses: Vec<QueuePoint>,
}

/// Goes through a batch once, and leaves each of its recordings' queries claimed.
pub struct Cutter<'a, 'log, Reserve> {
    batch: QueuePoint,
    undo: &'log mut UndoLog,
    /// Supplies readback memory for that many words.
    reserve: Reserve,
    /// See [`Workarounds::allocates_each_query`](crate::driver::Workarounds).
    resets_after_copies: bool,
    current: Cut<'a>,
    found: Cuts<'a>,
}

impl<'a, 'log, Reserve: FnMut(usize) -> Result<Slice, Reason>> Cutter<'a, 'log, Reserve> {
    pub fn new(
        batch: QueuePoint,
        family: &Family,
        undo: &'log mut UndoLog,
        reserve: Reserve,
    ) -> Self {
        Self {
            batch,
            undo,
            reserve,
            resets_after_copies: family.resets_after_copies,
            current: Cut::default(),
            found: Cuts::default(),
        }
    }

    pub fn cut(mut self, plan: &'a Plan, brackets: Option<&'a Brackets>) -> Cuts<'a> {
        let mut stamps = brackets
            .iter()
            .flat_map(|brackets| brackets.stamps.iter().copied());
        if let Some(brackets) = brackets {
            self.claim(&brackets.queries, 0, true);
        }
        let mut segment: &[Execution] = &[];
        for (index, group) in plan.groups.iter().enumerate() {
            if group.starts_segment {
                self.copy_after_segment(segment);
                segment = plan.segment(index);
                for execution in segment {
                    let is_wanted = execution.unmeasured.is_none();
                    execution.recording.for_each_queries(&mut |queries| {
                        self.claim(queries, execution.segment, is_wanted)
                    });
                }
            }
            if group.is_bracketed {
                self.current.opening_stamp = stamps.next();
            }
            self.end_cut(group.position);
            if group.is_bracketed {
                self.current.closing_stamp = stamps.next();
            }
        }
        self.copy_after_segment(segment);
        if let Some(brackets) = brackets {
            self.copy_after_execution(&brackets.queries);
        }
        self.end_cut(plan.length);
        self.found
    }

    fn claim(&mut self, queries: &'a Arc<Queries>, segment: u32, is_wanted: bool) {
        let (claim, checkpoint) = queries.claim(
            ExecutionId {
                batch: self.batch,
                segment,
            },
            is_wanted,
            &mut self.reserve,
        );
        self.undo.0.push((self.batch, queries.clone(), checkpoint));
        if let Some(destination) = claim.copy_to {
            self.current.copies.push((&queries.slots, destination));
        }
        if claim.needs_reset {
            self.current.resets.push(&queries.slots);
        }
        self.found.previous_uses.extend(claim.previous_use);
    }

    fn copy_after_segment(&mut self, segment: &'a [Execution]) {
        for execution in segment {
            execution
                .recording
                .for_each_queries(&mut |queries| self.copy_after_execution(queries));
        }
    }

    /// Plans the copy of an execution's results. Undoing that execution's claim undoes the copy
    /// too.
    fn copy_after_execution(&mut self, queries: &'a Queries) {
        if let Some(destination) = queries.copy_after_execution(self.batch, &mut self.reserve) {
            self.current.copies.push((&queries.slots, destination));
            if self.resets_after_copies {
                self.current.resets.push(&queries.slots);
            }
        }
    }

    fn end_cut(&mut self, position: usize) {
        if self.current.need() == Need::Measuring || !self.current.resets.is_empty() {
            self.found.cuts.push(Cut {
                position,
                ..std::mem::take(&mut self.current)
            });
        }
    }
}

impl Cut<'_> {
    pub fn need(&self) -> Need {
        let measures =
            self.closing_stamp.is_some() || self.opening_stamp.is_some() || !self.copies.is_empty();
        if measures {
            Need::Measuring
        } else {
            Need::ResetOnly
        }
    }

    /// Appends all that its commands depend on.
    pub fn describe(&self, out: &mut Vec<u64>) {
        for stamp in [self.closing_stamp, self.opening_stamp] {
            let Slot { pool, index } = stamp.unwrap_or_default();
            out.extend([pool.as_raw(), index.into()]);
        }
        out.push(self.copies.len() as u64);
        for (slots, destination) in &self.copies {
            slots.describe(out);
            out.extend([destination.page, destination.offset]);
        }
        for slots in &self.resets {
            slots.describe(out);
        }
    }

    /// Records it, and ends the command buffer. Returns `None` if the driver fails.
    ///
    /// # Safety
    /// `buffer` is an empty primary of `family` that is recording, and it will run at this cut's
    /// position in the batch.
    pub unsafe fn record(&self, buffer: vk::CommandBuffer, family: &Family) -> Option<()> {
        // SAFETY: the plan puts cuts only where no render pass is suspended. Recordings have
        // queries only on families that can copy and reset them, and elsewhere brackets take the
        // host path and run once, so they need neither. Each destination was reserved for the slots
        // that are copied to it.
        unsafe {
            if let Some(slot) = self.closing_stamp {
                family.commands.write_stamp(buffer, slot, None);
            }
            if !self.copies.is_empty() {
                family.commands.barrier_before_copies(buffer);
                for &(slots, destination) in &self.copies {
                    slots.record_copy(buffer, destination);
                }
                family.commands.host_barrier(buffer);
            }
            for slots in &self.resets {
                slots.record_reset(buffer);
            }
            if let Some(slot) = self.opening_stamp {
                family.commands.write_stamp(buffer, slot, None);
            }
            family.calls().core.end_command_buffer(buffer).ok()
        }
    }
}
