//! The buffers and storage images that a shader reads and writes.

use crate::flow::Flow;
use crate::instructions::{self, Instruction};
use crate::types::Types;
use crate::work::is_atomic;
use spirv::{Decoration, ExecutionModel, Op, StorageClass};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// This goes by the set and the binding. Sampled images are not among them.
    pub bindings: BTreeMap<(u32, u32), Binding>,
    /// It reaches memory by device addresses, or by other means that no binding shows.
    pub reads_elsewhere: bool,
    pub writes_elsewhere: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Binding {
    pub is_written: bool,
    /// This is the type of the numbers that are stored there, if they are all floats of one width.
    pub float_bits: Option<u32>,
}

const MOST_TYPES: u32 = 256;

/// Traces pointers and images back to the variables that they come from.
struct Origins<'a> {
    types: &'a Types<'a>,
    /// By a value, the one that it is derived from.
    parents: HashMap<u32, u32>,
    sets: HashMap<u32, u32>,
    bindings: HashMap<u32, u32>,
}

impl Origins<'_> {
    fn binding_of(&self, value: u32) -> Option<(u32, u32)> {
        const LONGEST_CHAIN: usize = 64;
        let variable = std::iter::successors(Some(value), |it| self.parents.get(it).copied())
            .take(LONGEST_CHAIN)
            .last()?;
        Some((
            self.sets.get(&variable).copied().unwrap_or(0),
            *self.bindings.get(&variable)?,
        ))
    }

    /// Whether a pointer or an image leads to memory that outlasts the command.
    fn is_lasting(&self, value: u32) -> bool {
        use StorageClass::*;
        self.types
            .storage_class(value)
            .is_none_or(|it| matches!(it, Uniform | StorageBuffer | PhysicalStorageBuffer | Image))
    }

    /// `types_left` bounds the search of a malformed module.
    fn float_bits(&self, type_id: u32, types_left: &mut u32) -> Option<u32> {
        let declaration = self.types.declaration(type_id)?;
        *types_left = types_left.checked_sub(1)?;
        match declaration.opcode {
            // Another operand would name an encoding such as bfloat16.
            Op::TypeFloat => declaration
                .word(1)
                .filter(|_| declaration.word(2).is_none()),
            Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV => self.float_bits(declaration.word(1)?, types_left),
            Op::TypeStruct => {
                let mut widths = declaration
                    .words_from(1)
                    .map(|it| self.float_bits(it, types_left));
                let first = widths.next()?;
                first.filter(|_| widths.all(|it| it == first))
            }
            _ => None,
        }
    }
}

/// Returns the pointer or the image that an instruction reads, and the one that it writes.
fn accesses(instruction: Instruction<'_>) -> [Option<u32>; 2] {
    use Op::*;
    let word = |at| instruction.word(at);
    match instruction.opcode {
        Load
        | ImageRead
        | AtomicLoad
        | CooperativeMatrixLoadKHR
        | CooperativeMatrixLoadNV
        | CooperativeMatrixLoadTensorNV
        | CooperativeVectorLoadNV => [word(2), None],
        Store
        | ImageWrite
        | AtomicStore
        | CooperativeMatrixStoreKHR
        | CooperativeMatrixStoreNV
        | CooperativeMatrixStoreTensorNV
        | CooperativeVectorStoreNV
        | CooperativeVectorOuterProductAccumulateNV
        | CooperativeVectorReduceSumAccumulateNV => [None, word(0)],
        CopyMemory | CopyMemorySized => [word(1), word(0)],
        opcode if is_atomic(opcode) => [word(2), word(2)],
        _ => [None, None],
    }
}

impl Resources {
    /// Returns `None` for a module that is not understood.
    pub fn of(code: &[u8], model: ExecutionModel, entry_point: &[u8]) -> Option<Self> {
        let types = Types::of(code);
        let flow = Flow::of(code, &types)?;
        let function = instructions::entry_point(code, model, entry_point)?.word(1)?;
        let body = Vec::from_iter(
            flow.blocks_reached_from(function)
                .into_iter()
                .flat_map(|at| flow.blocks[at].body.iter().copied()),
        );
        let decorated = |wanted: Decoration| {
            let all = instructions::before_functions(code)
                .filter(|it| it.opcode == Op::Decorate)
                .filter_map(Instruction::words);
            all.filter(|&[_, decoration, _]| decoration == wanted as u32)
                .map(|[id, _, value]| (id, value))
                .collect()
        };
        let parent = |it: &Instruction<'_>| match it.opcode {
            Op::AccessChain
            | Op::InBoundsAccessChain
            | Op::PtrAccessChain
            | Op::CopyObject
            | Op::ImageTexelPointer => it.word(1).zip(it.word(2)),
            Op::Load if types.declaration(it.word(0)?)?.opcode == Op::TypeImage => {
                it.word(1).zip(it.word(2))
            }
            _ => None,
        };
        let origins = Origins {
            types: &types,
            parents: body.iter().filter_map(parent).collect(),
            sets: decorated(Decoration::DescriptorSet),
            bindings: decorated(Decoration::Binding),
        };
        let mut resources = Self::default();
        for &instruction in &body {
            resources.add(instruction, &origins);
        }
        Some(resources)
    }

    fn add(&mut self, instruction: Instruction<'_>, origins: &Origins<'_>) {
        // An instruction that is newer than this code may do anything.
        self.writes_elsewhere |= instruction.opcode == Op::Nop;
        let [read, written] =
            accesses(instruction).map(|it| it.filter(|&value| origins.is_lasting(value)));
        match read.map(|it| origins.binding_of(it)) {
            Some(Some(place)) => _ = self.bindings.entry(place).or_default(),
            Some(None) => self.reads_elsewhere = true,
            None => {}
        }
        let Some(written) = written else { return };
        let Some(place) = origins.binding_of(written) else {
            return self.writes_elsewhere = true;
        };
        let stored = match instruction.opcode {
            Op::ImageWrite => None,
            Op::Store
            | Op::CooperativeMatrixStoreKHR
            | Op::CooperativeMatrixStoreNV
            | Op::CooperativeMatrixStoreTensorNV => instruction
                .word(1)
                .and_then(|it| origins.types.id_of_value(it)),
            _ => origins.types.pointee(written),
        };
        let float_bits = stored.and_then(|it| origins.float_bits(it, &mut { MOST_TYPES }));
        let binding = self.bindings.entry(place).or_default();
        binding.float_bits =
            float_bits.filter(|_| !binding.is_written || binding.float_bits == float_bits);
        binding.is_written = true;
    }
}
