//! What each block of a module holds: its work, and the lines that it comes from. With a count for
//! each block, that tells what a shader did.

use crate::expression::Specialization;
use crate::flow::Flow;
use crate::instructions::{self, HEADER_BYTES, Instruction, spelled, write};
use crate::text::imports_debug_info;
use crate::types::Types;
use crate::work::{Rules, Work};
use spirv::{ExecutionModel, NonsemanticShaderDebuginfo100Op as DebugOp, Op};
use std::collections::HashMap;

/// The blocks are in the order of the module, like their counts.
pub struct Contents {
    pub blocks: Vec<BlockContents>,
    /// This is the index of the block that each invocation starts in.
    pub entry: usize,
    /// The paths of the files that lines refer to.
    pub files: Vec<String>,
}

pub struct BlockContents {
    pub operations: Vec<Operation>,
    /// These hold indices of blocks.
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// This has the first block of the function of each call.
    pub callees: Vec<usize>,
    /// This is the first block of its own function.
    pub function: usize,
    pub is_loop_header: bool,
}

/// One instruction that does something when its block runs.
pub struct Operation {
    pub work: Vec<Work>,
    /// The index of its file, and the line there.
    pub line: Option<(usize, u32)>,
    /// It only leads on to another block. Compilers give those whatever line they had last.
    pub is_plain_jump: bool,
    /// This is its line in the module that [`with_numbered_operations`] makes.
    pub number: u32,
    /// This is the index of the first later operation of the block that takes its result.
    pub first_user: Option<usize>,
}

/// Follows the instructions that say where the next ones come from.
#[derive(Default)]
struct Lines<'a> {
    strings: HashMap<u32, Instruction<'a>>,
    constants: HashMap<u32, u32>,
    debug_info_set: Option<u32>,
    /// By the id of a `DebugSource`, the id of the string with its path.
    sources: HashMap<u32, u32>,
    /// By the id of that string, the index of its file.
    indices: HashMap<u32, usize>,
    files: Vec<String>,
    current: Option<(usize, u32)>,
}

impl<'a> Lines<'a> {
    fn note(&mut self, instruction: Instruction<'a>) -> Option<()> {
        let word = |at| instruction.word(at);
        match instruction.opcode {
            Op::String => _ = self.strings.insert(word(0)?, instruction),
            Op::Constant => _ = self.constants.insert(word(1)?, word(2)?),
            Op::ExtInstImport if imports_debug_info(instruction) => self.debug_info_set = word(0),
            Op::Line => self.current = self.place(word(0)?, word(1)?),
            Op::NoLine | Op::FunctionEnd => self.current = None,
            Op::ExtInst if word(2) == self.debug_info_set => match DebugOp::from_u32(word(3)?)? {
                DebugOp::DebugSource => _ = self.sources.insert(word(1)?, word(4)?),
                DebugOp::DebugLine => {
                    self.current = self.place(
                        *self.sources.get(&word(4)?)?,
                        *self.constants.get(&word(5)?)?,
                    )
                }
                DebugOp::DebugNoLine => self.current = None,
                _ => {}
            },
            _ => {}
        }
        Some(())
    }

    fn place(&mut self, path: u32, line: u32) -> Option<(usize, u32)> {
        const LONGEST_PATH: usize = 4096;
        let text = self.strings.get(&path).filter(|_| line > 0)?.text(1);
        let file = *self.indices.entry(path).or_insert_with(|| {
            self.files
                .push(String::from_utf8_lossy(&text[..text.len().min(LONGEST_PATH)]).into());
            self.files.len() - 1
        });
        Some((file, line))
    }
}

fn is_operation(instruction: Instruction<'_>, rules: &Rules<'_>) -> bool {
    match instruction.opcode {
        Op::ExtInst => rules.is_built_in_function(instruction),
        opcode => !matches!(
            opcode,
            Op::Phi
                | Op::Variable
                | Op::UntypedVariableKHR
                | Op::Line
                | Op::NoLine
                | Op::SelectionMerge
                | Op::LoopMerge
        ),
    }
}

