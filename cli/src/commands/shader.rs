//! `tickline shader`.

use crate::capture_file::CaptureFile;
use crate::flags::pipeline;
use crate::flags::symbols::SymbolFlags;
use crate::output::terminal::Screen;
use crate::output::text;
use crate::shader_sheet::code::{self, Disassembly, Module};
use crate::shader_sheet::{Document, heat, layout, modules_of};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// The pipeline's id or title, or a start of either that no other has
    id: String,
    /// Print JSON, for scripts
    #[arg(long, conflicts_with = "spirv")]
    json: bool,
    /// Print the whole code with its counts. Without counts it is always printed
    #[arg(long, conflicts_with = "spirv")]
    code: bool,
    /// Show the driver's machine code too. The capture must have been made with --shaders
    #[arg(long, conflicts_with = "spirv")]
    disassembly: bool,
    /// Write a .spv file for each stage into this folder, and print their paths
    #[arg(long, value_name = "DIR")]
    spirv: Option<PathBuf>,
    #[command(flatten)]
    symbols: SymbolFlags,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let symbols = arguments.symbols.load()?;
    let capture = CaptureFile::open(&arguments.capture)?.with_symbols(symbols.as_ref());
    let index = capture.index()?;
    let report = &index.report;
    let pipeline = pipeline::choose(report, &arguments.id)?;
    let modules = modules_of(pipeline, symbols.as_ref(), |hash| {
        capture.code(&index, hash)
    })?;
    if let Some(folder) = &arguments.spirv {
        let notes = code::notes(report, pipeline, &modules);
        ensure!(
            !modules.is_empty(),
            "there is no code to write. {}",
            notes.join(" ")
        );
        notes.iter().for_each(|note| text::say(note));
        return code::write_files(folder, pipeline, &modules);
    }

    let mut disassembly = arguments.disassembly.then(Vec::new);
    if let Some(all) = &mut disassembly {
        for listing in &pipeline.listings {
            let kept = capture.code(&index, &listing.hash)?;
            all.extend(kept.map(|bytes| Disassembly::of(listing, &bytes)));
        }
    }
    let heat = heat::of(report, pipeline, &modules);
    let mut document = Document::new(report, pipeline, &modules, heat.as_ref());
    document.notes.extend(code::note_on_driver(
        report,
        pipeline,
        disassembly.as_deref(),
    ));
    document.disassembly = disassembly;
    document.shows_code = arguments.code || heat.is_none();
    if document.shows_code || arguments.json {
        document.code = modules.iter().map(Module::readable).collect();
    } else {
        document
            .notes
            .push("--code prints the whole code with its counts.".into());
    }
    if arguments.json {
        return text::print_json(&document);
    }
    let mut screen = Screen::for_stdout();
    layout::write(&mut screen, report, &document);
    Ok(screen.print()?)
}
