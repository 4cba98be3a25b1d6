use crate::*;
use proptest::prelude::*;
use spirv::ExecutionModel::{GLCompute, MeshEXT};
use spirv::{NonsemanticShaderDebuginfo100Op as DebugOp, Op};

type Encoded = (Op, Vec<u32>);

fn module(instructions: &[Encoded]) -> Vec<u8> {
    let encode = |(opcode, operands): &Encoded| {
        let first = (operands.len() as u32 + 1) << 16 | *opcode as u32;
        [&[first], &operands[..]].concat()
    };
    [0x0723_0203, 0, 0, 0, 0]
        .into_iter()
        .chain(instructions.iter().flat_map(encode))
        .flat_map(u32::to_le_bytes)
        .collect()
}

fn with_text(opcode: Op, operands: &[u32], text: &str) -> Encoded {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    let words = padded.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    (opcode, operands.iter().copied().chain(words).collect())
}

fn function(body: u32) -> [Encoded; 3] {
    [
        (Op::Function, vec![1, 2, 0, 3]),
        (Op::Label, vec![body]),
        (Op::FunctionEnd, vec![]),
    ]
}

fn size_of(code: &[u8], model: ExecutionModel, name: &str, set: &[(u32, u32)]) -> Option<[u32; 3]> {
    let outline = Outline::of(code);
    let entry_point = outline.entry_point(model, name.as_bytes()).unwrap();
    entry_point.workgroup_size(&|id| Some(set.iter().find(|it| it.0 == id)?.1))
}

fn main_of_compute() -> Encoded {
    with_text(Op::EntryPoint, &[GLCompute as u32, 2], "main")
}

fn source_of(instructions: &[Encoded]) -> Option<String> {
    let code = module(&[&[main_of_compute()], instructions].concat());
    Outline::of(&code).entry_points.remove(0).source
}

#[test]
fn each_entry_point_has_its_own_size() {
    let code = module(&[
        with_text(Op::EntryPoint, &[MeshEXT as u32, 1], "main"),
        main_of_compute(),
        with_text(Op::EntryPoint, &[GLCompute as u32, 3], "other"),
        (Op::ExecutionMode, vec![1, 17, 8, 4, 1]),
        (Op::ExecutionModeId, vec![2, 38, 10, 11, 11]),
        (Op::ExecutionMode, vec![3, 17, 2, 2, 2]),
        (Op::Decorate, vec![10, 1, 7]),
        (Op::SpecConstant, vec![9, 10, 32]),
        (Op::Constant, vec![9, 11, 1]),
    ]);
    assert_eq!(size_of(&code, MeshEXT, "main", &[]), Some([8, 4, 1]));
    assert_eq!(size_of(&code, GLCompute, "main", &[]), Some([32, 1, 1]));
    assert_eq!(
        size_of(&code, GLCompute, "main", &[(7, 5)]),
        Some([5, 1, 1])
    );
    assert_eq!(size_of(&code, GLCompute, "other", &[]), Some([2, 2, 2]));
}

#[test]
fn a_computed_size_follows_its_constants() {
    let computed = |id, op: Op, operands: &[u32]| {
        (Op::SpecConstantOp, [&[9, id, op as u32], operands].concat())
    };
    let code = module(&[
        main_of_compute(),
        (Op::ExecutionModeId, vec![2, 38, 20, 21, 23]),
        (Op::Decorate, vec![10, 1, 0]),
        (Op::SpecConstant, vec![9, 10, 4]),
        (Op::Constant, vec![9, 11, 8]),
        computed(20, Op::IMul, &[10, 11]),
        computed(21, Op::UDiv, &[11, 10]),
        computed(22, Op::ULessThan, &[10, 11]),
        computed(23, Op::Select, &[22, 10, 11]),
    ]);
    let size = |code: &[u8], value| size_of(code, GLCompute, "main", &[(0, value)]);
    assert_eq!(size(&code, 2), Some([16, 4, 2]));
    assert_eq!(size(&code, 8), Some([64, 1, 8]));
    assert_eq!(size(&code, 0), None);
    let folded = with_folded_workgroup_sizes(&code, &|_| Some(2));
    assert_eq!(size(&folded, 8), Some([16, 4, 2]));
}

