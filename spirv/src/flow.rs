//! The basic blocks of a module, and the ways between them.

use crate::instructions::{self, Instruction};
use crate::types::Types;
use spirv::Op;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

pub struct Block<'a> {
    pub label: Instruction<'a>,
    /// This goes from after the label up to and including the instruction that ends the block.
    pub body: Vec<Instruction<'a>>,
    /// These three hold indices of blocks.
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// This is where the paths of its selection or loop meet again.
    pub merge: Option<usize>,
    pub is_loop_header: bool,
}

/// Blocks are numbered in the order in which the module has them. A capture's counts go by those
/// numbers.
pub struct Flow<'a> {
    pub blocks: Vec<Block<'a>>,
    /// Each function's id, with its blocks.
    pub functions: HashMap<u32, Range<usize>>,
}

impl Block<'_> {
    /// Returns the id of the function that each of its calls goes to.
    pub fn callees(&self) -> impl Iterator<Item = u32> {
        self.body
            .iter()
            .filter(|it| it.opcode == Op::FunctionCall)
            .filter_map(|it| it.word(2))
    }

    pub fn last_opcode(&self) -> Op {
        self.body.last().map_or(Op::Nop, |it| it.opcode)
    }
}

fn ends_a_block(opcode: Op) -> bool {
    use Op::*;
    matches!(
        opcode,
        Branch
            | BranchConditional
            | Switch
            | Return
            | ReturnValue
            | Unreachable
            | Kill
            | TerminateInvocation
            | EmitMeshTasksEXT
            | IgnoreIntersectionKHR
            | TerminateRayKHR
    )
}

impl<'a> Flow<'a> {
    /// Returns `None` if a block ends in a way that is unknown, or leads out of its function.
    pub fn of(code: &'a [u8], types: &Types<'_>) -> Option<Self> {
        let mut flow = Self {
            blocks: Vec::new(),
            functions: HashMap::new(),
        };
        let mut function = None;
        let mut is_in_block = false;
        for instruction in instructions::all(code) {
            match instruction.opcode {
                Op::Function | Op::FunctionEnd | Op::Label if is_in_block => return None,
                Op::Function if function.is_some() => return None,
                Op::Function => function = Some((instruction.word(1)?, flow.blocks.len())),
                Op::FunctionEnd => {
                    let (id, first) = function.take()?;
                    flow.connect(first, types)?;
                    flow.functions.insert(id, first..flow.blocks.len());
                }
                Op::Label => {
                    function?;
                    is_in_block = true;
                    flow.blocks.push(Block {
                        label: instruction,
                        body: Vec::new(),
                        successors: Vec::new(),
                        predecessors: Vec::new(),
                        merge: None,
                        is_loop_header: false,
                    });
                }
                opcode if is_in_block => {
                    flow.blocks.last_mut()?.body.push(instruction);
                    is_in_block = !ends_a_block(opcode);
                }
                _ => {}
            }
        }
        function.is_none().then_some(flow)
    }

    /// Links the blocks from `first` on, which are those of one function.
    fn connect(&mut self, first: usize, types: &Types<'_>) -> Option<()> {
        let indices = first..self.blocks.len();
        let by_label: HashMap<u32, usize> = indices
            .clone()
            .map(|at| Some((self.blocks[at].label.word(0)?, at)))
            .collect::<Option<_>>()?;
        for at in indices {
            let block = &mut self.blocks[at];
            let merge = block
                .body
                .iter()
                .rfind(|it| matches!(it.opcode, Op::SelectionMerge | Op::LoopMerge));
            if let Some(merge) = merge {
                block.is_loop_header = merge.opcode == Op::LoopMerge;
                block.merge = Some(*by_label.get(&merge.word(0)?)?);
            }
            let targets = targets(*block.body.last()?, types)?;
            let targets: BTreeSet<usize> = targets
                .iter()
                .map(|label| by_label.get(label).copied())
                .collect::<Option<_>>()?;
            block.successors = targets.iter().copied().collect();
            for target in targets {
                self.blocks[target].predecessors.push(at);
            }
        }
        Some(())
    }

    pub fn blocks_of(&self, function: u32) -> Range<usize> {
        self.functions.get(&function).cloned().unwrap_or_default()
    }

    /// Returns those functions and all that they call, directly or not.
    pub fn functions_reached_from(
        &self,
        functions: impl IntoIterator<Item = u32>,
    ) -> BTreeSet<u32> {
        let mut reached = BTreeSet::new();
        let mut waiting = Vec::from_iter(functions);
        while let Some(function) = waiting.pop() {
            if reached.insert(function) {
                waiting.extend(
                    self.blocks[self.blocks_of(function)]
                        .iter()
                        .flat_map(Block::callees),
                );
            }
        }
        reached
    }

    /// Returns the indices of all the blocks that a run of that function can get to.
    pub fn blocks_reached_from(&self, function: u32) -> BTreeSet<usize> {
        self.functions_reached_from([function])
            .into_iter()
            .flat_map(|it| self.blocks_of(it))
            .collect()
    }
}

/// Returns the labels that an instruction branches to.
fn targets(last: Instruction<'_>, types: &Types<'_>) -> Option<Vec<u32>> {
    Some(match last.opcode {
        Op::Branch => vec![last.word(0)?],
        Op::BranchConditional => vec![last.word(1)?, last.word(2)?],
        Op::Switch => {
            // Each case's number is as wide as the selector.
            let number_words = types.of_value(last.word(0)?)?.word(1)?.div_ceil(32) as usize;
            last.words_from(1).step_by(number_words + 1).collect()
        }
        _ => Vec::new(),
    })
}
