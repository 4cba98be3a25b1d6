//! Makes a copy of a fragment shader that does next to nothing but write a constant to each of its outputs.

use crate::additions::{Additions, Body};
use crate::instructions::{self, HEADER_BYTES, write};
use crate::types::Types;
use spirv::{Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

/// These promise an output that the copy does not write.
const MODES_OF_BUILT_IN_OUTPUTS: [ExecutionMode; 5] = [
    ExecutionMode::DepthReplacing,
    ExecutionMode::DepthGreater,
    ExecutionMode::DepthLess,
    ExecutionMode::DepthUnchanged,
    ExecutionMode::StencilRefReplacingEXT,
];

/// The old functions stay in the module, and nothing calls them.
pub fn with_constant_colour(code: &[u8], entry_point: &[u8]) -> Option<Vec<u8>> {
    let types = Types::of(code);
    let entry = instructions::entry_point(code, ExecutionModel::Fragment, entry_point)?;
    let declarations = Vec::from_iter(instructions::before_functions(code));
    let is_output = |&id: &u32| types.storage_class(id) == Some(StorageClass::Output);
    let has_location = |&id: &u32| {
        declarations.iter().any(|it| {
            it.opcode == Op::Decorate && it.words() == Some([id, Decoration::Location as u32])
        })
    };
    let first_listed = 3 + entry.text(2).len() / 4;
    let listed = Vec::from_iter(
        entry
            .words_from(first_listed)
            .filter(|it| !is_output(it) || has_location(it)),
    );

    let is_input =
        |id: &u32| types.storage_class(*id) == Some(StorageClass::Input) && has_location(id);
    let with_type = |&id: &u32| Some((id, types.pointee(id)?));
    let inputs = Vec::from_iter(
        listed
            .iter()
            .filter(|it| is_input(it))
            .filter_map(with_type),
    );
    let outputs = Vec::from_iter(
        listed
            .iter()
            .filter(|it| is_output(it))
            .filter_map(with_type),
    );
    let mut additions = Additions::to(code);
    let main = additions.function(|body, []| {
        let grey = grey(body, &types, &inputs);
        for &(output, type_id) in &outputs {
            let value = match floats_in(&types, type_id) {
                Some(1) => grey,
                Some(count) => {
                    body.value(Op::CompositeConstruct, type_id, &vec![grey; count as usize])
                }
                None => declare(body.module, Op::ConstantNull, type_id, &[]),
            };
            body.statement(Op::Store, &[output, value]);
        }
    });

    let mut out = code[..HEADER_BYTES].to_vec();
    out[12..16].copy_from_slice(&additions.next_id.to_le_bytes());
    for instruction in &declarations {
        let mut operands = Vec::from_iter(instruction.words_from(0));
        match instruction.opcode {
            Op::EntryPoint if instruction.start == entry.start => {
                operands.truncate(first_listed);
                operands[1] = main;
                write(
                    &mut out,
                    Op::EntryPoint,
                    &[operands, listed.clone()].concat(),
                );
            }
            Op::EntryPoint => {}
            Op::ExecutionMode | Op::ExecutionModeId => {
                let is_dropped = MODES_OF_BUILT_IN_OUTPUTS
                    .iter()
                    .any(|&it| instruction.word(1) == Some(it as u32));
                if instruction.word(0) == entry.word(1) && !is_dropped {
                    operands[0] = main;
                    write(&mut out, instruction.opcode, &operands);
                }
            }
            _ => out.extend(&code[instruction.start..instruction.end()]),
        }
    }
    let own_functions = &code[declarations.last()?.end()..];
    Some(
        [
            &out[..],
            &additions.declarations,
            own_functions,
            &additions.functions,
        ]
        .concat(),
    )
}

/// Returns how many there are, if the type is a float of 32 bits or a vector of those.
fn floats_in(types: &Types<'_>, type_id: u32) -> Option<u32> {
    let is_float = |id: u32| {
        types
            .declaration(id)
            .is_some_and(|it| it.opcode == Op::TypeFloat && it.word(1) == Some(32))
    };
    match types.declaration(type_id)?.words() {
        _ if is_float(type_id) => Some(1),
        Some([_, component, count @ 2..=4])
            if types.declaration(type_id)?.opcode == Op::TypeVector && is_float(component) =>
        {
            Some(count)
        }
        _ => None,
    }
}

fn declare(module: &mut Additions<'_>, opcode: Op, type_id: u32, operands: &[u32]) -> u32 {
    let id = module.new_id();
    write(
        &mut module.declarations,
        opcode,
        &[&[type_id, id], operands].concat(),
    );
    id
}

/// Returns a half, since a GPU may skip the blending of zeros. A trace of each input goes into it, or a driver would
/// drop the vertex shader's work for them too.
fn grey(body: &mut Body<'_, '_>, types: &Types<'_>, inputs: &[(u32, u32)]) -> u32 {
    let float = body.module.type_id(Op::TypeFloat, &[32]);
    let [mut sum, half, trace] =
        [0.0, 0.5, 1e-30].map(|it: f32| declare(body.module, Op::Constant, float, &[it.to_bits()]));
    for &(input, type_id) in inputs {
        let Some(count) = floats_in(types, type_id) else {
            continue;
        };
        let value = body.value(Op::Load, type_id, &[input]);
        for index in 0..count {
            let component = if count == 1 {
                value
            } else {
                body.value(Op::CompositeExtract, float, &[value, index])
            };
            sum = body.value(Op::FAdd, float, &[sum, component]);
        }
    }
    let scaled = body.value(Op::FMul, float, &[sum, trace]);
    body.value(Op::FAdd, float, &[half, scaled])
}
