//! Mesa's figures here were recorded from `validation/programs/kernels.comp`, with 4, 120 and 400
//! values, and from a shader that indexes a large array.

use super::*;

fn figures(all: &[(&str, u64)]) -> BTreeMap<String, Value> {
    BTreeMap::from_iter(all.iter().map(|&(name, it)| (name.into(), it.into())))
}

/// Returns the name and the value of the figure, and whether it is exact.
fn spills(all: &[(&str, u64)]) -> Option<(String, u64, bool)> {
    let all = figures(all);
    let found = Figures(&all).spills()?;
    Some((found.name.into(), found.value, found.is_exact))
}

#[test]
fn turnip_26_spills_through_private_stores() {
    let turnip = |registers, stores, loads| {
        spills(&[
            ("Registers used", registers),
            ("STP Count", stores),
            ("LDP Count", loads),
            ("Const file size", 4),
        ])
    };
    assert_eq!(turnip(3, 0, 0), None);
    assert_eq!(turnip(48, 477, 478), Some(("STP Count".into(), 477, false)));
}

#[test]
fn nvk_26_tells_spills_from_arrays() {
    let nvk = |registers, spilled, scratch| {
        spills(&[
            ("Number of GPRs", registers),
            ("Spills to memory", spilled),
            ("Spills to reg", 0),
            ("SLM size", scratch),
        ])
    };
    assert_eq!(nvk(24, 0, 0), None);
    assert_eq!(nvk(24, 0, 1200), None);
    assert_eq!(
        nvk(255, 306, 612),
        Some(("Spills to memory".into(), 306, true))
    );
}

#[test]
fn an_nvk_that_counts_no_spills_goes_by_its_scratch_memory() {
    assert_eq!(
        spills(&[("Number of GPRs", 255), ("SLM size", 612)]),
        Some(("SLM size".into(), 612, false))
    );
}

#[test]
fn radv_s_arrays_and_scalar_spills_do_not_count() {
    let all = [
        ("Spilled SGPRs", 12),
        ("Spilled VGPRs", 0),
        ("Scratch size", 76800),
    ];
    assert_eq!(spills(&all), None);
}

#[test]
fn radv_s_occupancy_is_counted_in_real_subgroups() {
    let limit = |scalar, vector, stated, size: Option<u64>| {
        let mut all = figures(&[
            ("SGPRs", scalar),
            ("VGPRs", vector),
            (RADV_OCCUPANCY, stated),
        ]);
        all.extend(size.map(|size| (SUBGROUP_SIZE.into(), size.into())));
        Some(Figures(&all).register_limit()?.occupancy.to_string())
    };
    let vega = limit(16, 124, 2, Some(64));
    let rdna2 = limit(128, 128, 8, Some(64));
    let rdna2_wave32 = limit(128, 128, 8, Some(32));
    let rdna3_on_mesa_26 = limit(108, 132, 10, Some(64));
    let without_size = limit(128, 128, 8, None);
    assert_eq!(
        [vega, rdna2, rdna2_wave32, rdna3_on_mesa_26, without_size].map(Option::unwrap),
        [
            "2 subgroups",
            "4 subgroups",
            "8 subgroups",
            "5 subgroups",
            "256 invocations"
        ]
    );
    let limited_by_shared_memory = limit(128, 104, 2, Some(32));
    assert_eq!(limited_by_shared_memory.as_deref(), None);
}
