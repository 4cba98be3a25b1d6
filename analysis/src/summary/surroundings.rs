//! Adds up what surrounds the GPU's times: the frames' ends, the CPU, memory, counts and pictures.

use crate::memory::{Copies, Memory};
use crate::tallies::calls::Calls;
use crate::tallies::counts::{Counts, across_bus};
use crate::tallies::hot_stacks::HotStacks;
use crate::tallies::lines::Subject;
use crate::tallies::naming::BatchNames;
use crate::tallies::own_cpu::OwnCpuTimes;
use crate::tallies::pictures::PicturedPasses;
use crate::tallies::threads::Threads;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, Frame, Span, StoredDetail, Submission};
use tickline_capture::read::{Context, Event};

#[derive(Default)]
pub struct Surroundings {
    pub frame_ends: Vec<Frame>,
    pub calls: Calls,
    pub own_cpu: OwnCpuTimes,
    pub threads: Threads,
    pub hot_stacks: HotStacks,
    pub pictured_passes: PicturedPasses,
    pub counts: Counts,
    pub memory: Memory,
    /// A range of frames has the whole capture's history instead.
    pub ignores_memory_changes: bool,
    pub copies: Copies,
    /// By device and heap.
    pub peak_memory: BTreeMap<(u32, u32), u64>,
}

impl Surroundings {
    /// The GPU's work goes to [`add_spans`](Self::add_spans) instead.
    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Frame(frame) => self.frame_ends.push(frame),
            Event::Memory(memory) => {
                let peak = self
                    .peak_memory
                    .entry((memory.device, memory.heap))
                    .or_default();
                *peak = memory.bytes.max(*peak);
            }
            Event::Cpu(span) => self.calls.add(span),
            Event::OwnCpu(own) => self.own_cpu.add(own),
            Event::Creation(creation) => self.calls.note_creation(creation),
            Event::Watch(watch) => {
                self.threads.add(watch);
                self.hot_stacks.add(watch);
            }
            Event::MemoryChanges(changes) => {
                if let Some(device) = context.devices.get(&changes.device)
                    && !self.ignores_memory_changes
                {
                    self.memory.add(device, changes);
                }
            }
            Event::BlockCounts(counts) => {
                self.counts.add_counts(context, counts);
                for resource in across_bus(context, counts) {
                    self.memory
                        .note_use(counts.device, resource.number, counts.pipeline);
                }
            }
            Event::Code(code) if context.process.settings.counts.is_some() => {
                self.counts.add_code(code)
            }
            Event::Submission(_)
            | Event::OpenLabels(_)
            | Event::QueueMark(_)
            | Event::Code(_)
            | Event::Bookmark(_) => {}
        }
    }

    pub fn add_spans(&mut self, context: &Context, submission: &Submission, names: &BatchNames) {
        let has_counts = context.process.settings.counts.is_some();
        for (_, span, named) in names.of(submission) {
            if let Subject::Scope { row, .. } = named.subject {
                if span.category == Category::Pass {
                    self.pictured_passes.add(context, submission, row);
                }
                continue;
            }
            if let Some(detail) = &span.detail
                && span.category != Category::Barrier
            {
                self.add_memory_of(context, submission, span, detail);
            }
            if has_counts {
                self.counts.add_call(context, submission, span);
            }
        }
    }

    /// Takes a copy's bytes, or what a draw or a dispatch had bound.
    #[inline(never)]
    fn add_memory_of(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        detail: &StoredDetail,
    ) -> Option<()> {
        let device = context.devices.get(&submission.device)?;
        if span.category == Category::Transfer {
            let copy = detail.copy()?;
            let ns = span.time.ok().map(|it| {
                it.duration_ns()
                    .saturating_sub(submission.own_ns_in(span) as u64)
            });
            self.copies.add(
                submission.batch.frame,
                device.direction_of(copy),
                copy.bytes,
                ns,
            );
        } else if device.has_own_memory() {
            self.memory.note_inputs(device, span.pipeline, detail);
        }
        Some(())
    }
}