/// An instruction's place in its module makes a number that no other has.
fn number_of(instruction: Instruction<'_>) -> u32 {
    (instruction.start / 4) as u32
}

impl Contents {
    /// Returns `None` for a module that cannot be counted.
    pub fn of(
        code: &[u8],
        model: ExecutionModel,
        entry_point: &[u8],
        specialization: Specialization<'_>,
    ) -> Option<Self> {
        let types = Types::of(code);
        let flow = Flow::of(code, &types)?;
        let rules = Rules::new(code, &types, specialization);
        let entry = flow
            .blocks_of(instructions::entry_point(code, model, entry_point)?.word(1)?)
            .next()?;
        let mut lines = Lines::default();
        let mut unseen = instructions::all(code).peekable();
        let mut function_of = vec![0; flow.blocks.len()];
        for blocks in flow.functions.values() {
            function_of[blocks.clone()].fill(blocks.start);
        }
        let mut blocks = Vec::new();
        for (block, function) in flow.blocks.iter().zip(function_of) {
            let mut operations = Vec::<Operation>::new();
            let mut unused_results = HashMap::<u32, usize>::new();
            for &instruction in block.body.iter().filter(|&&it| is_operation(it, &rules)) {
                while let Some(earlier) = unseen.next_if(|it| it.start < instruction.start) {
                    lines.note(earlier);
                }
                for operand in instruction.words_from(0) {
                    if let Some(earlier) = unused_results.remove(&operand) {
                        operations[earlier].first_user = Some(operations.len());
                    }
                }
                let result = instruction
                    .word(1)
                    .filter(|&id| types.id_of_value(id) == instruction.word(0));
                unused_results.extend(result.map(|id| (id, operations.len())));
                operations.push(Operation {
                    first_user: None,
                    work: rules.work_of(instruction),
                    line: lines.current,
                    is_plain_jump: matches!(
                        instruction.opcode,
                        Op::Branch | Op::Return | Op::Unreachable
                    ),
                    number: number_of(instruction),
                });
            }
            blocks.push(BlockContents {
                operations,
                successors: block.successors.clone(),
                predecessors: block.predecessors.clone(),
                callees: block
                    .callees()
                    .filter_map(|it| flow.blocks_of(it).next())
                    .collect(),
                function,
                is_loop_header: block.is_loop_header,
            });
        }
        Some(Self {
            entry,
            blocks,
            files: lines.files,
        })
    }
}

/// Returns a copy in which each operation has its number as its line. A decompiler that prints line
/// directives then tells which of its statements each has gone into. No driver is ever given one.
pub fn with_numbered_operations(code: &[u8]) -> Option<Vec<u8>> {
    let types = Types::of(code);
    let flow = Flow::of(code, &types)?;
    let rules = Rules::new(code, &types, &|_| None);
    let operations = flow.blocks.iter().flat_map(|block| {
        // A merge instruction has to come right before its branch, so the line goes before both.
        let before = [None].into_iter().chain(block.body.iter().map(Some));
        block
            .body
            .iter()
            .zip(before)
            .filter(|(it, _)| is_operation(**it, &rules))
            .map(|(&it, before)| {
                let merge =
                    before.filter(|it| matches!(it.opcode, Op::SelectionMerge | Op::LoopMerge));
                (merge.unwrap_or(&it).start, number_of(it))
            })
    });
    let numbers: HashMap<usize, u32> = operations.collect();
    let file = instructions::id_bound(code);
    let mut out = code.get(..HEADER_BYTES)?.to_vec();
    out[12..16].copy_from_slice(&file.checked_add(1)?.to_le_bytes());
    for instruction in
        instructions::all(code).filter(|it| !matches!(it.opcode, Op::Line | Op::NoLine))
    {
        if let Some(&number) = numbers.get(&instruction.start) {
            write(&mut out, Op::Line, &[file, number, 0]);
        }
        out.extend(&code[instruction.start..instruction.end()]);
        if instruction.opcode == Op::MemoryModel {
            write(
                &mut out,
                Op::String,
                &[vec![file], spelled(b"operations")].concat(),
            );
        }
    }
    Some(out)
}
