//! CSV and Parquet, as DuckDB reads them.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::model::Category;
use tickline_synthetic::Game;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        both_tables_hold_every_span, names_stay_text_in_tables, the_manuals_query_spans_a_farm,
        many_row_groups,
    );
}

fn query(bench: &Bench, sql: &str) -> Value {
    let script = "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
    let ran = bench
        .run_words(&[
            installed("python/bin/python").to_str().unwrap(),
            "-c",
            script,
            sql,
        ])
        .succeeded();
    serde_json::from_str(&ran.stdout).unwrap()
}

fn both_tables_hold_every_span(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "known_work 3");
    let kernel_ns: u64 = capture
        .named("kernel x4")
        .iter()
        .map(|span| span.interval().duration_ns())
        .sum();
    let device = &capture.report["devices"][0];
    let driver = format!(
        "{} {}",
        device["driver_name"].as_str().unwrap(),
        device["driver_info"].as_str().unwrap()
    );
    for table in ["spans.csv", "spans.parquet"] {
        bench
            .run(&format!("tickline export {} -o {table}", capture.file))
            .succeeded();
        let ask = |columns: &str, rows: &str| {
            query(
                bench,
                &format!("select {columns} from '{table}' where {rows}"),
            )
        };
        assert_eq!(
            ask("count(*)", "true"),
            json!([[capture.spans.len() + capture.cpu.len() + 3]])
        );
        assert_eq!(
            ask("distinct capture, device, driver", "true"),
            json!([[capture.file, device["name"], driver]])
        );
        assert_eq!(
            ask(
                "sum(duration_ns), max(compute_shader_invocations), max(input_assembly_vertices), max(labels)",
                "pipeline = 'kernel x4'"
            ),
            json!([[kernel_ns, 16384, null, "compute"]])
        );
        let first = capture.of(Category::Draw)[1].interval().start_ns;
        assert_eq!(
            ask("min(start_ns), min(pass)", "pipeline = 'heavy'"),
            json!([[first, "light, heavy, light"]])
        );
    }

    let (_, capture) = bench.profile("--level timing", "known_work 1");
    bench
        .run(&format!(
            "tickline export {} -o timing.parquet",
            capture.file
        ))
        .succeeded();
    let draws = "select sum(commands), max(duration_ns), max(untimed) from 'timing.parquet' where category = 'gpu.draw'";
    assert_eq!(query(bench, draws), json!([[53, null, "level"]]));
}

fn names_stay_text_in_tables(bench: &mut Bench) {
    let (_, capture) = bench.without_validation().profile("", "hostile_names");
    for (table, guard) in [("spans.csv", "'"), ("spans.parquet", "")] {
        bench
            .run(&format!("tickline export {} -o {table}", capture.file))
            .succeeded();
        assert_eq!(
            query(
                bench,
                &format!("select pipeline, labels from '{table}' where category = 'gpu.dispatch'")
            ),
            json!([[
                "\x1b[31m\"red\"\n</script>影",
                format!("{guard}=bad \u{fffd}\x1b]0;title\x07")
            ]])
        );
    }
}

fn the_manuals_query_spans_a_farm(bench: &mut Bench) {
    std::fs::create_dir(bench.path("farm")).unwrap();
    for (name, driver) in [("a", Lavapipe22), ("b", SwiftShader)] {
        let (_, capture) = bench
            .set("VK_DRIVER_FILES", driver.manifest())
            .without_validation()
            .profile("", "three_kernels 4");
        bench
            .run(&format!(
                "tickline export {} -o farm/{name}.parquet",
                capture.file
            ))
            .succeeded();
    }
    let rows = query(bench, &code_blocks("docs/exports.md", "sql")[0]);
    let describe = |row: &Value| {
        (
            row[0].to_string(),
            row[1].to_string().contains("llvmpipe"),
            row[2].as_u64().unwrap(),
            row[3].as_f64().unwrap() > 0.0,
        )
    };
    let expected = ["blur", "lighting", "tone map"].map(|name| {
        [false, true].map(|is_lavapipe| (json!(name).to_string(), is_lavapipe, 4, true))
    });
    assert_eq!(
        Vec::from_iter(rows.as_array().unwrap().iter().map(describe)),
        expected.concat()
    );
}

fn many_row_groups(bench: &mut Bench) {
    let game = Game {
        frames: 130,
        draws: 1000,
        pipelines: 50,
        draw_lists: 2,
        seed: 1,
    };
    bench.write("game.tkl", game.capture());
    bench
        .run("tickline export game.tkl -o game.parquet")
        .succeeded();
    let totals = "select count(*), sum(duration_ns) filter (category = 'gpu.command_buffer') from 'game.parquet' where category like 'gpu.%'";
    assert_eq!(
        query(bench, totals),
        json!([[
            game.spans(),
            bench.json("tickline report game.tkl --json")["totals"]["gpu_ns"]
        ]])
    );
    assert_eq!(
        query(
            bench,
            "select num_row_groups from parquet_file_metadata('game.parquet')"
        ),
        json!([[2]])
    );
}
