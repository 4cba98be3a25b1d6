//! The titles of pipelines that the program did not name, and the rows that `--by` makes.

use crate::rig::*;
use serde_json::json;
use std::fs;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26] => rows_by_size_split_draws_and_push_constants);
    tests!(suite, LAVAPIPES => arrays_in_an_unloaded_library_give_titles, each_source_gives_a_title);
    tests!(suite, &[Lavapipe22] =>
        a_killed_program_a_survivor_and_a_bench_get_titles_too, symbols_give_titles_afterwards,
        bad_symbols_give_plainer_titles, anonymous_hides_titles, rows_by_shader_and_by_size,
    );
}

const FROM_LIBRARY: &str =
    "./kernels array=./libshaders.so:blur_data array=./libshaders.so:sum_data";
const ARRAYS: [&str; 2] = ["blur_data", "sum_data"];

fn build(bench: &Bench) {
    bench.build_kernels_program();
    bench.build_shader_library(&[("blur_data", 4), ("unused_data", 5), ("sum_data", 6)]);
}

/// Nothing searches for names after a run that `tickline run` does not know of.
fn capture_without_names(bench: &Bench, name: &str) {
    let variables = format!("-u TICKLINE_RUN_JOURNAL TICKLINE_OUTPUT={name}");
    bench
        .run(&format!("tickline run -- env {variables} {FROM_LIBRARY}"))
        .succeeded();
}

fn titles(bench: &Bench, arguments: &str) -> Vec<String> {
    titles_in(&bench.json(&format!("tickline report --json {arguments}")))
}

#[track_caller]
fn assert_described(titles: &[String]) {
    let is_description = |title: &String| title.starts_with("compute 64x1x1 (");
    assert!(
        titles.len() == 2 && titles.iter().all(is_description) && titles[0] != titles[1],
        "{titles:?}"
    );
}

fn arrays_in_an_unloaded_library_give_titles(bench: &mut Bench) {
    build(bench);
    let (_, _, capture) = bench.compare_program("", FROM_LIBRARY);
    assert_eq!(capture.report["complete"], true);
    bench
        .shell(&format!(
            "mkdir elsewhere; mv {} elsewhere/a.tkl; rm *.so *.spv kernels",
            capture.file
        ))
        .succeeded();
    assert_eq!(titles(bench, "elsewhere/a.tkl"), ARRAYS);
    let row = &capture.report["pipelines"][0];
    let shader = &row["shaders"][0];
    assert_eq!(
        json!([
            shader["stage"],
            shader["entry_point"],
            shader["title"],
            shader["origin"]["file"],
            shader["constants"]
        ]),
        json!(["compute", "main", row["title"], "libshaders.so", { "3": 7 }])
    );
    assert_eq!(
        row["name"].as_str().unwrap(),
        &row["id"].as_str().unwrap()[..8]
    );
    assert_contains(
        &bench
            .run("tickline report elsewhere/a.tkl --frames 2")
            .stdout,
        "blur_data vkCmdDispatch",
    );
    for ending in ["json", "csv"] {
        bench
            .run(&format!("tickline export elsewhere/a.tkl -o a.{ending}"))
            .succeeded();
        let exported = fs::read(bench.path(&format!("a.{ending}"))).unwrap();
        assert_contains(&String::from_utf8_lossy(&exported), "sum_data");
    }
    bench
        .run("tickline export elsewhere/a.tkl -o a.pftrace")
        .succeeded();
    let names =
        "select json_array(min(name), max(name)) from slice where category = 'gpu.dispatch'";
    assert_eq!(
        crate::exports::query(bench, "a.pftrace", &[names]),
        [json!(ARRAYS)]
    );
}

fn each_source_gives_a_title(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.compile_kernel("with_source", 4, "-g");
    bench.compile_kernel("named", 5, "-g");
    bench.compile_kernel("bare", 6, "-g0");
    let program = "./kernels file=with_source.spv name=tonemap file=named.spv file=bare.spv";
    let (_, _, capture) = bench.compare_program("", program);
    assert_eq!(
        capture.titles(),
        ["compute 64x1x1", "tonemap", "with_source.comp"]
    );
}

fn a_killed_program_a_survivor_and_a_bench_get_titles_too(bench: &mut Bench) {
    build(bench);
    bench.run(&format!(
        "tickline run -o killed.tkl -- {FROM_LIBRARY} kill"
    ));
    assert_eq!(titles(bench, "killed.tkl"), ARRAYS);

    bench.write(
        "launcher",
        format!("(sleep 0.5; {FROM_LIBRARY}) >/dev/null 2>&1 &"),
    );
    bench
        .run("tickline run -o late.tkl -- sh launcher")
        .succeeded();
    eventually("the follower adds the names", || {
        let report = bench.run("tickline report --json late.tkl").stdout;
        ARRAYS
            .iter()
            .all(|array| report.contains(array))
            .then_some(())
    });

    let variants = "--env a=A=1 --env b=A=2 --runs 2 --json";
    let comparison = bench.run(&format!("tickline bench {variants} -- {FROM_LIBRARY}"));
    assert_contains(&comparison.succeeded().stdout, "blur_data");
}

