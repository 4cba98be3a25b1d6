//! Copies of a module that other tools can take. No driver is ever given one.

use crate::expression::Specialization;
use crate::instructions::{self, Instruction};
use crate::outline::Declarations;
use spirv::{Op, SourceLanguage};

/// Turns each computed dimension of a workgroup size into a plain constant, since SPIRV-Cross
/// cannot take an `OpSpecConstantOp` there.
pub fn with_folded_workgroup_sizes(code: &[u8], specialization: Specialization<'_>) -> Vec<u8> {
    let declarations = Declarations::of(instructions::before_functions(code));
    rewritten(code, |instruction| {
        let [type_id, id] = instruction.words()?;
        if instruction.opcode != Op::SpecConstantOp || !declarations.is_workgroup_dimension(id) {
            return None;
        }
        let value = declarations.expression(id)?.evaluate(specialization)?;
        Some((Op::Constant, vec![type_id, id, value]))
    })
}

/// Leaves out the names that are keywords of Vulkan's GLSL, and that SPIRV-Cross would print as they are.
pub fn without_keywords_as_names(code: &[u8]) -> Vec<u8> {
    const KEYWORDS: [&[u8]; 5] = [
        b"sampler",
        b"samplerShadow",
        b"subpassInput",
        b"texture2D",
        b"textureCube",
    ];
    rewritten(code, |it| {
        (it.opcode == Op::Name && KEYWORDS.contains(&it.text(1))).then(|| (Op::Nop, Vec::new()))
    })
}

/// Calls the source language unknown. It means nothing to a driver, but `spirv-val` stops at one
/// that is newer than itself.
pub fn without_source_language(code: &[u8]) -> Vec<u8> {
    rewritten(code, |instruction| {
        (instruction.opcode == Op::Source).then(|| {
            let operands = [SourceLanguage::Unknown as u32].into_iter();
            (
                Op::Source,
                operands.chain(instruction.words_from(1)).collect(),
            )
        })
    })
}

/// `replace` gives the opcode and the operands for each instruction that is to change. `Nop` leaves it out.
pub(crate) fn rewritten(
    code: &[u8],
    replace: impl Fn(Instruction<'_>) -> Option<(Op, Vec<u32>)>,
) -> Vec<u8> {
    let mut result = Vec::with_capacity(code.len());
    let mut copied_up_to = 0;
    for instruction in instructions::before_functions(code) {
        if let Some((opcode, operands)) = replace(instruction) {
            result.extend_from_slice(&code[copied_up_to..instruction.start]);
            if opcode != Op::Nop {
                instructions::write(&mut result, opcode, &operands);
            }
            copied_up_to = instruction.end();
        }
    }
    result.extend_from_slice(&code[copied_up_to..]);
    result
}
