use super::*;
use crate::{Contents, Resources, WorkKind};
use proptest::prelude::*;

const KERNEL: &[u8] = include_bytes!("../../../shaders/spirv/peak_arithmetic.comp.spv");
const REQUEST: CountingRequest<'_> = CountingRequest {
    model: ExecutionModel::GLCompute,
    entry_point: b"main",
    has_subgroups: true,
    allows_early_tests: true,
};

fn contents_of(code: &[u8]) -> Option<Contents> {
    Contents::of(code, REQUEST.model, REQUEST.entry_point, &|_| None)
}

fn with_first_changed(opcode: Op, new_opcode: u16) -> Vec<u8> {
    let at = instructions::all(KERNEL)
        .find(|it| it.opcode == opcode)
        .unwrap()
        .start;
    let mut code = KERNEL.to_vec();
    code[at..at + 2].copy_from_slice(&new_opcode.to_le_bytes());
    code
}

#[test]
fn an_unknown_instruction_is_copied_unless_it_ends_a_block() {
    const UNKNOWN: u16 = 0xfff0;
    let code = with_first_changed(Op::IAdd, UNKNOWN);
    let unknown = instructions::all(&code)
        .find(|it| it.opcode == Op::Nop)
        .unwrap();
    let bytes = &code[unknown.start..unknown.end()];
    let counting = CountingPlan::new(&code, REQUEST).unwrap().module(4096);
    assert!(counting.windows(bytes.len()).any(|it| it == bytes));
    let code = with_first_changed(Op::Branch, UNKNOWN);
    assert_eq!(
        CountingPlan::new(&code, REQUEST).err(),
        Some(Refusal::NotUnderstood)
    );
}

#[test]
fn the_copy_keeps_all_the_floating_point_work_and_shares_counters() {
    let flops = |code: &[u8]| {
        let blocks = contents_of(code).unwrap().blocks.into_iter();
        let work = blocks.flat_map(|it| it.operations).flat_map(|it| it.work);
        work.filter(|it| it.kind == WorkKind::Flops)
            .map(|it| it.amount)
            .sum::<u64>()
    };
    let plan = CountingPlan::new(KERNEL, REQUEST).unwrap();
    assert!(flops(KERNEL) >= 64);
    assert_eq!(flops(&plan.module(4096)), flops(KERNEL));
    assert!((plan.layout.group_count as usize) < plan.flow.blocks.len());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: proptest::test_runner::RngSeed::Fixed(27),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_module_is_refused_or_gives_a_whole_copy(
        edits in prop::collection::vec((0..KERNEL.len(), prop_oneof![any::<u8>(), Just(0), Just(255)]), 1..5),
    ) {
        let mut code = KERNEL.to_vec();
        for (at, byte) in edits {
            code[at] = byte;
        }
        Resources::of(&code, REQUEST.model, REQUEST.entry_point);
        crate::with_numbered_operations(&code);
        let contents = contents_of(&code);
        if let Ok(plan) = CountingPlan::new(&code, REQUEST) {
            prop_assert_eq!(crate::check(&plan.module(4096)), Ok(()));
            prop_assert_eq!(Some(plan.layout.by_block(&[]).count()), contents.map(|it| it.blocks.len()));
        }
    }
}

#[test]
fn a_loop_that_begins_at_a_merge_has_its_own_counter() {
    let mut code = KERNEL[..instructions::HEADER_BYTES].to_vec();
    let entry_point = [
        vec![REQUEST.model as u32, 1],
        instructions::spelled(b"main"),
    ]
    .concat();
    let all: [(Op, &[u32]); 14] = [
        (Op::MemoryModel, &[0, 1]),
        (Op::EntryPoint, &entry_point),
        (Op::Function, &[2, 1, 0, 3]),
        (Op::Label, &[10]),
        (Op::SelectionMerge, &[12, 0]),
        (Op::BranchConditional, &[4, 11, 12]),
        (Op::Label, &[11]),
        (Op::Branch, &[12]),
        (Op::Label, &[12]),
        (Op::LoopMerge, &[13, 12, 0]),
        (Op::BranchConditional, &[4, 12, 13]),
        (Op::Label, &[13]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    for (opcode, operands) in all {
        instructions::write(&mut code, opcode, operands);
    }
    let plan = CountingPlan::new(&code, REQUEST).unwrap();
    assert_eq!(plan.layout.groups, [0, 1, 2, 3].map(Some));
}
