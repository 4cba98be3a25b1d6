//! Runs the variants in turn, and prints their times and ratios.

use super::variants::Variant;
use crate::load::Figures;
use crate::measure::{median, quantile};
use crate::table;
use anyhow::Result;
use std::ffi::OsString;
use tickline_analysis::units::duration;

pub enum Subject {
    Load(Vec<OsString>),
    /// Timed from outside, as a whole.
    Program(Vec<OsString>),
}

struct Sample {
    figures: Figures,
    bytes_per_command: f64,
}

pub fn print(title: &str, subject: &Subject, variants: &[Variant<'_>], runs: u32) -> Result<()> {
    let mut samples = Vec::from_iter(variants.iter().map(|_| Vec::new()));
    for round in 0..runs as usize {
        // Each round starts elsewhere, so that no variant always has the same place.
        for at in (0..variants.len()).map(|at| (at + round) % variants.len()) {
            samples[at].push(sample(subject, variants[at])?);
        }
    }
    let is_load = matches!(subject, Subject::Load(_));
    let columns: &[&str] = if is_load {
        &[
            "",
            "Against",
            "Recording a command",
            "Submit",
            "Frame",
            "File, a command",
        ]
    } else {
        &["", "Against", "Whole run"]
    };
    table::heading(title, columns);
    let figures: [fn(&Figures) -> Option<f64>; 3] =
        [|it| it.record_ns, |it| it.submit_ns, |it| Some(it.frame_ns)];
    for (variant, own) in variants.iter().zip(&samples) {
        // A real program has no floor.
        let mut baselines =
            Vec::from_iter([variant.floor(), Some(Variant::NoLayer)].map(|wanted| {
                variants
                    .iter()
                    .position(|other| Some(*other) == wanted && other != variant)
            }));
        baselines.retain(Option::is_some);
        if baselines.is_empty() {
            baselines.push(None);
        }
        for baseline in baselines {
            let mut cells = vec![
                variant.name(),
                baseline.map_or_else(String::new, |at| variants[at].name()),
            ];
            let shown = figures.iter().skip(if is_load { 0 } else { 2 });
            let baseline = baseline.map(|at| &samples[at][..]);
            cells.extend(shown.map(|&figure| cell(own, baseline, figure).unwrap_or_default()));
            let bytes = median(own.iter().map(|sample| sample.bytes_per_command));
            cells.extend(is_load.then(|| {
                if bytes > 0.0 {
                    format!("{bytes:.2} bytes")
                } else {
                    String::new()
                }
            }));
            table::row(&cells);
        }
    }
    Ok(())
}

fn sample(subject: &Subject, variant: Variant<'_>) -> Result<Sample> {
    let (Subject::Load(words) | Subject::Program(words)) = subject;
    let ran = variant.run(words, tempfile::tempdir()?.path())?;
    let figures = match subject {
        Subject::Load(_) => ran.figures()?,
        Subject::Program(_) => Figures {
            frame_ns: ran.measured.seconds * 1e9,
            ..Figures::default()
        },
    };
    Ok(Sample {
        bytes_per_command: ran.bytes as f64 / figures.commands.max(1) as f64,
        figures,
    })
}

fn cell(
    own: &[Sample],
    baseline: Option<&[Sample]>,
    figure: fn(&Figures) -> Option<f64>,
) -> Option<String> {
    let values = |samples: &[Sample]| {
        samples
            .iter()
            .map(|sample| figure(&sample.figures))
            .collect::<Option<Vec<_>>>()
    };
    let own = values(own)?;
    let time = duration(median(own.iter().copied()).round() as u64);
    let Some(baseline) = baseline.and_then(values) else {
        return Some(time);
    };
    let ratios = || {
        own.iter()
            .zip(&baseline)
            .map(|(own, baseline)| own / baseline)
    };
    Some(format!(
        "{time}, {:.2} ± {:.2}",
        median(ratios()),
        (quantile(ratios(), 0.75) - quantile(ratios(), 0.25)) / 2.0
    ))
}
