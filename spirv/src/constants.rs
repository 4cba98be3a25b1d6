//! The specialization constants of a module: their values as people type them, and a copy without them.

use crate::instructions::{self, Instruction};
use crate::outline::Declarations;
use crate::rewrite::rewritten;
use crate::types::Types;
use spirv::{Decoration, Op};
use std::collections::{HashMap, HashSet};

/// Returns the `SpecId` of each, by its result id.
fn spec_ids(code: &[u8]) -> HashMap<u32, u32> {
    let decorations = instructions::before_functions(code)
        .filter(|it| it.opcode == Op::Decorate)
        .filter_map(Instruction::words);
    decorations
        .filter(|&[_, decoration, _]| decoration == Decoration::SpecId as u32)
        .map(|[id, _, spec_id]| (id, spec_id))
        .collect()
}

/// Returns the bytes that give that constant that value, or `None` if the module lacks it. An error completes "It is…".
pub fn constant_bytes(code: &[u8], spec_id: u32, typed: &str) -> Option<Result<Vec<u8>, String>> {
    let types = Types::of(code);
    let (id, _) = spec_ids(code).into_iter().find(|it| it.1 == spec_id)?;
    let declaration = types.of_value(id)?;
    let bits = declaration.word(1).unwrap_or(32).min(64);
    let typed = typed.trim().to_lowercase();
    let (value, kind) = match (declaration.opcode, bits) {
        (Op::TypeBool, _) => {
            let value = match &typed[..] {
                "1" | "true" => Some(1),
                "0" | "false" => Some(0),
                _ => None,
            };
            (value, "true or false".into())
        }
        (Op::TypeFloat, 32) => (
            typed.parse().ok().map(|it: f32| it.to_bits().into()),
            "a float".into(),
        ),
        (Op::TypeFloat, 64) => (typed.parse().ok().map(f64::to_bits), "a float".into()),
        (Op::TypeInt, 8..) => {
            let lowest = if declaration.word(2) == Some(0) {
                0
            } else {
                -(1i128 << (bits - 1))
            };
            let range = lowest..=lowest + (1 << bits) - 1;
            let value = typed.parse().ok().filter(|it| range.contains(it));
            (
                value.map(|it| it as u64),
                format!("a whole number from {lowest} to {}", range.end()),
            )
        }
        _ => (None, "of a type that Tickline cannot set".into()),
    };
    Some(
        value
            .map(|it: u64| it.to_le_bytes()[..bits as usize / 8].to_vec())
            .ok_or(kind),
    )
}

/// Whether the module makes other constants out of them, which GLSL often cannot say.
pub fn computes_constants(code: &[u8]) -> bool {
    instructions::before_functions(code).any(|it| it.opcode == Op::SpecConstantOp)
}

/// Turns those of 32 bits into plain constants, with all that can be computed from them. `value_of` gives the bits of each
/// that the pipeline sets. No driver is ever given the copy.
pub fn with_fixed_constants(code: &[u8], value_of: &dyn Fn(u32) -> Option<u32>) -> Vec<u8> {
    let types = Types::of(code);
    let declarations = Declarations::with_all_constants(instructions::before_functions(code));
    let mut fixed = HashMap::new();
    let mut variable = HashSet::new();
    for instruction in instructions::before_functions(code) {
        let Some([type_id, id]) = instruction.words() else {
            continue;
        };
        let scalar = || {
            let value = declarations.expression(id)?.evaluate(value_of)?;
            let declaration = types.declaration(type_id)?;
            match (declaration.opcode, value) {
                (Op::TypeBool, 0) => Some((Op::ConstantFalse, vec![type_id, id])),
                (Op::TypeBool, _) => Some((Op::ConstantTrue, vec![type_id, id])),
                (Op::TypeInt | Op::TypeFloat, _) if declaration.word(1) == Some(32) => {
                    Some((Op::Constant, vec![type_id, id, value]))
                }
                _ => None,
            }
        };
        let plain = match instruction.opcode {
            Op::SpecConstant
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse
            | Op::SpecConstantOp => scalar(),
            Op::SpecConstantComposite => {
                let is_fixed = instruction.words_from(2).all(|it| !variable.contains(&it));
                is_fixed.then(|| (Op::ConstantComposite, instruction.words_from(0).collect()))
            }
            _ => continue,
        };
        match plain {
            Some(plain) => _ = fixed.insert(id, plain),
            None => _ = variable.insert(id),
        }
    }
    rewritten(code, |instruction| {
        match (instruction.opcode, instruction.words()?) {
            (Op::Decorate, [id, decoration])
                if decoration == Decoration::SpecId as u32 && fixed.contains_key(&id) =>
            {
                Some((Op::Nop, Vec::new()))
            }
            (opcode, [_, id]) if opcode.is_constant() => fixed.get(&id).cloned(),
            _ => None,
        }
    })
}
