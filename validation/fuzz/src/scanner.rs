//! Feeds damaged SPIR-V and damaged binaries to all that reads or patches them. Nothing may panic or run
//! out of memory.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tickline_spirv::{
    Contents, CountingPlan, CountingRequest, ExecutionModel, Fingerprint, Outline, Resources,
};
use tickline_symbols::Symbols;

fuzz_target!(|bytes: &[u8]| {
    // The layer takes the one and the tool the other, so they have to agree.
    assert_eq!(Outline::of(bytes).fingerprint, Fingerprint::of(bytes));
    tickline_spirv::embedded_sources(bytes, b"main");
    tickline_spirv::with_folded_workgroup_sizes(bytes, &|_| None);
    tickline_spirv::constant_names(bytes);
    tickline_spirv::with_fixed_constants(bytes, &|_| None);
    tickline_spirv::with_constant_colour(bytes, b"main");
    tickline_spirv::constant_bytes(bytes, 0, "1");
    for model in [
        ExecutionModel::GLCompute,
        ExecutionModel::Vertex,
        ExecutionModel::Fragment,
    ] {
        count(bytes, model);
    }
    let _ = Symbols::default().add_bytes("file".as_ref(), bytes);
});

fn count(bytes: &[u8], model: ExecutionModel) {
    Resources::of(bytes, model, b"main");
    tickline_spirv::with_numbered_operations(bytes);
    let contents = Contents::of(bytes, model, b"main", &|_| None);
    let request = CountingRequest {
        model,
        entry_point: b"main",
        has_subgroups: true,
        allows_early_tests: true,
    };
    if let Ok(plan) = CountingPlan::new(bytes, request) {
        assert_eq!(tickline_spirv::check(&plan.module(1 << 40)), Ok(()));
        // The layer counts the blocks and the tool prices them, so they have to agree too.
        assert_eq!(
            Some(plan.layout.by_block(&[]).count()),
            contents.map(|it| it.blocks.len())
        );
    }
}
