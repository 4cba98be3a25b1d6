//! The types of a module, and the type of each of its values.

use crate::instructions::{self, Instruction};
use spirv::{Op, StorageClass};
use std::collections::HashMap;

/// Types may nest without end in a malformed module.
pub const DEEPEST_TYPE: u32 = 16;

pub struct Types<'a> {
    declarations: HashMap<u32, Instruction<'a>>,
    /// This is keyed by the id of a value.
    of_values: HashMap<u32, u32>,
}

impl<'a> Types<'a> {
    pub fn of(code: &'a [u8]) -> Self {
        let mut types = Self {
            declarations: HashMap::new(),
            of_values: HashMap::new(),
        };
        for instruction in instructions::all(code) {
            let opcode = instruction.opcode;
            if opcode.is_type() {
                types
                    .declarations
                    .extend(instruction.word(0).map(|id| (id, instruction)));
            } else if let Some([type_id, id]) = instruction.words()
                && !(opcode.is_annotation() || instruction.is_in_preamble())
                && types.declarations.contains_key(&type_id)
            {
                // Any other instruction that starts with a type has a result, even an unknown one.
                types.of_values.insert(id, type_id);
            }
        }
        types
    }

    pub fn declaration(&self, type_id: u32) -> Option<Instruction<'a>> {
        self.declarations.get(&type_id).copied()
    }

    pub fn id_of_value(&self, value: u32) -> Option<u32> {
        self.of_values.get(&value).copied()
    }

    pub fn of_value(&self, value: u32) -> Option<Instruction<'a>> {
        self.declaration(self.id_of_value(value)?)
    }

    /// Returns the memory that a pointer leads to.
    pub fn storage_class(&self, pointer: u32) -> Option<StorageClass> {
        let declaration = self
            .of_value(pointer)
            .filter(|it| matches!(it.opcode, Op::TypePointer | Op::TypeUntypedPointerKHR))?;
        StorageClass::from_u32(declaration.word(1)?)
    }

    /// Returns the type that a typed pointer leads to.
    pub fn pointee(&self, pointer: u32) -> Option<u32> {
        self.of_value(pointer)
            .filter(|it| it.opcode == Op::TypePointer)?
            .word(2)
    }
}