fn symbols_give_titles_afterwards(bench: &mut Bench) {
    build(bench);
    capture_without_names(bench, "a.tkl");
    assert_described(&titles(bench, "a.tkl"));
    assert_eq!(titles(bench, "a.tkl --symbols libshaders.so"), ARRAYS);
    bench
        .shell("mkdir -p folder/inner; cp sum_data.spv shaders.c folder/inner")
        .succeeded();
    assert_eq!(
        titles(bench, "a.tkl --symbols folder --symbols blur_data.spv"),
        ["blur_data.spv", "sum_data.spv"]
    );
    assert_described(&titles(bench, "a.tkl"));

    capture_without_names(bench, "b.tkl");
    assert_eq!(
        titles_in(&bench.json("tickline compare a.tkl b.tkl --json --symbols libshaders.so")),
        ARRAYS
    );
    for command in ["export a.tkl -o out.csv", "report a.tkl --html out.html"] {
        bench
            .run(&format!("tickline {command} --symbols libshaders.so"))
            .succeeded();
        let written = fs::read_to_string(bench.path(command.rsplit(' ').next().unwrap()));
        assert_contains(&written.unwrap(), "blur_data");
    }
}

fn bad_symbols_give_plainer_titles(bench: &mut Bench) {
    build(bench);
    capture_without_names(bench, "a.tkl");
    bench
        .shell(
            "head -c 3000 libshaders.so > cut.so; head -c 402 sum_data.spv > cut.spv; : > empty; mkfifo pipe
             head -c 64 libshaders.so > huge.so; truncate -s 64G huge.so",
        )
        .succeeded();
    for file in ["cut.so", "cut.spv", "empty", "pipe", "huge.so"] {
        let ran = bench
            .run(&format!("tickline report --json a.tkl --symbols {file}"))
            .succeeded();
        assert_contains(&ran.stderr, "--symbols has none of the shaders of a.tkl");
        assert_described(&titles_in(&serde_json::from_str(&ran.stdout).unwrap()));
    }
    bench
        .run("tickline report a.tkl --symbols missing.so")
        .failed_with("cannot read missing.so");
}

fn anonymous_hides_titles(bench: &mut Bench) {
    build(bench);
    bench.compile_kernel("with_source", 3, "-g");
    let program =
        format!("{FROM_LIBRARY} file=with_source.spv rounds=2 name=tonemap file=with_source.spv");
    let (_, capture) = bench.profile_program("--anonymous", &program);
    let decoded = capture.decoded(bench);
    for secret in ["blur_data", "libshaders", "with_source", "tonemap"] {
        assert!(!contains(&decoded, secret.as_bytes()), "{secret}");
    }
    assert!(contains(&decoded, b"functions_hash"));
}

fn rows_by_shader_and_by_size(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.compile_kernel("sum", 4, "-g");
    let (_, capture) = bench.profile_program(
        "",
        "./kernels file=sum.spv groups=40 groups=1 rounds=9 file=sum.spv",
    );
    let rows = |by: &str| {
        let report = bench.json(&format!(
            "tickline report --json {} --by {by}",
            capture.file
        ));
        let rows = report["pipelines"].as_array().unwrap().iter();
        let row = |it: &serde_json::Value| (it["calls"].as_u64().unwrap(), it["size"][0].as_u64());
        let mut rows = Vec::from_iter(rows.map(row));
        rows.sort();
        rows
    };
    assert_eq!(rows("shader"), [(24, None)]);
    assert_eq!(rows("size"), [(6, Some(1)), (6, Some(40)), (12, Some(1))]);
    assert_eq!(rows("size --frames 7..12"), [(6, Some(40))]);
    assert_eq!(rows("pipeline"), [(6, None), (18, None)]);
}

fn rows_by_size_split_draws_and_push_constants(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--level verbose", "varied_sizes");
    let report = bench.json(&format!(
        "tickline report {} --json --by size",
        capture.file
    ));
    let rows = report["pipelines"].as_array().unwrap().iter();
    let mut titles = Vec::from_iter(rows.map(|it| it["title"].as_str().unwrap()));
    titles.sort_unstable();
    assert_eq!(
        titles,
        [
            "kernel, 1x1x1 groups, pushing 3f000000",
            "kernel, 1x1x1 groups, pushing 3f800000",
            "painter, 3 vertices",
            "painter, 3 vertices, 2 instances"
        ]
    );
}
