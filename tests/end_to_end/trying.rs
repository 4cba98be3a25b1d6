//! `tickline try` on kernels, and the way from a capture to a file that it takes.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, SOFTWARE => planted_errors_are_caught_and_the_program_computes_the_same);
    tests!(suite, &[Lavapipe26] =>
        images_and_prerecorded_buffers_are_checked, what_cannot_be_compared_says_why, files_work_as_people_save_them,
        mistakes_are_named, glsl_comes_back_with_its_constants, bench_judges_what_the_runs_print,
    );
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] => a_tenth_less_work_is_found);
}

/// It works in place, so a run too many or a missed restore would show in the program's checksum.
const PRODUCT: &str = "layout(constant_id = 0) const int TERMS = 64;
void main() {
    uint id = gl_GlobalInvocationID.x;
    float sum = 0;
    for (int i = 0; i < TERMS; i++) {
        sum += a[id + i] * b[i];
    }
    c[id] = 0.5 * c[id] + sum;
}";

/// Returns the command that runs the kernel under the name `kernel`. `program` has any further fields.
fn program_of(bench: &Bench, source: &str, mut program: Value) -> String {
    let shader = bench.compile_shader("own.comp", &kernel(source), "");
    let mut step = program["steps"]
        .get(0)
        .cloned()
        .unwrap_or(json!({ "sizes": [8, 16] }));
    (step["name"], step["shaders"]) = (json!("kernel"), json!([shader]));
    program["steps"] = json!([step]);
    format!("tickline-workload {}", bench.given_shaders(program))
}

/// What the program prints comes on standard error.
pub fn tried(bench: &Bench, line: &str) -> (Ran, Value) {
    let ran = bench.run(&format!("tickline try --json {line}"));
    let trial = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    (ran, trial)
}

pub fn results(trial: &Value) -> Vec<&str> {
    trial["variants"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["result"].as_str().unwrap())
        .collect()
}

#[track_caller]
fn assert_undisturbed(bench: &Bench, program: &str, ran: &Ran) {
    let plain = bench.run(program).succeeded();
    let under_trial = Ran {
        code: None,
        stdout: ran.stderr.clone(),
        stderr: String::new(),
    };
    assert_eq!(under_trial.checksums(), plain.checksums());
    assert_eq!(
        under_trial.validation_messages(),
        plain.validation_messages()
    );
}

fn planted_errors_are_caught_and_the_program_computes_the_same(bench: &mut Bench) {
    let program = program_of(bench, PRODUCT, json!({ "frames": 5 }));
    let edits = [
        ("same", "", ""),
        (
            "reordered",
            "int i = 0; i < TERMS; i++",
            "int i = TERMS - 1; i >= 0; i--",
        ),
        ("one", "+ sum;", "+ sum + (id == 777 ? 0.5 : 0.0);"),
        ("half", "i++", "i += 2"),
        (
            "nan",
            "+ sum;",
            "+ (id == 3 ? uintBitsToFloat(0x7fc00000) : sum);",
        ),
        (
            "elsewhere",
            "c[id] =",
            "if (id == 5) { b[100] = 0; } c[id] =",
        ),
    ];
    for (name, old, new) in edits {
        bench.write(
            &format!("{name}.comp"),
            kernel(&PRODUCT.replacen(old, new, 1)),
        );
    }
    let files = edits.map(|it| format!("{}.comp", it.0)).join(" ");
    let (ran, trial) = tried(bench, &format!("kernel {files} --to-end -- {program}"));
    assert_eq!(
        results(&trial),
        [
            "identical",
            "close",
            "different",
            "different",
            "different",
            "different"
        ],
        "{trial:#}"
    );
    assert_eq!(ran.code, Some(1));
    assert_contains(&ran.stderr, "running the program briefly");
    let variants = trial["variants"].as_array().unwrap();
    assert_eq!(variants[0]["name"], "same.comp");
    assert!((1e-8..1e-5).contains(&variants[1]["largest_error"].as_f64().unwrap()));
    let places = [
        "element 777 (byte 3108) of set 0, binding 2",
        "element 0 ",
        "element 3 (byte 12) of set 0, binding 2 is NaN",
        "element 100 (byte 400) of set 0, binding 1",
    ];
    for (variant, place) in variants[2..].iter().zip(places) {
        assert_contains(variant["explanation"].as_str().unwrap(), place);
        assert_eq!(
            (&variant["verdict"], &variant["effect_ns"]),
            (&json!("inconclusive"), &Value::Null)
        );
    }
    let id = trial["id"].as_str().unwrap();
    let (ran, _) = tried(bench, &format!("{id} half.comp --to-end -- {program}"));
    assert_undisturbed(bench, &program, &ran);
    crate::reports::assert_documented(&trial, "docs/json.md");
}

