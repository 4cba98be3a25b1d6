//! Reports and exports of synthetic captures, from ten million spans down to a tenth of that.

use crate::measure::{Measured, measure, median, sibling};
use crate::table;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tickline_analysis::units::{count, duration};
use tickline_synthetic::Game;

const TYPICAL: Game = Game {
    frames: 5000,
    draws: 1991,
    pipelines: 500,
    draw_lists: 1,
    seed: 1,
};
const TENTH: Game = Game {
    frames: 500,
    ..TYPICAL
};
/// The last of each is how many of a frame's draws have labels of their own.
const CAPTURES: [(&str, Game, u64); 7] = [
    ("2,000 spans a frame, 500 pipelines", TYPICAL, 0),
    ("a tenth of that", TENTH, 0),
    (
        "a new draw list in most frames, 2,000 pipelines",
        Game {
            pipelines: 2000,
            draw_lists: 2000,
            ..TYPICAL
        },
        0,
    ),
    (
        "an hour at 60 Hz, 47 spans a frame",
        Game {
            frames: 216_000,
            draws: 38,
            pipelines: 20,
            ..TYPICAL
        },
        0,
    ),
    (
        "the tenth, with ten times the draws in a frame",
        Game {
            draws: 19_991,
            ..TENTH
        },
        0,
    ),
    (
        "400 draws a frame, each in a label of its own",
        Game {
            draws: 400,
            pipelines: 100,
            frames: 1000,
            ..TYPICAL
        },
        400,
    ),
    (
        "ten times those draws and labels",
        Game {
            draws: 4000,
            pipelines: 100,
            frames: 1000,
            ..TYPICAL
        },
        4000,
    ),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Of each command. The figures are medians
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

#[derive(clap::Args)]
pub struct Synthesis {
    index: usize,
    output: PathBuf,
}

impl Synthesis {
    pub fn write(&self) -> Result<()> {
        let (_, game, labels) = CAPTURES[self.index];
        // Labels that differ only in a number would all be one place.
        let letters = |number: u64| {
            String::from_iter(
                number
                    .to_string()
                    .bytes()
                    .map(|digit| char::from(digit - b'0' + b'a')),
            )
        };
        let labels =
            Vec::from_iter((0..labels).map(|number| format!("object {}", letters(number))));
        Ok(fs::write(&self.output, game.capture_with_labels(&labels))?)
    }
}

pub fn run(Arguments { runs }: &Arguments) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |index: usize| folder.path().join(format!("{index}.tkl"));
    let columns = [
        "Capture",
        "Spans",
        "First report",
        "Spans a second",
        "Cores busy",
        "Memory",
        "With the index",
        "One frame",
        "HTML",
    ];
    table::heading("Reports", &columns);
    for (index, (name, game, labels)) in CAPTURES.into_iter().enumerate() {
        let spans = game.spans() + game.frames * labels;
        let capture = path(index);
        let page = folder.path().join("page.html");
        measure(
            Command::new(std::env::current_exe()?)
                .args(["synthesise", &index.to_string()])
                .arg(&capture),
        )?;
        let report = |flags: &[&str], stale: &Path| tool(*runs, "report", &capture, flags, stale);
        let first = report(&[], &capture.with_added_extension("index"))?;
        let second = report(&[], &page)?;
        let frame = report(&["--frames", &(game.frames * 9 / 10).to_string()], &page)?;
        let html = tool(
            1,
            "report",
            &capture,
            &["--html", &page.to_string_lossy()],
            &page,
        )?;
        table::row(&[
            name.into(),
            count(spans),
            time(&first),
            format!("{:.1} million", spans as f64 / first.seconds / 1e6),
            format!("{:.1}", first.cpu_seconds / first.seconds),
            format!("{:.0} MiB", first.peak_mib),
            time(&second),
            time(&frame),
            format!(
                "{:.1} MB in {}",
                page.metadata()?.len() as f64 / 1e6,
                time(&html)
            ),
        ]);
    }

    let sizes = [TENTH, TYPICAL].map(|game| format!("{} spans", count(game.spans())));
    table::heading("Exports, one run each", &["Format", &sizes[0], &sizes[1]]);
    for ending in ["pftrace", "json", "csv", "parquet"] {
        let output = folder.path().join("export").with_extension(ending);
        let mut cells = vec![ending.to_owned()];
        for index in [1, 0] {
            let export = tool(
                1,
                "export",
                &path(index),
                &["-o", &output.to_string_lossy()],
                &output,
            )?;
            let megabytes = output.metadata()?.len() / 1_000_000;
            cells.push(format!(
                "{}, {:.0} MiB of memory, {} MB",
                time(&export),
                export.peak_mib,
                count(megabytes)
            ));
        }
        fs::remove_file(output)?;
        table::row(&cells);
    }
    Ok(())
}

/// `stale` is removed before each run.
fn tool(runs: u32, action: &str, capture: &Path, flags: &[&str], stale: &Path) -> Result<Measured> {
    let once = |_| {
        let _ = fs::remove_file(stale);
        measure(
            Command::new(sibling("tickline")?)
                .arg(action)
                .arg(capture)
                .args(flags),
        )
    };
    let runs = (0..runs).map(once).collect::<Result<Vec<_>>>()?;
    let seconds = median(runs.iter().map(|run| run.seconds));
    let peak_mib = median(runs.iter().map(|run| run.peak_mib));
    Ok(Measured {
        seconds,
        cpu_seconds: median(runs.iter().map(|run| run.cpu_seconds)),
        peak_mib,
        output: String::new(),
    })
}

fn time(measured: &Measured) -> String {
    duration((measured.seconds * 1e9) as u64)
}
