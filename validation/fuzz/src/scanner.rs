//! Feeds damaged SPIR-V and damaged binaries to all that looks for names in them. Nothing may panic
//! or run out of memory.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tickline_spirv::{Fingerprint, Outline};
use tickline_symbols::Symbols;

fuzz_target!(|bytes: &[u8]| {
    // The layer takes the one and the tool the other, so they have to agree.
    assert_eq!(Outline::of(bytes).fingerprint, Fingerprint::of(bytes));
    tickline_spirv::embedded_sources(bytes, b"main");
    tickline_spirv::with_folded_workgroup_sizes(bytes, &|_| None);
    tickline_spirv::constant_names(bytes);
    let _ = Symbols::default().add_bytes("file".as_ref(), bytes);
});