fn images_and_prerecorded_buffers_are_checked(bench: &mut Bench) {
    let source = "layout(binding = 3, rgba32f) uniform image2D picture;
        void main() { ivec2 at = ivec2(gl_GlobalInvocationID.x % 32, gl_GlobalInvocationID.x / 32); imageStore(picture, at, imageLoad(picture, at) + a[at.x]); }";
    let program = program_of(
        bench,
        source,
        json!({ "frames": 20, "is_prerecorded": true }),
    );
    bench.write(
        "wrong.comp",
        kernel(&source.replace("a[at.x]", "a[at.y == 20 ? 0 : at.x]")),
    );
    bench.profile_program("", &program);
    let (ran, trial) = tried(
        bench,
        &format!("kernel own.comp wrong.comp --to-end -- {program}"),
    );
    assert_contains(&ran.stderr, "going by capture1.tkl");
    assert_eq!(results(&trial), ["identical", "different"]);
    assert_contains(
        &trial["variants"][1]["explanation"].to_string(),
        &format!("element {} ", 4 * (20 * 32 + 1)),
    );
    assert_eq!(trial["variants"][0]["rounds"], 2 * 20);
    assert_undisturbed(bench, &program, &ran);
}

fn what_cannot_be_compared_says_why(bench: &mut Bench) {
    let by_address = "#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Floats { float all[]; }; layout(push_constant) uniform P { Floats out_; };
        void main() { out_.all[gl_GlobalInvocationID.x] = a[0]; }";
    // Which invocation comes last is up to the threads.
    let racing = "layout(binding = 2) buffer Words { uint words[]; };
        void main() { words[1 + gl_GlobalInvocationID.x] = atomicAdd(words[0], 1); }";
    let program = program_of(
        bench,
        by_address,
        json!({ "frames": 12, "features": ["addresses"] }),
    );
    let (ran, trial) = tried(bench, &format!("kernel own.comp -- {program}"));
    assert_eq!((results(&trial), ran.code), (vec!["unchecked"], Some(0)));
    assert_contains(
        &trial["variants"][0]["explanation"].to_string(),
        "device addresses",
    );
    assert_eq!(trial["variants"][0]["rounds"], 12);

    let program = program_of(
        bench,
        by_address,
        json!({ "frames": 12, "features": ["addresses"], "is_prerecorded": true, "steps": [{ "sizes": [8, 8] }] }),
    );
    let (_, trial) = tried(bench, &format!("kernel own.comp -- {program}"));
    assert!(
        trial["variants"][0]["ratio"].is_null()
            && trial["warnings"].to_string().contains("cannot swap calls"),
        "{trial:#}"
    );

    let program = program_of(
        bench,
        racing,
        json!({ "frames": 12, "steps": [{ "sizes": [1000] }] }),
    );
    let (_, trial) = tried(
        bench.set("LP_NUM_THREADS", "4"),
        &format!("kernel own.comp --to-end -- {program}"),
    );
    assert_ne!(results(&trial), ["different"], "{trial:#}");
}

