//! What a frame of a real engine costs, and how well a report knows that.

use super::variants::{self, TIMING, Variant, WAITING, WORKLOAD};
use crate::measure::{median, quantile};
use crate::table;
use anyhow::{Context, Result};
use std::ffi::OsString;
use tickline_analysis::units::duration;

const PROJECT: [(&str, &str); 3] = [
    (
        "project.godot",
        include_str!("../../../programs/godot/project.godot"),
    ),
    (
        "town.tscn",
        include_str!("../../../programs/godot/town.tscn"),
    ),
    ("town.gd", include_str!("../../../programs/godot/town.gd")),
];
/// The two numbers are how many frames warm up, and how many are timed.
const ARGUMENTS: &str = "--rendering-method forward_plus res://town.tscn -- 200 1500";

const VARIANTS: [Variant; 7] = [
    Variant::NoLayer,
    WAITING,
    TIMING,
    Variant::Tickline("--level structure"),
    Variant::Tickline("--budget 2%"),
    WORKLOAD,
    Variant::Tickline("--level verbose"),
];

#[derive(Clone, Copy, Default)]
struct Sample {
    /// This is the engine's own mean.
    frame_ns: f64,
    cpu_share: Option<f64>,
}

pub fn print(runs: u32) -> Result<()> {
    let project = tempfile::tempdir()?;
    for (name, text) in PROJECT {
        std::fs::write(project.path().join(name), text)?;
    }
    let mut words = vec!["godot".into(), "--path".into(), project.path().into()];
    words.extend(ARGUMENTS.split(' ').map(OsString::from));
    // This fills the engine's cache of shaders, and the driver's.
    sample(Variant::NoLayer, &words)?;
    let mut rounds = Vec::new();
    for round in 0..runs as usize {
        let mut samples = [Sample::default(); VARIANTS.len()];
        for at in (0..VARIANTS.len()).map(|at| (at + round) % VARIANTS.len()) {
            samples[at] = sample(VARIANTS[at], &words)?;
        }
        rounds.push(samples);
    }
    table::heading(
        "Godot",
        &[
            "",
            "Frame",
            "Over no layer",
            "True share",
            "`overhead.cpu_share`",
        ],
    );
    for (at, variant) in VARIANTS.into_iter().enumerate() {
        let ratios = || rounds.iter().map(|it| it[at].frame_ns / it[0].frame_ns);
        let reported: Option<Vec<f64>> = rounds.iter().map(|it| it[at].cpu_share).collect();
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        table::row(&[
            variant.name(),
            duration(median(rounds.iter().map(|it| it[at].frame_ns)) as u64),
            format!(
                "{:.3} ± {:.3}",
                median(ratios()),
                (quantile(ratios(), 0.75) - quantile(ratios(), 0.25)) / 2.0
            ),
            percent(1.0 - 1.0 / median(ratios())),
            reported.map(median).map(percent).unwrap_or_default(),
        ]);
    }
    Ok(())
}

fn sample(variant: Variant<'_>, words: &[OsString]) -> Result<Sample> {
    let folder = tempfile::tempdir()?;
    let ran = variant.run(words, folder.path())?;
    let mut lines = ran.measured.output.lines();
    let frame_ns = lines.find_map(|line| line.strip_prefix("FRAME_NS "));
    let report = (ran.bytes > 0)
        .then(|| variants::report_in(folder.path()))
        .transpose()?;
    Ok(Sample {
        frame_ns: frame_ns.context("the scene printed no time")?.parse()?,
        cpu_share: report.and_then(|it| it.overhead?.cpu_share),
    })
}
