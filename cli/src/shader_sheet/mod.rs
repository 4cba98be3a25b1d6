//! All that is known of one pipeline, with its code, for `shader`, the page and the bundle.

pub mod code;
pub mod decompiler;
pub mod layout;

use crate::capture_file::CaptureFile;
use crate::flags::pipeline;
use crate::output::terminal::Screen;
use anyhow::Result;
use code::{Disassembly, Module, StageCode};
use serde::Serialize;
use tickline_analysis::driver_figures::Figures;
use tickline_analysis::report::{PipelineReport, Report};
use tickline_symbols::Symbols;

/// All that is said of the pipeline. Its field names are those of `--json`.
#[derive(Serialize)]
pub struct Document<'a> {
    #[serde(flatten)]
    pub pipeline: &'a PipelineReport,
    /// There is one for each stage whose SPIR-V could be had.
    pub code: Vec<StageCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disassembly: Option<Vec<Disassembly>>,
    /// What is missing, and how to get it.
    pub notes: Vec<String>,
}

/// `kept` gives the code with a hash, if the capture has it.
pub fn modules_of<'a>(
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
    let mut screen = Screen::usual();
    layout::write_body(
        &mut screen,
        report,
        &Document {
            pipeline,
            code,
            disassembly: None,
            notes,
        },
    );
    Ok(screen.into_plain_text())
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
    let pipeline = pipeline::choose(&index.report, id)?;
    let kept = |hash: &str| capture.code(&index, hash);
    let mut figures = String::new();
    let mut disassembly = String::new();
    for (executable, all) in &pipeline.shader_statistics {
        let shown = Figures(all).by_topic().into_iter();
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
