//! `tickline report`.

mod frame;

use crate::capture_file::CaptureFile;
use crate::flags::range::RangeFlags;
use crate::flags::selection::SelectionFlags;
use crate::flags::symbols::SymbolFlags;
use crate::output::new_file::NewFile;
use crate::output::terminal::Screen;
use crate::output::{document, markdown, text};
use crate::page;
use anyhow::Result;
use serde::{Serialize, Serializer};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use tickline_analysis::FrameRange;
use tickline_analysis::document::Document;
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::report::{By, Report};
use tickline_analysis::summary::Summary;
use tickline_capture::model::short_id;

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// Print JSON, for scripts
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Print Markdown, for a merge request or an issue
    #[arg(long, conflicts_with_all = ["json", "html"])]
    markdown: bool,
    /// Write a page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    range: RangeFlags,
    #[command(flatten)]
    selection: SelectionFlags,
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
    /// One pipeline's draws or dispatches of one size
    Size,
}

#[derive(Serialize)]
#[serde(bound = "I: Iterator<Item: Serialize> + Clone")]
struct Json<'a, I> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    frame: Option<FrameTree<'a>>,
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
    let capture = CaptureFile::open(&arguments.capture)?.with_symbols(symbols.as_ref());
    let mut capture = arguments.selection.apply_to(capture)?;
    let part = arguments.range.resolve(&capture)?;
    let frames = part.as_ref().map(|&(range, _)| range);
    if frames.is_none() {
        capture = capture.grouped_by(by);
    }
    let (index, summary) = match part {
        None if html.is_some() => capture.summarise_for_page()?,
        None if arguments.per_frame => capture.summarise()?,
        None => (capture.index()?, Summary::default()),
        Some((range, index)) => {
            let mut summary = Summary::of_range(range, &index);
            summary.group_by(by);
            if html.is_some() {
                summary.note_contents();
            }
            capture.events(&index, range, summary.stages())?;
            (index, summary)
        }
    };
    // The process is about to end, so freeing these piece by piece would only delay the report.
    let (index, mut summary) = (ManuallyDrop::new(index), ManuallyDrop::new(summary));
    let of_range = frames.map(|_| summary.report(&index.context, &index.ending));
    let report = of_range.as_ref().unwrap_or(&index.report);
    if let Some(html) = html {
        return html.keep_with(page::offline(report, &mut summary, &capture, &index)?);
    }

    let frame = match frames.and_then(FrameRange::single) {
        Some(frame) => capture.trees(&index, &[frame])?.next(),
        None => None,
    };
    if arguments.json {
        let per_frame = arguments
            .per_frame
            .then(|| summary.frame_reports(&index.context, &index.ending));
        return text::print_json(&Json {
            report,
            frame,
            per_frame,
        });
    }
    let mut worded = Document::of_report(report, &[]);
    worded.notes.splice(..0, next_step(report, arguments));
    if arguments.markdown {
        return Ok(text::stdout().write_all(markdown::of(&worded).as_bytes())?);
    }
    let mut screen = Screen::for_stdout();
    match frame {
        Some(frame) => document::write_around_frame(&mut screen, &worded, |screen| {
            frame::write(screen, &frame)
        }),
        None => document::write(&mut screen, &worded),
    }
    Ok(screen.print()?)
}

fn next_step(report: &Report, arguments: &Arguments) -> Option<String> {
    let first = report.pipelines.first()?;
    // A path may tell as much as the names that an anonymous capture hides.
    let capture = if report.settings.anonymous {
        "CAPTURE".into()
    } else {
        arguments.capture.to_string_lossy()
    };
    Some(format!(
        "`tickline shader {capture} {}` explains the first pipeline, and takes any other's title too. `tickline try` measures a change to it.",
        short_id(&first.id)
    ))
}
