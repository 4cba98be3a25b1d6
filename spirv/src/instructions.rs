//! Splits a module into its instructions. The bytes need not be aligned, since an array of `char`
//! in a binary is not.

const MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
const HEADER_BYTES: usize = 20;

/// The opcodes that this crate knows, by their names in the specification.
pub mod op {
    pub const SOURCE_CONTINUED: u16 = 2;
    pub const SOURCE: u16 = 3;
    pub const SOURCE_EXTENSION: u16 = 4;
    pub const NAME: u16 = 5;
    pub const MEMBER_NAME: u16 = 6;
    pub const STRING: u16 = 7;
    pub const LINE: u16 = 8;
    pub const EXTENSION: u16 = 10;
    pub const EXT_INST_IMPORT: u16 = 11;
    pub const EXT_INST: u16 = 12;
    pub const MEMORY_MODEL: u16 = 14;
    pub const ENTRY_POINT: u16 = 15;
    pub const EXECUTION_MODE: u16 = 16;
    pub const CAPABILITY: u16 = 17;
    pub const TYPE_BOOL: u16 = 20;
    pub const TYPE_INT: u16 = 21;
    pub const TYPE_FLOAT: u16 = 22;
    pub const TYPE_VECTOR: u16 = 23;
    pub const TYPE_MATRIX: u16 = 24;
    pub const TYPE_IMAGE: u16 = 25;
    pub const TYPE_SAMPLER: u16 = 26;
    pub const TYPE_SAMPLED_IMAGE: u16 = 27;
    pub const TYPE_ARRAY: u16 = 28;
    pub const TYPE_RUNTIME_ARRAY: u16 = 29;
    pub const TYPE_STRUCT: u16 = 30;
    pub const TYPE_POINTER: u16 = 32;
    pub const CONSTANT: u16 = 43;
    pub const CONSTANT_COMPOSITE: u16 = 44;
    pub const SPEC_CONSTANT_TRUE: u16 = 48;
    pub const SPEC_CONSTANT_FALSE: u16 = 49;
    pub const SPEC_CONSTANT: u16 = 50;
    pub const SPEC_CONSTANT_COMPOSITE: u16 = 51;
    pub const FUNCTION: u16 = 54;
    pub const FUNCTION_END: u16 = 56;
    pub const FUNCTION_CALL: u16 = 57;
    pub const VARIABLE: u16 = 59;
    pub const IMAGE_TEXEL_POINTER: u16 = 60;
    pub const LOAD: u16 = 61;
    pub const STORE: u16 = 62;
    pub const COPY_MEMORY: u16 = 63;
    pub const ACCESS_CHAIN: u16 = 65;
    pub const ARRAY_LENGTH: u16 = 68;
    pub const DECORATE: u16 = 71;
    pub const MEMBER_DECORATE: u16 = 72;
    pub const COPY_OBJECT: u16 = 83;
    pub const NO_LINE: u16 = 317;
    pub const MODULE_PROCESSED: u16 = 330;
    pub const EXECUTION_MODE_ID: u16 = 331;
    pub const TYPE_ACCELERATION_STRUCTURE: u16 = 5341;
}

pub const DECORATION_SPEC_ID: u32 = 1;

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub opcode: u16,
    /// This is the offset of its first byte in the module.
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
        use op::*;
        matches!(
            self.opcode,
            SOURCE_CONTINUED
                | SOURCE
                | SOURCE_EXTENSION
                | NAME
                | MEMBER_NAME
                | STRING
                | EXTENSION
                | EXT_INST_IMPORT
                | MEMORY_MODEL
                | ENTRY_POINT
                | EXECUTION_MODE
                | CAPABILITY
                | MODULE_PROCESSED
                | EXECUTION_MODE_ID
        )
    }
}

/// Whether the bytes start as a module does.
pub fn is_spirv(code: &[u8]) -> bool {
    code.len() >= HEADER_BYTES && code.starts_with(&MAGIC)
}

/// It ends at the first instruction that has no length or that runs past the end.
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
            opcode: first as u16,
            start: 4 * next,
            operands: words.get(next + 1..end)?,
        };
        next = end;
        Some(instruction)
    })
}

#[inline]
pub fn before_functions(code: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    all(code).take_while(|instruction| instruction.opcode != op::FUNCTION)
}
