use crate::instructions::op::*;
use crate::*;
use proptest::prelude::*;

type Encoded = (u16, Vec<u32>);

fn module(instructions: &[Encoded]) -> Vec<u8> {
    let encode = |(opcode, operands): &Encoded| {
        let first = (operands.len() as u32 + 1) << 16 | u32::from(*opcode);
        [&[first], &operands[..]].concat()
    };
    [0x0723_0203, 0, 0, 0, 0]
        .into_iter()
        .chain(instructions.iter().flat_map(encode))
        .flat_map(u32::to_le_bytes)
        .collect()
}

fn with_text(opcode: u16, operands: &[u32], text: &str) -> Encoded {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    let words = padded.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    (opcode, operands.iter().copied().chain(words).collect())
}

fn function(body: u32) -> [Encoded; 3] {
    [
        (FUNCTION, vec![1, 2, 0, 3]),
        (248, vec![body]),
        (FUNCTION_END, vec![]),
    ]
}

#[test]
fn each_entry_point_has_its_own_size() {
    let code = module(&[
        with_text(ENTRY_POINT, &[5, 1], "a"),
        with_text(ENTRY_POINT, &[5, 2], "b"),
        (EXECUTION_MODE, vec![1, 17, 8, 4, 1]),
        (EXECUTION_MODE_ID, vec![2, 38, 10, 11, 11]),
        (DECORATE, vec![10, 1, 7]),
        (SPEC_CONSTANT, vec![9, 10, 32]),
        (CONSTANT, vec![9, 11, 1]),
    ]);
    let dimension = |default, constant| Dimension { default, constant };
    let fixed = |default| dimension(default, None);
    assert_eq!(
        Outline::of(&code).workgroup_sizes,
        [
            (b"a".to_vec(), [8, 4, 1].map(fixed)),
            (b"b".to_vec(), [dimension(32, Some(7)), fixed(1), fixed(1)])
        ]
    );
}

#[test]
fn constants_have_their_kinds_and_names() {
    let code = module(&[
        with_text(NAME, &[11], "SCALE"),
        (DECORATE, vec![10, 1, 5]),
        (DECORATE, vec![11, 1, 2]),
        (DECORATE, vec![12, 1, 0]),
        (TYPE_INT, vec![1, 32, 1]),
        (TYPE_FLOAT, vec![2, 32]),
        (SPEC_CONSTANT, vec![1, 10, 0]),
        (SPEC_CONSTANT, vec![2, 11, 0]),
        (SPEC_CONSTANT_TRUE, vec![3, 12]),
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
        let code = module(&[with_text(STRING, &[4], path), (SOURCE, vec![2, 450, 4])]);
        assert_eq!(Outline::of(&code).source.as_deref(), expected, "{path}");
    }
}

#[test]
fn both_ways_to_embed_a_source_give_its_whole_text() {
    let classic = module(&[
        with_text(STRING, &[4], "src/a.comp"),
        with_text(SOURCE, &[2, 450, 4], "void "),
        with_text(SOURCE_CONTINUED, &[], "main"),
    ]);
    let non_semantic = module(&[
        with_text(EXT_INST_IMPORT, &[1], "NonSemantic.Shader.DebugInfo.100"),
        with_text(STRING, &[3], "uint"),
        with_text(STRING, &[4], "src/a.comp"),
        with_text(STRING, &[5], "void "),
        with_text(STRING, &[6], "main"),
        (EXT_INST, vec![9, 10, 1, 35, 4, 5]),
        (EXT_INST, vec![9, 11, 1, 102, 6]),
    ]);
    for code in [classic, non_semantic] {
        let (path, text) = ("src/a.comp".into(), "void main".into());
        assert_eq!(embedded_sources(&code), [SourceFile { path, text }]);
        assert_eq!(Outline::of(&code).source.unwrap(), "a.comp");
    }
}

#[test]
fn a_patch_changes_only_the_hash_of_the_whole() {
    let made_of = |capability, constant, body| {
        let start = [
            (CAPABILITY, vec![capability]),
            (CONSTANT, vec![1, 2, constant]),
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
    let between = [(LINE, vec![1, 2, 3])];
    let start = [(CAPABILITY, vec![1])];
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
        instructions in prop::collection::vec((0..72u16, prop::collection::vec(0..40u32, 0..7)), 0..60),
        cut in 0..8usize,
    ) {
        let code = module(&instructions);
        let code = &code[..code.len() - cut];
        prop_assert_eq!(Outline::of(code).fingerprint, Fingerprint::of(code));
        prop_assert!(embedded_sources(code).len() + constant_names(code).len() <= instructions.len());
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
