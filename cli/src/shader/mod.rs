//! `tickline shader`.

mod choice;
mod code;
pub mod decompiler;
mod page;

use crate::capture_file::CaptureFile;
use crate::symbol_flags::SymbolFlags;
use crate::terminal::Page;
use crate::text;
use anyhow::{Result, ensure};
use code::{Disassembly, Module, StageCode};
use serde::Serialize;
use std::path::PathBuf;
use tickline_analysis::driver_figures::Figures;
use tickline_analysis::report::{PipelineReport, Report};
use tickline_symbols::Symbols;

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// The pipeline's id or title, or a start of either that no other has
    id: String,
    /// Print JSON, for scripts
    #[arg(long, conflicts_with = "spirv")]
    json: bool,
    /// Show the driver's machine code too. The capture must have been made with --shaders
    #[arg(long, conflicts_with = "spirv")]
    disassembly: bool,
    /// Write a .spv file for each stage into this folder, and print their paths
    #[arg(long, value_name = "DIR")]
    spirv: Option<PathBuf>,
    #[command(flatten)]
    symbols: SymbolFlags,
}

/// All that is said of the pipeline. Its field names are those of `--json`.
#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    pipeline: &'a PipelineReport,
    /// There is one for each stage whose SPIR-V could be had.
    code: Vec<StageCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disassembly: Option<Vec<Disassembly>>,
    /// These say what is missing, and how to get it.
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let symbols = arguments.symbols.load()?;
    let capture = CaptureFile::open(&arguments.capture)?.with_symbols(symbols.as_ref());
    let index = capture.index()?;
    let report = &index.report;
    let pipeline = choice::of(report, &arguments.id)?;
    let modules = modules_of(pipeline, symbols.as_ref(), |hash| {
        capture.code(&index, hash)
    })?;
    let mut notes = code::notes(report, pipeline, &modules);
    if let Some(folder) = &arguments.spirv {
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
    notes.extend(code::note_on_driver(
        report,
        pipeline,
        disassembly.as_deref(),
    ));
    let document = Document {
        pipeline,
        code: modules.iter().map(Module::readable).collect(),
        disassembly,
        notes,
    };
    if arguments.json {
        return text::print_json(&document);
    }
    let mut page = Page::for_stdout();
    page::write(&mut page, report, &document);
    Ok(page.print()?)
}

/// `kept` gives the code with a hash, if the capture has it.
fn modules_of<'a>(
    pipeline: &'a PipelineReport,
    symbols: Option<&Symbols>,
    mut kept: impl FnMut(&str) -> Result<Option<Vec<u8>>>,
) -> Result<Vec<Module<'a>>> {
    let mut modules = Vec::new();
    for shader in &pipeline.shaders {
        modules.extend(Module::of(shader, kept(&shader.shader.hash)?, symbols));
    }
    Ok(modules)
}

/// Returns what the command prints below its warnings, as plain text. Decompiling takes a process
/// for each stage, so the code can be left out.
pub fn sheet(
    report: &Report,
    pipeline: &PipelineReport,
    symbols: Option<&Symbols>,
    kept: impl FnMut(&str) -> Result<Option<Vec<u8>>>,
    shows_code: bool,
) -> Result<String> {
    let modules = modules_of(pipeline, symbols, kept)?;
    let mut notes = code::notes(report, pipeline, &modules);
    notes.extend(code::note_on_driver(report, pipeline, None));
    if !shows_code && !modules.is_empty() {
        notes.push(format!(
            "`tickline shader CAPTURE {}` shows its code.",
            pipeline.id
        ));
    }
    let code = modules
        .iter()
        .filter(|_| shows_code)
        .map(Module::readable)
        .collect();
    let mut page = Page::usual();
    page::write_body(
        &mut page,
        &Document {
            pipeline,
            code,
            disassembly: None,
            notes,
        },
    );
    Ok(page.into_plain_text())
}

/// All that a capture has of one pipeline, for a bug report.
pub struct Evidence {
    pub sheet: String,
    /// Each has a name for its file.
    pub modules: Vec<(String, Vec<u8>)>,
    /// These two are empty where the driver gave none.
    pub figures: String,
    pub disassembly: String,
}

pub fn evidence(capture: &CaptureFile<'_>, id: &str) -> Result<Evidence> {
    let index = capture.index()?;
    let (pipeline, kept) = (choice::of(&index.report, id)?, |hash: &str| {
        capture.code(&index, hash)
    });
    let (mut figures, mut disassembly) = (String::new(), String::new());
    for (executable, all) in &pipeline.shader_statistics {
        let shown = Figures(all)
            .telling_first()
            .into_iter()
            .filter(|(_, name, _)| !name.to_lowercase().contains("hash"));
        figures.extend(shown.map(|(_, name, value)| format!("{executable}: {name} = {value}\n")));
    }
    for listing in &pipeline.listings {
        let texts = kept(&listing.hash)?.map(|bytes| Disassembly::of(listing, &bytes));
        disassembly
            .extend(texts.map(|it| format!("{}: {}\n{}\n", it.executable, it.name, it.text)));
    }
    let modules = modules_of(pipeline, None, kept)?;
    Ok(Evidence {
        sheet: sheet(&index.report, pipeline, None, kept, true)?,
        modules: code::file_names(pipeline, &modules)
            .into_iter()
            .zip(modules.into_iter().map(|it| it.bytes))
            .collect(),
        figures,
        disassembly,
    })
}
