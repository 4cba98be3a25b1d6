//! `--shaders`, `tickline shader`, and what the driver says of a shader.

use crate::rig::*;
use serde_json::json;
use std::fs;

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES => code_is_kept_only_on_request);
    tests!(suite, &[Lavapipe22] =>
        it_shows_the_source_or_else_decompiles, it_takes_any_unique_start,
        symbols_give_the_code_too, a_malformed_module_gets_a_message, many_modules_take_bounded_memory,
    );
    tests!(suite, RADV => spills_raise_a_finding_and_a_lean_shader_does_not, occupancy_is_counted_in_real_subgroups);
    tests!(suite, &[Simulated] => spills_are_found_by_each_drivers_name_for_them);
}

fn code_is_kept_only_on_request(bench: &mut Bench) {
    bench.build_kernels_program();
    let code = bench.compile_kernel("sum", 4, "-g");
    let program = "./kernels file=sum.spv rounds=2 file=sum.spv";
    let (_, plain) = bench.profile_program("", program);
    let decoded = plain.decoded(bench);
    let folder = bench.path("").display().to_string();
    assert!(contains(&decoded, b"sum.comp"));
    for secret in [
        &code[..4],
        &code[code.len() - 40..],
        b"secret-folder",
        b"/usr/",
        folder.as_bytes(),
    ] {
        assert!(
            !contains(&decoded, secret),
            "{}",
            String::from_utf8_lossy(secret)
        );
    }
    let id = plain.report["pipelines"][0]["id"].as_str().unwrap();
    bench
        .run(&format!("tickline shader {} {id} --spirv out", plain.file))
        .failed_with("Capture with --shaders");
    assert!(!bench.path("out").exists());

    let (_, _, kept) = bench.compare_program("--shaders", program);
    let decoded = kept.decoded(bench);
    assert_eq!(
        decoded.windows(code.len()).filter(|&it| it == code).count(),
        1
    );
    let command = format!("tickline shader {} {id} --spirv out", kept.file);
    let path = bench.run(&command).succeeded().stdout;
    assert_eq!(path.trim(), format!("out/{}-compute.spv", &id[..8]));
    assert!(fs::read(bench.path(path.trim())).unwrap() == code);
    bench.run(&command).failed_with("already exists");
}

fn it_shows_the_source_or_else_decompiles(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.compile_kernel("sum", 4, "-g");
    bench.compile_kernel("bare", 5, "-g0");
    let (_, capture) =
        bench.profile_program("--shaders", "./kernels file=sum.spv groups=3 file=bare.spv");
    let page = |id: &str| {
        bench
            .run(&format!("tickline shader {} {id}", capture.file))
            .succeeded()
            .stdout
    };
    let sum = page("sum");
    for part in [
        "Calls        12\n",
        "in frame 1\n",
        "ROUNDS (3) = 7",
        "64x1x1",
        "secret-folder/sum.comp",
        "\n    float values[VALUES];\n",
    ] {
        assert_contains(&sum, part);
    }
    assert_contains(
        &page("compute"),
        "decompiled by SPIRV-Cross\n#version 460\n",
    );
    let document = bench.json(&format!("tickline shader {} sum --json", capture.file));
    let first_call = capture
        .spans
        .iter()
        .find(|span| !span.pipeline.is_empty())
        .unwrap();
    assert_eq!(
        json!([
            document["code"][0]["form"],
            document["statistics"]["compute_shader_invocations"],
            document["first_call_ns"]
        ]),
        json!([
            "source",
            6 * 64 + 6 * 3 * 64,
            first_call.interval().duration_ns()
        ])
    );
}

fn it_takes_any_unique_start(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.compile_kernel("a", 4, "-g0");
    let hashed = format!("VS_{}_lit", "9c".repeat(20));
    let program = format!(
        "./kernels name=sky file=a.spv rounds=2 name=skybox file=a.spv rounds=3 name={hashed} file=a.spv"
    );
    let file = bench.profile_program("", &program).1.file;
    let title = |typed: &str| {
        let ran = bench
            .run_words(&["tickline", "shader", "--json", &file, typed])
            .succeeded();
        serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["title"].clone()
    };
    assert_contains(
        &bench.run(&format!("tickline report {file}")).stdout,
        "\nVS_9c9c9c9c…_lit ",
    );
    assert_eq!(
        ["sky", "skyb", " \"SkyBox\" ", "VS_9c9c9c9c…_lit"].map(title),
        ["sky", "skybox", "skybox", &hashed]
    );
    bench
        .run(&format!("tickline shader {file} sk"))
        .failed_with("\"sk\" fits 2 pipelines");
    bench
        .run(&format!("tickline shader {file} sea"))
        .failed_with("no pipeline's id or title starts with \"sea\"");
}

fn symbols_give_the_code_too(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.build_shader_library(&[("blur_data", 4), ("sum_data", 6)]);
    let (_, capture) = bench.profile_program("", "./kernels array=./libshaders.so:blur_data");
    let command = format!("tickline shader {} blur --spirv out", capture.file);
    bench
        .run(&command)
        .failed_with("--symbols with the path of libshaders.so");
    let ran = bench
        .run(&format!("{command} --symbols libshaders.so"))
        .succeeded();
    assert_contains(&ran.stderr, "The program changed");
    assert!(
        fs::read(bench.path(ran.stdout.trim())).unwrap()
            == fs::read(bench.path("blur_data.spv")).unwrap()
    );
}

