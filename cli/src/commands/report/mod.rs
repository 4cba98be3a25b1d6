//! `tickline report`.

mod costs;
mod cpu;
mod frame;
mod rhythm;
mod summary;

pub use summary::describe_calibration;

use crate::capture_file::CaptureFile;
use crate::flags::range::RangeFlags;
use crate::flags::symbols::SymbolFlags;
use crate::output::new_file::NewFile;
use crate::output::terminal::Screen;
use crate::output::text;
use crate::page;
use anyhow::Result;
use serde::{Serialize, Serializer};
use std::path::PathBuf;
use tickline_analysis::FrameRange;
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::report::{By, Report};
use tickline_analysis::summary::Summary;

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// Print JSON, for scripts
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    range: RangeFlags,
    /// Add a row for each frame to the JSON, with its queues and passes
    #[arg(long, requires = "json")]
    per_frame: bool,
    /// What a row of the pipelines' table stands for
    #[arg(long, value_enum, ignore_case = true, default_value_t = Rows::Pipeline)]
    by: Rows,
    #[command(flatten)]
    symbols: SymbolFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rows {
    /// One pipeline
    Pipeline,
    /// All the pipelines that have the same shaders
    Shader,
    /// One kernel's dispatches of one size
    Size,
}

#[derive(Serialize)]
#[serde(bound = "I: Iterator<Item: Serialize> + Clone")]
struct Document<'a, I> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    frame: Option<FrameTree>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "one_by_one")]
    per_frame: Option<I>,
}

fn one_by_one<S: Serializer>(
    rows: &Option<impl Iterator<Item: Serialize> + Clone>,
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_seq(rows.clone().into_iter().flatten())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let html = arguments.html.as_deref().map(NewFile::create).transpose()?;
    let symbols = arguments.symbols.load()?;
    let by = match arguments.by {
        Rows::Pipeline => By::Pipeline,
        Rows::Shader => By::Shader,
        Rows::Size => By::Size,
    };
    let mut capture = CaptureFile::open(&arguments.capture)?.with_symbols(symbols.as_ref());
    let part = arguments.range.resolve(&capture)?;
    let frames = part.as_ref().map(|&(range, _)| range);
    if frames.is_none() {
        capture = capture.grouped_by(by);
    }
    let (index, mut summary) = match part {
        None if html.is_some() => capture.summarise_for_page()?,
        None if arguments.per_frame => capture.summarise()?,
        None => (capture.index()?, Summary::default()),
        Some((range, index)) => {
            let mut summary = Summary::of_range(range, &index);
            summary.group_by(by);
            if html.is_some() {
                summary.follow_course();
            }
            capture.events(&index, range, |context, event| summary.add(context, event))?;
            (index, summary)
        }
    };
    let of_range = frames.map(|_| summary.report(&index.context, &index.ending));
    let report = of_range.as_ref().unwrap_or(&index.report);
    if let Some(html) = html {
        return html.keep_with(page::offline(report, &mut summary, &capture, &index)?);
    }

    let frame = match frames.and_then(FrameRange::single) {
        Some(frame) => capture.trees(&index, &[frame])?.pop(),
        None => None,
    };
    if arguments.json {
        let per_frame = arguments
            .per_frame
            .then(|| summary.frame_reports(&index.context, &index.ending));
        return text::print_json(&Document {
            report,
            frame,
            per_frame,
        });
    }
    let mut screen = Screen::for_stdout();
    summary::write_opening(&mut screen, report);
    match frame {
        Some(frame) => frame::write(&mut screen, &frame),
        None => {
            rhythm::write(&mut screen, report);
            summary::write_queues(&mut screen, report);
            cpu::write(&mut screen, report);
        }
    }
    costs::write(&mut screen, report, &arguments.capture);
    Ok(screen.print()?)
}
