//! Copies a module, with the additions for counting in their places.

use super::groups::ends_counting;
use super::tally::Tally;
use super::{CountingPlan, has_capability};
use crate::additions::{Additions, Body};
use crate::instructions::{self, HEADER_BYTES, Instruction, spelled, write};
use spirv::{AddressingModel, Capability, ExecutionMode, Op, StorageClass};
use std::collections::HashSet;

/// These are the versions of SPIR-V that first have subgroups, that first list all of an entry
/// point's variables, and that first have device addresses.
const WITH_SUBGROUPS: u32 = 0x1_03_00;
const WITH_WHOLE_INTERFACES: u32 = 0x1_04_00;
const WITH_ADDRESSES: u32 = 0x1_05_00;
const ADDRESS_EXTENSION: &[u8] = b"SPV_KHR_physical_storage_buffer";

pub fn counting_module(
    plan: &CountingPlan<'_>,
    mut additions: Additions<'_>,
    tally: &Tally,
) -> Vec<u8> {
    let code = plan.code;
    let functions = counting_functions(plan, &mut additions, tally);
    let least_version = if plan.layout.has_subgroups {
        WITH_SUBGROUPS
    } else {
        0
    };
    let version = instructions::version(code).max(least_version);
    let mut out = code[..HEADER_BYTES].to_vec();
    out[4..8].copy_from_slice(&version.to_le_bytes());
    out[12..16].copy_from_slice(&additions.next_id.to_le_bytes());
    write_capabilities(&mut out, plan);

    let declarations = Vec::from_iter(instructions::before_functions(code));
    let after_capabilities = declarations
        .iter()
        .position(|it| it.opcode != Op::Capability);
    let after_decorations = declarations
        .iter()
        .rposition(|it| it.is_in_preamble() || it.opcode.is_annotation());
    let last_entry_point = declarations
        .iter()
        .rposition(|it| it.opcode == Op::EntryPoint);
    let has_extension = declarations
        .iter()
        .any(|it| it.opcode == Op::Extension && it.text(0) == ADDRESS_EXTENSION);
    for (at, &instruction) in declarations.iter().enumerate() {
        if Some(at) == after_capabilities && version < WITH_ADDRESSES && !has_extension {
            write(&mut out, Op::Extension, &spelled(ADDRESS_EXTENSION));
        }
        write_declaration(&mut out, instruction, plan, tally.main);
        if Some(at) == last_entry_point {
            write_entry_point(&mut out, plan, &additions, tally.main, version);
        }
        if Some(at) == after_decorations {
            out.extend(&additions.decorations);
        }
    }
    [out, additions.declarations, functions, additions.functions].concat()
}

fn write_capabilities(out: &mut Vec<u8>, plan: &CountingPlan<'_>) {
    let of_subgroups = [
        Capability::GroupNonUniform,
        Capability::GroupNonUniformArithmetic,
    ];
    let needed = of_subgroups
        .into_iter()
        .filter(|_| plan.layout.has_subgroups)
        .chain([Capability::PhysicalStorageBufferAddresses]);
    for capability in needed.filter(|&it| !has_capability(plan.code, it)) {
        write(out, Op::Capability, &[capability as u32]);
    }
}

/// Other entry points are left out. They may call the same functions, which now use what their
/// stages may lack.
fn write_declaration(
    out: &mut Vec<u8>,
    instruction: Instruction<'_>,
    plan: &CountingPlan<'_>,
    main: u32,
) {
    let with_first =
        |first: u32| Vec::from_iter([first].into_iter().chain(instruction.words_from(1)));
    match instruction.opcode {
        Op::EntryPoint => {}
        Op::ExecutionMode | Op::ExecutionModeId => {
            if instruction.word(0) == plan.entry_point.word(1) {
                write(out, instruction.opcode, &with_first(main));
            }
        }
        Op::MemoryModel => write(
            out,
            Op::MemoryModel,
            &with_first(AddressingModel::PhysicalStorageBuffer64 as u32),
        ),
        _ => out.extend(&plan.code[instruction.start..instruction.end()]),
    }
}

fn write_entry_point(
    out: &mut Vec<u8>,
    plan: &CountingPlan<'_>,
    additions: &Additions<'_>,
    main: u32,
    version: u32,
) {
    let mut operands = Vec::from_iter(plan.entry_point.words_from(0));
    operands[1] = main;
    let listed = additions
        .variables
        .iter()
        .filter(|(_, class)| version >= WITH_WHOLE_INTERFACES || *class == StorageClass::Input);
    operands.extend(listed.map(|(id, _)| id));
    write(out, Op::EntryPoint, &operands);
    if plan.forces_early_tests {
        write(
            out,
            Op::ExecutionMode,
            &[main, ExecutionMode::EarlyFragmentTests as u32],
        );
    }
}

/// Returns the module's own functions, with the counting in them.
fn counting_functions(
    plan: &CountingPlan<'_>,
    additions: &mut Additions<'_>,
    tally: &Tally,
) -> Vec<u8> {
    let mut out = Body {
        module: additions,
        code: Vec::new(),
    };
    let mut copied_up_to = instructions::before_functions(plan.code)
        .last()
        .map_or(HEADER_BYTES, Instruction::end);
    let mut copy_up_to = |out: &mut Body<'_, '_>, end: usize| {
        out.code
            .extend(&plan.code[std::mem::replace(&mut copied_up_to, end)..end]);
    };
    let mut counted = HashSet::new();
    for (block, group) in plan.flow.blocks.iter().zip(&plan.layout.groups) {
        let Some(group) = *group else { continue };
        // Nothing may come before a block's phis and variables.
        let leading = block
            .body
            .iter()
            .rposition(|it| matches!(it.opcode, Op::Phi | Op::Variable | Op::UntypedVariableKHR));
        if counted.insert(group) {
            copy_up_to(
                &mut out,
                leading.map_or(block.label, |at| block.body[at]).end(),
            );
            tally.count(&mut out, group);
        }
        for last in block.body[leading.unwrap_or(0)..]
            .iter()
            .filter(|it| ends_counting(it.opcode))
        {
            copy_up_to(&mut out, last.start);
            tally.leave(&mut out);
        }
    }
    copy_up_to(&mut out, plan.code.len());
    out.code
}
