//! Gathers the instructions that are to be added to a module, section by section.

use crate::instructions::{self, write};
use spirv::{BuiltIn, Decoration, LoopControl, Op, StorageClass};
use std::collections::HashMap;

pub struct Additions<'a> {
    original: &'a [u8],
    pub next_id: u32,
    pub decorations: Vec<u8>,
    /// These are the types, constants and variables.
    pub declarations: Vec<u8>,
    pub functions: Vec<u8>,
    /// The variables that the entry point has to list, each with its storage class.
    pub variables: Vec<(u32, StorageClass)>,
    /// A module may declare most types only once, so these include its own.
    types: HashMap<(Op, Vec<u32>), u32>,
    constants: HashMap<u32, u32>,
}

/// The instructions of one function, or of a part of one.
pub struct Body<'b, 'a> {
    pub module: &'b mut Additions<'a>,
    pub code: Vec<u8>,
}

impl<'a> Additions<'a> {
    pub fn to(original: &'a [u8]) -> Self {
        let declared = instructions::before_functions(original)
            .filter(|it| it.opcode.is_type() && it.opcode != Op::TypePointer);
        Self {
            original,
            next_id: instructions::id_bound(original),
            decorations: Vec::new(),
            declarations: Vec::new(),
            functions: Vec::new(),
            variables: Vec::new(),
            types: declared
                .filter_map(|it| Some(((it.opcode, it.words_from(1).collect()), it.word(0)?)))
                .collect(),
            constants: HashMap::new(),
        }
    }

    pub fn new_id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn type_id(&mut self, opcode: Op, operands: &[u32]) -> u32 {
        let key = (opcode, operands.to_vec());
        if let Some(&id) = self.types.get(&key) {
            return id;
        }
        let id = self.new_id();
        write(&mut self.declarations, opcode, &[&[id], operands].concat());
        self.types.insert(key, id);
        id
    }

    pub fn uint(&mut self) -> u32 {
        self.type_id(Op::TypeInt, &[32, 0])
    }

    pub fn boolean(&mut self) -> u32 {
        self.type_id(Op::TypeBool, &[])
    }

    pub fn constant(&mut self, value: u32) -> u32 {
        if let Some(&id) = self.constants.get(&value) {
            return id;
        }
        let [uint, id] = [self.uint(), self.new_id()];
        write(&mut self.declarations, Op::Constant, &[uint, id, value]);
        self.constants.insert(value, id);
        id
    }

    fn variable(&mut self, class: StorageClass, type_id: u32, initial: Option<u32>) -> u32 {
        let [pointer, id] = [
            self.type_id(Op::TypePointer, &[class as u32, type_id]),
            self.new_id(),
        ];
        let operands = Vec::from_iter([pointer, id, class as u32].into_iter().chain(initial));
        write(&mut self.declarations, Op::Variable, &operands);
        self.variables.push((id, class));
        id
    }

    /// Declares an unsigned variable that each invocation has for itself, and that starts at 0.
    pub fn private_number(&mut self) -> u32 {
        let [uint, zero] = [self.uint(), self.constant(0)];
        self.variable(StorageClass::Private, uint, Some(zero))
    }

    /// This is the same for an array of them, which starts with garbage.
    pub fn private_array(&mut self, length: u32) -> u32 {
        let operands = [self.uint(), self.constant(length)];
        let array = self.type_id(Op::TypeArray, &operands);
        self.variable(StorageClass::Private, array, None)
    }

    /// Returns an input and the type of its value. An entry point may have each built-in only once, so
    /// one among those that it lists is used again.
    pub fn built_in(
        &mut self,
        built_in: BuiltIn,
        type_id: u32,
        listed: &[u32],
        is_flat: bool,
    ) -> (u32, u32) {
        let declarations = || instructions::before_functions(self.original);
        let decoration = [Decoration::BuiltIn as u32, built_in as u32];
        let own = declarations()
            .filter(|it| it.opcode == Op::Decorate && it.words_from(1).eq(decoration))
            .filter_map(|it| it.word(0).filter(|id| listed.contains(id)))
            .find_map(|id| {
                let pointer = declarations()
                    .find(|it| it.opcode == Op::Variable && it.word(1) == Some(id))?
                    .word(0)?;
                Some((
                    id,
                    declarations()
                        .find(|it| it.opcode == Op::TypePointer && it.word(0) == Some(pointer))?
                        .word(2)?,
                ))
            });
        own.unwrap_or_else(|| {
            let id = self.variable(StorageClass::Input, type_id, None);
            write(
                &mut self.decorations,
                Op::Decorate,
                &[id, decoration[0], decoration[1]],
            );
            if is_flat {
                write(
                    &mut self.decorations,
                    Op::Decorate,
                    &[id, Decoration::Flat as u32],
                );
            }
            (id, type_id)
        })
    }