fn files_work_as_people_save_them(bench: &mut Bench) {
    let program = program_of(bench, PRODUCT, json!({ "frames": 4 }));
    let (_, capture) = bench.without_validation().profile_program("", &program);
    std::fs::create_dir(bench.path("my edits")).unwrap();
    bench.write(
        "my edits/Notepad.COMP.glsl",
        format!("\u{feff}{}", kernel(PRODUCT).replace('\n', "\r\n")),
    );
    let mut words = vec![
        "tickline",
        "try",
        "--json",
        "\"Kernel\"",
        "my edits/Notepad.COMP.glsl",
        "own.comp.spv",
        "--constant",
        " terms = 64, ",
        "--constant",
        "0=63",
        "--",
    ];
    words.extend(program.split(' '));
    let trial: Value = serde_json::from_str(&bench.run_words(&words).stdout).unwrap();
    assert_eq!(
        results(&trial),
        ["identical", "identical", "identical", "different"]
    );
    assert_eq!(
        (&trial["variants"][3]["name"], &trial["id"]),
        (&json!("0=63"), &capture.pipeline("kernel")["id"])
    );

    bench.write("half.comp", kernel(&PRODUCT.replace("i++", "i += 2")));
    let plain = bench.run(&program).checksums();
    for (file, is_same) in [("own.comp", true), ("half.comp", false)] {
        let (ran, capture) = bench.profile_program(&format!("--replace kernel={file}"), &program);
        assert_eq!(
            (
                ran.checksums() == plain,
                &capture.pipeline("kernel")["shaders"][0]["replaced"]
            ),
            (is_same, &json!(true))
        );
    }
    // Either compiler will do.
    bench.script("glslc", &installed("conda/bin/glslc").display().to_string());
    let path = format!(
        "PATH={}:{}",
        bench.path("bin").display(),
        built("").display()
    );
    let ran = bench
        .run(&format!(
            "env {path} tickline try kernel own.comp -- {program}"
        ))
        .succeeded();
    assert_contains(&ran.stdout, "Its results are identical.");
}