#[test]
fn a_size_that_is_computed_from_itself_is_unknown() {
    let code = module(&[
        main_of_compute(),
        (Op::ExecutionModeId, vec![2, 38, 20, 20, 20]),
        (Op::SpecConstantOp, vec![9, 20, Op::IAdd as u32, 20, 20]),
    ]);
    assert_eq!(size_of(&code, GLCompute, "main", &[]), None);
}

/// Slang lists the files that a module imports before the one that was compiled.
#[test]
fn each_entry_point_has_the_file_that_defines_it() {
    let debug = |id, op: DebugOp, operands: &[u32]| {
        (Op::ExtInst, [&[9, id, 1, op as u32], operands].concat())
    };
    let code = module(&[
        with_text(Op::ExtInstImport, &[1], "NonSemantic.Shader.DebugInfo.100"),
        with_text(Op::EntryPoint, &[GLCompute as u32, 2], "blur"),
        with_text(Op::EntryPoint, &[GLCompute as u32, 3], "sum"),
        with_text(Op::String, &[10], "common.slang"),
        with_text(Op::String, &[11], "blur.slang"),
        with_text(Op::String, &[12], "sum.slang"),
        with_text(Op::String, &[13], "blur"),
        with_text(Op::String, &[14], "sum"),
        with_text(Op::String, &[15], "the text of common"),
        with_text(Op::String, &[16], "the text of blur"),
        debug(20, DebugOp::DebugSource, &[10, 15]),
        debug(21, DebugOp::DebugSource, &[11, 16]),
        debug(22, DebugOp::DebugSource, &[12]),
        debug(30, DebugOp::DebugFunction, &[13, 0, 21]),
        debug(31, DebugOp::DebugFunction, &[14, 0, 22]),
        debug(40, DebugOp::DebugEntryPoint, &[30]),
        debug(41, DebugOp::DebugEntryPoint, &[31]),
    ]);
    let entry_points = Outline::of(&code).entry_points.into_iter();
    let sources = Vec::from_iter(entry_points.map(|it| it.source.unwrap()));
    assert_eq!(sources, ["blur.slang", "sum.slang"]);
    let paths = Vec::from_iter(
        embedded_sources(&code, b"blur")
            .into_iter()
            .map(|it| it.path),
    );
    assert_eq!(paths, ["blur.slang", "common.slang"]);
}

#[test]
fn constants_have_their_kinds_and_names() {
    let code = module(&[
        with_text(Op::Name, &[11], "SCALE"),
        (Op::Decorate, vec![10, 1, 5]),
        (Op::Decorate, vec![11, 1, 2]),
        (Op::Decorate, vec![12, 1, 0]),
        (Op::TypeInt, vec![1, 32, 1]),
        (Op::TypeFloat, vec![2, 32]),
        (Op::TypeBool, vec![3]),
        (Op::SpecConstant, vec![1, 10, 0]),
        (Op::SpecConstant, vec![2, 11, 0]),
        (Op::SpecConstantTrue, vec![3, 12]),
    ]);
    use ConstantKind::*;
    assert_eq!(
        Outline::of(&code).constants,
        [(0, Bool), (2, Float), (5, Signed)]
    );
    assert_eq!(constant_names(&code), [(2, "SCALE".into())].into());
}

#[test]
fn only_the_base_name_of_a_source_is_kept() {
    for (path, expected) in [
        ("/home/someone/game/blur.comp", Some("blur.comp")),
        (r"C:\Users\someone\sky.hlsl", Some("sky.hlsl")),
        ("FS_0123abcd", Some("FS_0123abcd")),
        ("/home/someone/", None),
        ("<stdin>", None),
        ("#version 450\nvoid main() {}", None),
    ] {
        let source = source_of(&[
            with_text(Op::String, &[4], path),
            (Op::Source, vec![2, 450, 4]),
        ]);
        assert_eq!(source.as_deref(), expected, "{path}");
    }
}

