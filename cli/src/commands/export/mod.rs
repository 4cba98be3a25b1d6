//! `tickline export`.

mod pictures;

use crate::capture_file::CaptureFile;
use crate::flags::range::RangeFlags;
use crate::flags::symbols::SymbolFlags;
use crate::output::new_file::NewFile;
use crate::output::text::{self, counted, duration};
use anyhow::{Context, Result, bail};
use std::path::{Path, PathBuf};
use tickline_analysis::export::{self, FileKind};
use tickline_analysis::warnings;
use tickline_capture::read::{self, Ending, Event, Stages};
use tickline_capture::timeline::Sieve;

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// A .pftrace, .json, .csv or .parquet file
    #[arg(short, long, value_name = "FILE", required_unless_present = "pictures")]
    output: Option<PathBuf>,
    /// Write a PNG file to this folder for each picture that `run --pictures` took
    #[arg(long, value_name = "DIR")]
    pictures: Option<PathBuf>,
    #[command(flatten)]
    range: RangeFlags,
    /// Leave out spans that are shorter than this many microseconds
    #[arg(long = "min-us", value_name = "N", default_value = "0", value_parser = microseconds_as_ns)]
    shortest_ns: u64,
    #[command(flatten)]
    symbols: SymbolFlags,
}

fn microseconds_as_ns(text: &str) -> Result<u64, &'static str> {
    let number = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && *number >= 0.0);
    number
        .map(|number| (number * 1e3).round() as u64)
        .ok_or("write a number of microseconds, such as 50 or 0.5")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if let Some(output) = &arguments.output {
        write_spans(arguments, output)?;
    }
    match &arguments.pictures {
        Some(folder) => pictures::write(&arguments.capture, folder),
        None => Ok(()),
    }
}

fn write_spans(
    Arguments {
        capture: path,
        range,
        shortest_ns,
        symbols,
        ..
    }: &Arguments,
    output: &Path,
) -> Result<()> {
    let kind = match output
        .extension()
        .unwrap_or_default()
        .to_ascii_lowercase()
        .to_str()
    {
        Some("json") => FileKind::Json,
        Some("pftrace" | "perfetto-trace") => FileKind::Perfetto,
        Some("csv") => FileKind::Csv,
        Some("parquet") => FileKind::Parquet,
        _ => bail!(
            "cannot tell the format of {} from its ending: use .pftrace, .json, .csv or .parquet",
            output.display()
        ),
    };
    let new = NewFile::create(output)?;
    let symbols = symbols.load()?;
    let capture = CaptureFile::open(path)?.with_symbols(symbols.as_ref());
    let cannot_write = || format!("cannot write {}", output.display());
    let name = path.to_string_lossy();
    let out = Box::new(new.file.as_file());
    let (range, index) = match range.resolve(&capture)? {
        Some((range, index)) => (Some(range), Some(index)),
        None => (None, capture.index_unless_pipe()?),
    };
    let mut export = export::start(kind, &name, index.as_ref(), Sieve::new(*shortest_ns), out)
        .with_context(cannot_write)?;

    let mut written = Ok(());
    let visit = |context: &read::Context, event: Event<'_>| {
        if written.is_ok() {
            written = export.add(context, event);
        }
    };
    let (context, ending) = match (range, index) {
        (Some(range), Some(index)) => {
            capture.events(&index, range, Stages::only(visit))?;
            (index.context, index.ending)
        }
        (_, index) => capture.all_events(index.as_ref(), visit)?,
    };
    let sieve = written
        .and_then(|()| export.finish(&context, &ending))
        .with_context(cannot_write)?;
    new.keep()?;

    if !sieve.keeps_all() {
        let spans = counted(sieve.spans, "span", "spans");
        text::say(&format!(
            "left out {spans} shorter than {}, which the capture still has",
            duration(*shortest_ns)
        ));
    }
    for warning in warnings::of_losses(&context.losses) {
        text::say(&warning);
    }
    match ending {
        Ending::Complete => {}
        Ending::Cut => text::say("the capture is incomplete, so the export ends early"),
        Ending::Damaged { offset, cause } => text::say(&format!(
            "the capture is damaged at byte {offset} ({cause}), so the export ends there"
        )),
    }
    Ok(())
}