fn mistakes_are_named(bench: &mut Bench) {
    let program = program_of(bench, PRODUCT, json!({ "frames": 3 }));
    let (_, capture) = bench.without_validation().profile_program("", &program);
    let id = capture.pipeline("kernel")["id"].as_str().unwrap();
    bench.write("typo.comp", kernel(&PRODUCT.replace("sum +=", "total +=")));
    bench.write(
        "greedy.comp",
        kernel("layout(binding = 7) buffer D { float d[]; }; void main() { d[0] = 1; }"),
    );
    bench.write(
        "wide.comp",
        Vec::from_iter(kernel(PRODUCT).encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let cases = [
        (format!("{id} typo.comp"), "typo.comp:8: 'total'"),
        (
            format!("{id} greedy.comp"),
            "cannot try greedy.comp: the new compute shader has a storage buffer at set 0, binding 7",
        ),
        (format!("{id} wide.comp"), "Save it as UTF-8"),
        (format!("{id} missing.comp"), "cannot read missing.comp"),
        (id.into(), "name a file to try"),
        (format!("{id} --constant 0"), "as in 0=32,64"),
        (format!("{id} --constant 9=1"), "have no constant 9"),
        (
            format!("{id} --constant 0=1.5"),
            "a whole number from -2147483648",
        ),
        (format!("{id} --what-if"), "it is a kernel"),
        (
            "abcdef12 own.comp".into(),
            "no pipeline with the id abcdef12 ran. The program ran ",
        ),
        (
            "nothing own.comp".into(),
            "no pipeline's id or title starts with",
        ),
    ];
    for (arguments, cause) in cases {
        let ran = bench.run(&format!("tickline try {arguments} -- {program}"));
        assert_eq!((ran.code, &ran.stdout[..]), (Some(2), ""), "{arguments}");
        assert_contains(&ran.stderr, cause);
    }
    let ran = bench.run(&format!(
        "env PATH={} tickline try {id} own.comp -- {program}",
        built("").display()
    ));
    ran.failed_with("GLSL needs glslangValidator or glslc");
}

fn glsl_comes_back_with_its_constants(bench: &mut Bench) {
    let source = "layout(constant_id = 0) const int ROWS = 1; layout(constant_id = 1) const float SCALE = 1; const int SIZE = 2 * ROWS;
        void main() { float own[SIZE]; for (int i = 0; i < SIZE; i++) own[i] = a[i] * SCALE; c[gl_GlobalInvocationID.x] = own[SIZE - 1]; }";
    let program = program_of(
        bench,
        source,
        json!({ "frames": 3, "steps": [{ "constants": [4, 2.5f32.to_bits()] }] }),
    );
    let (_, capture) = bench.profile_program("--shaders", &program);
    // Without a compiler to ask, the constants are fixed to be safe.
    for (folder, start) in [
        ("kept", String::new()),
        ("fixed", format!("env PATH={}", built("").display())),
    ] {
        let written = bench
            .run(&format!(
                "{start} tickline shader {} kernel --glsl {folder}",
                capture.file
            ))
            .succeeded()
            .stdout;
        let [file] = Vec::from_iter(written.lines())[..] else {
            panic!("{written}")
        };
        assert_eq!(
            std::fs::read_to_string(bench.path(file))
                .unwrap()
                .contains("constant_id"),
            folder == "kept"
        );
        bench
            .run(&format!("glslangValidator -V {file} -o {folder}.spv"))
            .succeeded();
        assert_eq!(
            results(&tried(bench, &format!("kernel {file} -- {program}")).1),
            ["identical"]
        );
    }
}

fn bench_judges_what_the_runs_print(bench: &mut Bench) {
    let source = PRODUCT.replace("64", "8000");
    let program = program_of(bench, &source, json!({ "frames": 4 }));
    let expected = bench.without_validation().run(&program).checksums()[0];
    bench.profile_program("", &program);
    bench.write("half.comp", kernel(&source.replace("i++", "i += 8")));
    // The rest of that line has times in it.
    bench.script(
        "checksum",
        &format!("sh -c '{program} | grep -o \"checksum.:[0-9]*\"'"),
    );
    let (workload, program) = (program, "checksum tickline-workload");
    let variants = "--replace same=kernel=own.comp --replace half=kernel=half.comp";
    let outcome = bench.json(&format!(
        "tickline bench {variants} --runs 1 --json -- {program}"
    ));
    let warns = |at: usize| {
        outcome["comparisons"][at]["warnings"]
            .to_string()
            .contains("print different output")
    };
    assert_eq!([warns(0), warns(1)], [false, true]);
    bench.shell(&format!("tickline bench --replace half=kernel=half.comp --runs 1 --bundle bug.zip -- {workload}; unzip -q bug.zip")).succeeded();
    // One run gives no verdict, but the kernel is all of the change.
    assert_contains(
        &bench
            .shell("cat pipelines/half/*/old/dispatches.txt")
            .succeeded()
            .stdout,
        "16x1x1 groups, push constants 00000000 00000000: 4 calls",
    );
    let checked = bench.shell(&format!(
        "tickline bench {variants} --runs 1 --check 'grep -q {expected}' -- {program}"
    ));
    assert_eq!(checked.code, Some(2));
    assert_contains(&checked.stderr, "run 1 of half did not pass --check");
    assert!(
        !checked.stderr.contains("of same did not"),
        "{}",
        checked.stderr
    );
}

fn a_tenth_less_work_is_found(bench: &mut Bench) {
    let source = "layout(constant_id = 0) const int ROUNDS = 1000;
        void main() { float x = a[0]; for (int i = 0; i < ROUNDS; i++) { x = 0.5 * x + b[0]; } c[gl_GlobalInvocationID.x] = x; }";
    // The program would run for an hour.
    let program = program_of(
        bench,
        source,
        json!({ "frames": 1_000_000, "steps": [{ "sizes": [64] }] }),
    );
    let (ran, trial) = tried(
        bench.without_validation(),
        &format!("kernel --constant ROUNDS=900 --skip 2 -- {program}"),
    );
    let less = &trial["variants"][0];
    assert_eq!(
        (ran.code, &less["verdict"], &less["result"]),
        (Some(0), &json!("faster"), &json!("identical")),
        "{trial:#}"
    );
    let [ratio, effect_ns, whole_ns] =
        [&less["ratio"], &less["effect_ns"], &trial["per_frame_ns"]].map(|it| it.as_f64().unwrap());
    assert!(
        (0.8..0.97).contains(&ratio) && (effect_ns / whole_ns + 1.0 - ratio).abs() < 0.01,
        "{trial:#}"
    );
    assert!(
        (whole_ns / trial["call_ns"].as_f64().unwrap() - 1.0).abs() < 0.1,
        "{trial:#}"
    );
    assert_eq!(
        bench.run("pgrep -f given_shaders.program.jso[n]").code,
        Some(1)
    );
}
