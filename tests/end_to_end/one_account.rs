//! The terminal, Markdown and the page show one account, and that obeys its laws.

use crate::rig::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;
use tickline_synthetic::{Laws, Mixture};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        the_page_has_the_terminals_cells, the_page_has_them_under_a_budget, the_page_has_them_by_iteration,
        markdown_has_the_terminals_cells, an_anonymous_comparison_has_no_paths,
    );
    if std::env::var_os(FURTHER_CAPTURES).is_some() {
        tests!(suite, &[Lavapipe22] => further_captures_obey_the_laws);
    }
}

/// Names a folder of captures from elsewhere.
const FURTHER_CAPTURES: &str = "TICKLINE_TEST_CAPTURES";

/// By a table's heading, its rows: each has its name and then the cells that are not empty.
type Tables = BTreeMap<String, Vec<Vec<String>>>;

fn write_mixture(bench: &Bench, sampling_rate: f64, has_iterations: bool) {
    let mixture = Mixture {
        seed: 7,
        sampling_rate,
        has_iterations,
    };
    bench.write("mixed.tkl", mixture.capture().0);
}

fn filled<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<String> {
    cells
        .map(str::trim)
        .filter(|it| !["", "-", "–"].contains(it))
        .map(Into::into)
        .collect()
}

/// Returns the tables of costs, from a terminal that is wide enough for all their columns.
fn printed_tables(bench: &Bench, flags: &str) -> Tables {
    let screen = bench
        .in_terminal(300, &format!("tickline report mixed.tkl {flags}"))
        .replace('\r', "");
    let table = |text: &str| {
        let mut lines = text.lines();
        let heading = lines.next()?.split("  ").next()?;
        let rows = lines.filter(|it| !it.starts_with(' ') && it.contains("  "));
        let is_of_costs = ["Pipeline, ", "Pass, ", "Label, "]
            .iter()
            .any(|it| heading.starts_with(it));
        is_of_costs.then(|| {
            (
                heading.into(),
                rows.map(|row| filled(row.split("  "))).collect(),
            )
        })
    };
    screen.split("\n\n").filter_map(table).collect()
}

fn shown_tables(browser: &mut Browser) -> Tables {
    let tables = browser.evaluate(
        "[...document.querySelectorAll(':is([id^=pipelines], [id^=passes], [id^=labels]):not([hidden])')].map((it) =>
            [it.querySelector('h2').textContent, [...it.querySelectorAll('tbody tr')].map((row) => [...row.cells].map((cell) => cell.textContent))])",
    );
    let tables: Vec<(String, Vec<Vec<String>>)> = serde_json::from_value(tables).unwrap();
    let table = |(title, rows): (String, Vec<Vec<String>>)| {
        let heading = title
            .replace("Pipelines,", "Pipeline,")
            .replace("Passes,", "Pass,")
            .replace("Labels,", "Label,");
        (
            heading,
            rows.iter()
                .map(|row| filled(row.iter().map(String::as_str)))
                .collect(),
        )
    };
    tables.into_iter().map(table).collect()
}

/// Returns the headings of the whole capture's tables.
fn compare_cells(bench: &Bench) -> Vec<String> {
    bench
        .run("tickline report mixed.tkl --html mixed.html")
        .succeeded();
    let mut browser = Browser::open_file(bench, "mixed.html");
    // The ranges have start-up, slow first calls and a change of phase, a cut iteration, and one frame.
    for range in ["", "0..30", "41..88", "20..20"] {
        let flags = if range.is_empty() {
            String::new()
        } else {
            format!("--frames {range}")
        };
        browser.evaluate(&format!("location.hash = 'range={range}'"));
        browser.await_text("#pipelines .bar", &range.replace("..", " to "));
        let mut shown = shown_tables(&mut browser);
        let printed = printed_tables(bench, &flags);
        // The terminal prints only the first rows of a long table.
        for (heading, rows) in &mut shown {
            let has_room = |row: &Vec<String>| {
                printed
                    .get(heading)
                    .is_none_or(|it| it.len() < 6 || it.iter().any(|it| it[0] == row[0]))
            };
            rows.retain(has_room);
        }
        assert!(printed.len() >= 3);
        assert_eq!(shown, printed, "{flags}");
    }
    browser.assert_no_faults();
    printed_tables(bench, "").into_keys().collect()
}

fn the_page_has_the_terminals_cells(bench: &mut Bench) {
    write_mixture(bench, 1.0, false);
    assert!(compare_cells(bench).contains(&"Pipeline, outside the usual frames".into()));
}

fn the_page_has_them_under_a_budget(bench: &mut Bench) {
    write_mixture(bench, 0.05, false);
    compare_cells(bench);
    assert!(printed_tables(bench, "")["Pipeline, in a usual frame"][0][1].starts_with('~'));
}

fn the_page_has_them_by_iteration(bench: &mut Bench) {
    write_mixture(bench, 0.2, true);
    let headings = compare_cells(bench);
    for heading in [
        "Pipeline, in a usual iteration",
        "Pipeline, before the iterations",
    ] {
        assert!(headings.contains(&heading.into()), "{headings:?}");
    }
}

fn markdown_has_the_terminals_cells(bench: &mut Bench) {
    write_mixture(bench, 0.05, false);
    let markdown = bench
        .run("tickline report mixed.tkl --markdown")
        .succeeded()
        .stdout
        .replace('\\', "");
    let table = |text: &str| {
        let rows = Vec::from_iter(text.lines().map(|line| filled(line.split('|'))));
        Some((rows.first()?.first()?.clone(), rows.get(2..)?.to_vec()))
    };
    let written = Tables::from_iter(markdown.split("\n\n").filter_map(table));
    for (heading, rows) in printed_tables(bench, "") {
        assert_eq!(written[&heading], rows);
    }
}

fn an_anonymous_comparison_has_no_paths(bench: &mut Bench) {
    for name in ["secret-old", "secret-new"] {
        let (_, capture) = bench.profile("--anonymous", "three_kernels 3");
        std::fs::rename(
            bench.path(&capture.file),
            bench.path(&format!("{name}.tkl")),
        )
        .unwrap();
    }
    let compare = "tickline compare secret-old.tkl secret-new.tkl";
    for line in [
        &format!("{compare} --html page.html"),
        &format!("{compare} --json"),
        &format!("{compare} --markdown"),
        "tickline report secret-old.tkl",
    ] {
        let stdout = bench.run(line).succeeded().stdout;
        assert!(!stdout.contains("secret"), "{stdout}");
    }
    assert!(!contains(
        &std::fs::read(bench.path("page.html")).unwrap(),
        b"secret"
    ));
    assert_eq!(
        bench.json(&format!("{compare} --json"))["new"]["name"],
        json!("new")
    );
}

fn further_captures_obey_the_laws(_: &mut Bench) {
    fn check_all_in(folder: &Path) -> usize {
        let check = |path: std::path::PathBuf| match path.extension() {
            _ if path.is_dir() => check_all_in(&path),
            Some(ending) if ending == "tkl" => {
                println!("{}", path.display());
                Laws::check_capture(&std::fs::read(path).unwrap());
                1
            }
            _ => 0,
        };
        folder
            .read_dir()
            .unwrap()
            .map(|entry| check(entry.unwrap().path()))
            .sum()
    }
    let folder = std::env::var_os(FURTHER_CAPTURES).unwrap();
    assert!(check_all_in(folder.as_ref()) > 0);
}
