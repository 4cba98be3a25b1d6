//! A recording's shape: what a command buffer holds, apart from any one execution's ticks and
//! counters.

use super::{CounterSet, Detail, Reason};
use std::sync::Arc;

super::coded_enum! {
    Category {
        Draw = 1, "gpu.draw";
        Dispatch = 2, "gpu.dispatch";
        Trace = 3, "gpu.trace";
        Transfer = 4, "gpu.transfer";
        Barrier = 5, "gpu.barrier";
        Pass = 6, "gpu.pass";
        Label = 7, "gpu.label";
        CommandBuffer = 8, "gpu.command_buffer";
    }
}

impl Category {
    /// Whether spans of this kind enclose other spans, and so must not be added to them.
    #[inline]
    pub fn is_scope(self) -> bool {
        matches!(self, Self::Pass | Self::Label | Self::CommandBuffer)
    }

    #[inline]
    pub fn can_have_statistics(self) -> bool {
        matches!(self, Self::Draw | Self::Dispatch)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub category: Category,
    /// An index into the process's `commands`.
    pub name: u16,
    /// More than 1 where a run of commands is kept as one.
    pub count: u32,
    /// How many draws those commands hold, where one of them is a multi-draw. Otherwise `count`.
    pub held: u32,
    /// A pipeline's `number`, or 0.
    pub pipeline: u32,
    pub arguments: [u32; 3],
    /// Without a reason, a timestamp follows the command, and its time runs from the timestamp
    /// before.
    pub untimed: Option<Reason>,
    pub counters: CounterSet,
    /// Why a draw or a dispatch has no counters.
    pub uncounted: Option<Reason>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// A timestamp that ends no command.
    Stamp,
    Command(Command),
    BeginLabel(Arc<str>),
    EndLabel,
    /// A label that marks a place, and has no length.
    InsertLabel(Arc<str>),
    BeginPass {
        name: Option<Arc<str>>,
        detail: Detail,
    },
    SuspendPass,
    ResumePass,
    EndPass,
    /// A secondary command buffer runs here. Which one is part of the execution.
    Execute,
    /// Encloses secondaries that have no timestamps of their own, and are timed from outside.
    BeginSecondaries,
    EndSecondaries,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    pub ops: Vec<Op>,
    /// The details of its commands refer to these by their index.
    pub descriptor_sets: Vec<Arc<[u8]>>,
}

impl Shape {
    /// About how many bytes a reader needs to hold it. Writer and reader bound their tables by
    /// this.
    pub fn weight(&self) -> usize {
        let text = |text: &Option<Arc<str>>| text.as_ref().map_or(0, |text| text.len());
        let stored = |detail: &Detail| detail.as_ref().map_or(0, |it| it.bytes().len());
        let sets: usize = self.descriptor_sets.iter().map(|set| 32 + set.len()).sum();
        let extra = |op: &Op| match op {
            Op::Command(command) => 8 * command.counters.len() + stored(&command.detail),
            Op::BeginLabel(name) | Op::InsertLabel(name) => name.len(),
            Op::BeginPass { name, detail } => text(name) + stored(detail),
            _ => 0,
        };
        128 + sets + self.ops.iter().map(|op| 48 + extra(op)).sum::<usize>()
    }
}
