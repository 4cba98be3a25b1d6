//! Makes a copy of a shader that counts how often each of its blocks runs.
//!
//! # Internals
//!
//! Each invocation counts in private variables, which a driver keeps in registers, and adds them to
//! the counters in memory as it ends. It finds those by a constant address, so the copy needs no
//! descriptor and fits the pipeline's layout. No block is split and no id changes, and all that is
//! not understood is copied as it is.
//!
//! `groups` finds the blocks that can share a counter. `tally` writes the new variables and
//! functions, and `splice` puts it all into the module.

mod early_tests;
mod groups;
mod splice;
mod tally;
#[cfg(test)]
mod tests;

use crate::additions::Additions;
use crate::flow::Flow;
use crate::instructions;
use crate::types::Types;
use spirv::{AddressingModel, Capability, ExecutionModel, Op};
use std::collections::BTreeSet;

/// A driver would take minutes over a copy with more counters than this.
const MOST_GROUPS: u32 = 8192;

/// Which shader is to count, and what its pipeline and its device allow.
#[derive(Clone, Copy)]
pub struct CountingRequest<'a> {
    pub model: ExecutionModel,
    pub entry_point: &'a [u8],
    /// The stage has the basic and the arithmetic subgroup operations.
    pub has_subgroups: bool,
    /// Nothing in the pipeline's state depends on the fragment tests coming after the shader.
    pub allows_early_tests: bool,
}

/// Why a shader is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is malformed, or has control flow that is not known here.
    NotUnderstood,
    /// No pipeline can be bound while its output is being captured.
    TransformFeedback,
    TooLarge,
}

/// Where a counting shader keeps its counters. They are words of 64 bits, which start at zero and
/// only grow. The first has the subgroup size, and each group of blocks then has one for its
/// invocations and one for its subgroups.
#[derive(Clone, Debug)]
pub struct CounterLayout {
    /// This has an entry for each block, which is `None` if the entry point never gets there.
    groups: Vec<Option<u32>>,
    group_count: u32,
    has_subgroups: bool,
    /// Counting makes the shader run for fragments that the depth test would have spared it.
    pub delays_fragment_tests: bool,
}

impl CounterLayout {
    pub fn words(&self) -> usize {
        1 + 2 * self.group_count as usize
    }

    /// Returns `None` where the stage has no subgroup operations.
    pub fn subgroup_size(&self, words: &[u64]) -> Option<u32> {
        words
            .first()
            .map(|&size| size as u32)
            .filter(|&size| self.has_subgroups && size > 0)
    }

    /// Returns for each block how many invocations have run it, and in how many subgroups.
    pub fn by_block(&self, words: &[u64]) -> impl Iterator<Item = [u64; 2]> {
        let of_group = |group: u32| words.get(1 + 2 * group as usize..)?.first_chunk().copied();
        self.groups
            .iter()
            .map(move |group| group.and_then(of_group).unwrap_or_default())
    }
}

/// A shader that has been found fit to count, and lacks only the address of its counters.
pub struct CountingPlan<'a> {
    code: &'a [u8],
    flow: Flow<'a>,
    entry_point: instructions::Instruction<'a>,
    is_fragment: bool,
    forces_early_tests: bool,
    pub layout: CounterLayout,
}

impl<'a> CountingPlan<'a> {
    /// It takes any bytes.
    pub fn new(code: &'a [u8], request: CountingRequest<'_>) -> Result<Self, Refusal> {
        crate::check(code).map_err(|_| Refusal::NotUnderstood)?;
        let has_feedback = instructions::before_functions(code).any(|it| {
            it.opcode == Op::ExecutionMode && it.word(1) == Some(spirv::ExecutionMode::Xfb as u32)
        });
        if has_feedback {
            return Err(Refusal::TransformFeedback);
        }
        let plan = Self::of_whole_module(code, request).ok_or(Refusal::NotUnderstood)?;
        // Vulkan promises this many ids, and each counter takes fewer than 64.
        let has_ids =
            u64::from(instructions::id_bound(code)) + 64 * u64::from(MOST_GROUPS) < 1 << 22;
        let has_operands =
            plan.entry_point.words_from(0).count() + 2 * (MOST_GROUPS as usize) < 60_000;
        if plan.layout.group_count > MOST_GROUPS || !has_ids || !has_operands {
            return Err(Refusal::TooLarge);
        }
        Ok(plan)
    }

    fn of_whole_module(code: &'a [u8], request: CountingRequest<'_>) -> Option<Self> {
        let memory_model =
            instructions::before_functions(code).find(|it| it.opcode == Op::MemoryModel)?;
        let [addressing, _] = memory_model.words()?;
        let is_for_vulkan = matches!(
            AddressingModel::from_u32(addressing)?,
            AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64
        ) && !has_capability(code, Capability::Kernel);
        let types = Types::of(code);
        let flow = Flow::of(code, &types).filter(|_| is_for_vulkan)?;
        let entry_point = instructions::entry_point(code, request.model, request.entry_point)?;
        let function = entry_point.word(1)?;
        let reached = flow.blocks_reached_from(function);
        if reached.is_empty() || shares_code_with_a_callback(&flow, &reached) {
            return None;
        }
        let is_fragment = request.model == ExecutionModel::Fragment;
        let tests = is_fragment
            .then(|| early_tests::judge(code, &flow, &types, function, request.allows_early_tests));
        let groups = groups::of_blocks(&flow, &reached);
        Some(Self {
            code,
            entry_point,
            is_fragment,
            forces_early_tests: tests == Some(early_tests::Tests::CanBeForcedEarly),
            layout: CounterLayout {
                group_count: groups.iter().flatten().max()? + 1,
                groups,
                has_subgroups: request.has_subgroups,
                delays_fragment_tests: tests == Some(early_tests::Tests::Delayed),
            },
            flow,
        })
    }

    /// Returns the module that counts at that device address, which is a multiple of 8. It has only
    /// the one entry point.
    pub fn module(&self, address: u64) -> Vec<u8> {
        let mut additions = Additions::to(self.code);
        let tally = tally::Tally::declare(&mut additions, self, address);
        splice::counting_module(self, additions, &tally)
    }
}

fn has_capability(code: &[u8], capability: Capability) -> bool {
    instructions::before_functions(code)
        .any(|it| it.opcode == Op::Capability && it.word(0) == Some(capability as u32))
}

/// Some operations on cooperative matrices call a function for each element, and that must have no
/// subgroup operation. Such a function is not counted, so the shader must not call it directly too.
fn shares_code_with_a_callback(flow: &Flow<'_>, reached: &BTreeSet<usize>) -> bool {
    let with_callbacks = reached
        .iter()
        .flat_map(|&at| &flow.blocks[at].body)
        .filter(|it| {
            matches!(
                it.opcode,
                Op::CooperativeMatrixPerElementOpNV
                    | Op::CooperativeMatrixReduceNV
                    | Op::CooperativeMatrixLoadTensorNV
            )
        });
    let callbacks = with_callbacks.filter_map(|it| {
        it.words_from(3)
            .filter(|id| flow.functions.contains_key(id))
            .last()
    });
    let mut blocks = flow
        .functions_reached_from(callbacks)
        .into_iter()
        .flat_map(|it| flow.blocks_of(it));
    blocks.any(|at| reached.contains(&at))
}