    /// Adds a function that returns nothing and has that many unsigned parameters, and returns its id.
    pub fn function<const PARAMETERS: usize>(
        &mut self,
        define: impl FnOnce(&mut Body<'_, 'a>, [u32; PARAMETERS]),
    ) -> u32 {
        let [void, uint] = [self.type_id(Op::TypeVoid, &[]), self.uint()];
        let signature = self.type_id(
            Op::TypeFunction,
            &[&[void][..], &[uint; PARAMETERS]].concat(),
        );
        let mut body = Body {
            module: self,
            code: Vec::new(),
        };
        let id = body.value(Op::Function, void, &[0, signature]);
        let parameters = [(); PARAMETERS].map(|()| body.value(Op::FunctionParameter, uint, &[]));
        let label = body.module.new_id();
        body.statement(Op::Label, &[label]);
        define(&mut body, parameters);
        body.statement(Op::Return, &[]);
        body.statement(Op::FunctionEnd, &[]);
        let code = body.code;
        self.functions.extend(code);
        id
    }
}

impl Body<'_, '_> {
    pub fn statement(&mut self, opcode: Op, operands: &[u32]) {
        write(&mut self.code, opcode, operands);
    }

    pub fn value(&mut self, opcode: Op, type_id: u32, operands: &[u32]) -> u32 {
        let id = self.module.new_id();
        self.statement(opcode, &[&[type_id, id], operands].concat());
        id
    }

    pub fn number(&mut self, opcode: Op, operands: &[u32]) -> u32 {
        let uint = self.module.uint();
        self.value(opcode, uint, operands)
    }

    pub fn condition(&mut self, opcode: Op, operands: &[u32]) -> u32 {
        let boolean = self.module.boolean();
        self.value(opcode, boolean, operands)
    }

    pub fn call(&mut self, function: u32, arguments: &[u32]) {
        let void = self.module.type_id(Op::TypeVoid, &[]);
        self.value(Op::FunctionCall, void, &[&[function], arguments].concat());
    }

    /// Returns a pointer into a private array.
    pub fn element(&mut self, array: u32, index: u32) -> u32 {
        let operands = [StorageClass::Private as u32, self.module.uint()];
        let pointer = self.module.type_id(Op::TypePointer, &operands);
        self.value(Op::AccessChain, pointer, &[array, index])
    }

    /// Has `each` run with each index below `end`, in a loop that is not to be unrolled. Like
    /// [`when`](Self::when), it begins new blocks.
    pub fn for_each_below(&mut self, end: u32, each: impl FnOnce(&mut Self, u32)) {
        let counter = self.module.private_number();
        let [zero, one] = [0, 1].map(|it| self.module.constant(it));
        let [header, inside, next, after] = [(); 4].map(|()| self.module.new_id());
        self.statement(Op::Store, &[counter, zero]);
        self.statement(Op::Branch, &[header]);
        self.statement(Op::Label, &[header]);
        let index = self.number(Op::Load, &[counter]);
        let goes_on = self.condition(Op::ULessThan, &[index, end]);
        self.statement(
            Op::LoopMerge,
            &[after, next, LoopControl::DONT_UNROLL.bits()],
        );
        self.statement(Op::BranchConditional, &[goes_on, inside, after]);
        self.statement(Op::Label, &[inside]);
        each(self, index);
        self.statement(Op::Branch, &[next]);
        self.statement(Op::Label, &[next]);
        let following = self.number(Op::IAdd, &[index, one]);
        self.statement(Op::Store, &[counter, following]);
        self.statement(Op::Branch, &[header]);
        self.statement(Op::Label, &[after]);
    }

    /// This begins new blocks, so it is only for the new functions.
    pub fn when(&mut self, condition: u32, then: impl FnOnce(&mut Self)) {
        let [inside, after] = [self.module.new_id(), self.module.new_id()];
        self.statement(Op::SelectionMerge, &[after, 0]);
        self.statement(Op::BranchConditional, &[condition, inside, after]);
        self.statement(Op::Label, &[inside]);
        then(self);
        self.statement(Op::Branch, &[after]);
        self.statement(Op::Label, &[after]);
    }
}
