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
const CAPTURES: [(&str, Game); 4] = [
    ("2,000 spans a frame, 500 pipelines", TYPICAL),
    ("a tenth of that", TENTH),
    (
        "a new draw list in most frames, 2,000 pipelines",
        Game {
            pipelines: 2000,
            draw_lists: 2000,
            ..TYPICAL
        },
    ),
    (
        "an hour at 60 Hz, 47 spans a frame",
        Game {
            frames: 216_000,
            draws: 38,
            pipelines: 20,
            ..TYPICAL
        },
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
        Ok(fs::write(&self.output, CAPTURES[self.index].1.capture())?)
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
        "Memory",
        "With the index",
        "One frame",
        "HTML",
    ];
    table::heading("Reports", &columns);
    for (index, (name, game)) in CAPTURES.into_iter().enumerate() {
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
            count(game.spans()),
            time(&first),
            format!("{:.1} million", game.spans() as f64 / first.seconds / 1e6),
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
        peak_mib,
        output: String::new(),
    })
}

fn time(measured: &Measured) -> String {
    duration((measured.seconds * 1e9) as u64)
}