#[test]
fn both_ways_to_embed_a_source_give_its_whole_text() {
    let classic = vec![
        with_text(Op::String, &[4], "src/a.comp"),
        with_text(Op::Source, &[2, 450, 4], "void "),
        with_text(Op::SourceContinued, &[], "main"),
    ];
    let non_semantic = vec![
        with_text(Op::ExtInstImport, &[1], "NonSemantic.Shader.DebugInfo.100"),
        with_text(Op::String, &[3], "uint"),
        with_text(Op::String, &[4], "src/a.comp"),
        with_text(Op::String, &[5], "void "),
        with_text(Op::String, &[6], "main"),
        (Op::ExtInst, vec![9, 10, 1, 35, 4, 5]),
        (Op::ExtInst, vec![9, 11, 1, 102, 6]),
    ];
    for instructions in [classic, non_semantic] {
        let expected = SourceFile {
            path: "src/a.comp".into(),
            text: "void main".into(),
        };
        assert_eq!(
            embedded_sources(&module(&instructions), b"main"),
            [expected]
        );
        assert_eq!(source_of(&instructions).unwrap(), "a.comp");
    }
}

#[test]
fn a_patch_changes_only_the_hash_of_the_whole() {
    let made_of = |capability, constant, body| {
        let start = [
            (Op::Capability, vec![capability]),
            (Op::Constant, vec![1, 2, constant]),
        ];
        Fingerprint::of(&module(&[&start[..], &function(body)].concat()))
    };
    let differences = |other: Fingerprint| {
        let original = made_of(1, 1, 1);
        [
            original.whole != other.whole,
            original.declarations != other.declarations,
            original.functions != other.functions,
        ]
    };
    assert_eq!(differences(made_of(2, 1, 1)), [true, false, false]);
    assert_eq!(differences(made_of(1, 2, 1)), [true, true, false]);
    assert_eq!(differences(made_of(1, 1, 2)), [true, false, true]);
}

#[test]
fn a_module_in_a_binary_ends_with_its_last_function() {
    let between = [(Op::Line, vec![1, 2, 3])];
    let start = [(Op::Capability, vec![1])];
    let code = module(&[&start[..], &function(1), &between, &function(2)].concat());
    for after in [&[][..], &[0; 64], &code, &code[20..], &[0xff; 7]] {
        assert_eq!(
            module_at_start_of(&[&code, after].concat()),
            Some(&code[..])
        );
    }
    assert_eq!(module_at_start_of(&code[..40]), None);
}

#[test]
fn code_that_is_not_spirv_has_only_a_hash() {
    let header = module(&[]);
    let endless = [&header[..], &[0xff; 4]].concat();
    for code in [&[][..], &header[..4], &header, &endless, &[1; 256]] {
        let outline = Outline::of(code);
        let fingerprint = outline.fingerprint;
        assert_eq!(fingerprint.functions, None);
        assert_eq!(
            outline,
            Outline {
                fingerprint,
                ..Outline::default()
            }
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_layer_and_the_tool_agree_on_any_instructions(
        instructions in prop::collection::vec(((0..72u32).prop_map(|it| Op::from_u32(it).unwrap_or(Op::Nop)), prop::collection::vec(0..40u32, 0..7)), 0..60),
        cut in 0..8usize,
    ) {
        let code = module(&instructions);
        let code = &code[..code.len() - cut];
        prop_assert_eq!(Outline::of(code).fingerprint, Fingerprint::of(code));
        prop_assert!(embedded_sources(code, b"main").len() + constant_names(code).len() <= instructions.len());
    }
}

#[test]
fn no_edit_of_a_module_upsets_the_reading_of_its_interface() {
    let code = include_bytes!("../../shaders/spirv/cover.vert.spv");
    let original = &crate::Interface::of_each_entry_point(code)[0];
    assert_eq!(
        (crate::check(code), original.fits_in_place_of(original)),
        (Ok(()), Ok(()))
    );
    for at in 0..code.len() {
        for byte in [0, 1, 9, 255] {
            let mut edited = code.to_vec();
            edited[at] = byte;
            let found = crate::Interface::of_each_entry_point(&edited);
            assert!(found.iter().all(|it| it.fits_in_place_of(it).is_ok()));
        }
        assert!(crate::check(&code[..at]).is_err());
    }
}
