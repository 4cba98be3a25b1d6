//! Splits a module into its instructions. The bytes need not be aligned, since an array of `char`
//! in a binary is not.

use spirv::{ExecutionModel, Op};

const MAGIC: [u8; 4] = spirv::MAGIC_NUMBER.to_le_bytes();
pub const HEADER_BYTES: usize = 20;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// An opcode that is newer than the `spirv` crate reads as `Nop`.
    pub opcode: Op,
    /// The offset of its first byte in the module.
    pub start: usize,
    operands: &'a [[u8; 4]],
}

impl<'a> Instruction<'a> {
    pub fn end(self) -> usize {
        self.start + 4 * (1 + self.operands.len())
    }

    /// Returns its first operands, if it has that many.
    #[inline]
    pub fn words<const COUNT: usize>(self) -> Option<[u32; COUNT]> {
        Some(self.operands.first_chunk()?.map(u32::from_le_bytes))
    }

    pub fn word(self, operand: usize) -> Option<u32> {
        self.operands
            .get(operand)
            .map(|&word| u32::from_le_bytes(word))
    }

    pub fn words_from(self, operand: usize) -> impl Iterator<Item = u32> + 'a {
        self.operands
            .iter()
            .skip(operand)
            .map(|&word| u32::from_le_bytes(word))
    }

    /// Returns the string that starts at that operand, which is empty if there is none.
    pub fn text(self, operand: usize) -> &'a [u8] {
        let bytes = self.operands.get(operand..).unwrap_or_default();
        let mut parts = bytes.as_flattened().split(|&byte| byte == 0);
        parts.next().unwrap_or_default()
    }

    /// Whether it belongs to the sections before the decorations and the types.
    pub fn is_in_preamble(self) -> bool {
        use Op::*;
        matches!(
            self.opcode,
            SourceContinued
                | Source
                | SourceExtension
                | Name
                | MemberName
                | String
                | Extension
                | ExtInstImport
                | MemoryModel
                | EntryPoint
                | ExecutionMode
                | Capability
                | ModuleProcessed
                | ExecutionModeId
        )
    }
}

/// Whether the bytes start as a module does.
pub fn is_spirv(code: &[u8]) -> bool {
    code.len() >= HEADER_BYTES && code.starts_with(&MAGIC)
}

/// Stops at the first instruction that has no length or that runs past the end.
#[inline]
pub fn all(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    let words = if is_spirv(code) {
        code.as_chunks().0
    } else {
        &[]
    };
    let mut next = HEADER_BYTES / 4;
    std::iter::from_fn(move || {
        let first = u32::from_le_bytes(*words.get(next)?);
        let end = next + (first >> 16) as usize;
        let instruction = Instruction {
            opcode: Op::from_u32(first & 0xffff).unwrap_or(Op::Nop),
            start: 4 * next,
            operands: words.get(next + 1..end)?,
        };
        next = end;
        Some(instruction)
    })
}

#[inline]
pub fn before_functions(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    all(code).take_while(|instruction| instruction.opcode != Op::Function)
}

/// Returns the module's version of SPIR-V, as its header has it.
pub fn version(code: &[u8]) -> u32 {
    code.get(4..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |&word| u32::from_le_bytes(word))
}

/// Returns the number above all of the module's ids.
pub fn id_bound(code: &[u8]) -> u32 {
    code.get(12..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |&word| u32::from_le_bytes(word))
}

/// Returns the `OpEntryPoint` with that stage and name.
pub fn entry_point<'a>(
    code: &'a [u8],
    model: ExecutionModel,
    name: &[u8],
) -> Option<Instruction<'a>> {
    before_functions(code).find(|it| {
        it.opcode == Op::EntryPoint
            && it.word(0).and_then(ExecutionModel::from_u32).map(in_vulkan) == Some(model)
            && it.text(2) == name
    })
}

/// NVIDIA's mesh shaders have the same stages in Vulkan, and models of their own in SPIR-V.
pub fn in_vulkan(model: ExecutionModel) -> ExecutionModel {
    match model {
        ExecutionModel::TaskNV => ExecutionModel::TaskEXT,
        ExecutionModel::MeshNV => ExecutionModel::MeshEXT,
        other => other,
    }
}

/// Appends an instruction. It must have fewer than 65,535 operands.
pub fn write(out: &mut Vec<u8>, opcode: Op, operands: &[u32]) {
    let first = (operands.len() as u32 + 1) << 16 | opcode as u32;
    out.extend(
        [first]
            .iter()
            .chain(operands)
            .flat_map(|word| word.to_le_bytes()),
    );
}

/// Returns the operands that spell a string.
pub fn spelled(text: &[u8]) -> Vec<u32> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() / 4 + 1) * 4, 0);
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect()
}