/// No driver need take such a module, so it comes from `--symbols`, where its functions match.
fn a_malformed_module_gets_a_message(bench: &mut Bench) {
    bench.build_kernels_program();
    let mut code = bench.compile_kernel("sum", 4, "-g0");
    let (_, capture) = bench.profile_program("", "./kernels file=sum.spv");
    let bound_of_ids = 12..16;
    code[bound_of_ids].copy_from_slice(&2_u32.to_le_bytes());
    bench.write("broken.spv", code);
    let ran = bench.run(&format!(
        "tickline shader {} broken --symbols broken.spv",
        capture.file
    ));
    assert_contains(
        &ran.succeeded().stdout,
        "The compute shader could not be decompiled: ",
    );
}

fn many_modules_take_bounded_memory(bench: &mut Bench) {
    bench.without_validation().build_kernels_program();
    let code = bench.compile_kernel("sum", 4, "-g");
    assert!(code.len() * 100_000 > 300 << 20);
    let program = "./kernels file=sum.spv modules=1000 modules=100000 rounds=2 file=sum.spv";
    let (ran, capture) = bench.profile_program("--shaders", program);
    let peaks = ran.lines_after("PEAK_KB");
    let [before, after] = [0, 1].map(|at| peaks[at].parse::<u64>().unwrap());
    // The layer keeps 16 MiB, and lets 64 MiB more wait for a slow disk.
    assert!(after - before < 96 << 10, "{before} kB grew to {after}");
    assert!(contains(&capture.decoded(bench), &code));
}

fn spills_raise_a_finding_and_a_lean_shader_does_not(bench: &mut Bench) {
    bench.build_kernels_program();
    for (name, values) in [("lean", 4), ("tight", 200), ("spilling", 400)] {
        bench.compile_kernel(name, values, "-g");
    }
    let mut finding = |name: &str| {
        let (_, _, capture) =
            bench.compare_program("--shaders", &format!("./kernels file={name}.spv"));
        let findings = capture.report["findings"].as_array().unwrap();
        let found = findings.iter().find(|it| it["kind"] == "occupancy");
        (
            found.map(|it| it["evidence"][0].as_str().unwrap().to_owned()),
            capture.file,
        )
    };
    assert_eq!(finding("lean").0, None);
    assert_contains(
        &finding("tight").0.unwrap(),
        "vector registers, so a SIMD holds only",
    );
    let (evidence, file) = finding("spilling");
    assert_contains(&evidence.unwrap(), "spills registers to memory");
    let page = bench
        .run(&format!("tickline shader {file} spilling --disassembly"))
        .succeeded()
        .stdout;
    let places = [
        "\nVGPRs",
        "\nSpilled VGPRs",
        "\nSubgroups per SIMD",
        "\nLDS size",
        "\nCode size",
        "s_endpgm",
    ];
    assert!(places.map(|part| page.find(part).expect(part)).is_sorted());
}

fn occupancy_evidence(capture: &Capture) -> Option<&str> {
    let findings = capture.report["findings"].as_array().unwrap();
    let found = findings.iter().find(|it| it["kind"] == "occupancy");
    found?["evidence"][0].as_str()
}

/// With about 128 registers, a SIMD holds these numbers of subgroups of 64.
fn occupancy_is_counted_in_real_subgroups(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.compile_kernel("tight", 120, "-g");
    let expected = match bench.stack {
        RadvVega10 => 2,
        RadvVangogh => 4,
        _ => 5,
    };
    let (_, capture) = bench.profile_program("--level verbose", "./kernels file=tight.spv");
    let words = format!("a SIMD holds only {expected} subgroups");
    assert_contains(occupancy_evidence(&capture).unwrap(), &words);
    let sheet = bench
        .run(&format!("tickline shader {} tight", capture.file))
        .succeeded()
        .stdout;
    let remark = format!("so a SIMD holds {expected} subgroups.");
    assert_eq!(
        sheet.contains(&remark),
        bench.stack != RadvVega10,
        "{sheet}"
    );
}

fn spills_are_found_by_each_drivers_name_for_them(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.compile_kernel("sum", 4, "-g");
    for (driver, registers, scratch, stray_bit) in [
        ("nvidia", "Register Count", "Local Memory Size", 1_u64 << 36),
        ("amd", "numUsedVgprs", "scratchMemUsageInBytes", 0),
    ] {
        for bytes in [0, 608] {
            let figures = json!({ registers: 64, scratch: stray_bit + bytes });
            bench.simulate(json!({ "driver": driver, "shader_figures": figures }));
            let (_, capture) = bench.profile_program("--level verbose", "./kernels file=sum.spv");
            let shown = &capture.report["pipelines"][0]["shader_statistics"]["simulated shader"];
            assert_eq!(shown[scratch], bytes);
            let evidence = occupancy_evidence(&capture).unwrap_or_default();
            assert_eq!(
                evidence.contains(&format!("to memory ({scratch}: {bytes})")),
                bytes > 0,
                "{evidence}"
            );
        }
    }
}
