//! All that is known of one pipeline, with its code, for `shader`, the page and the bundle.

pub mod code;
pub mod compiler;
mod counts_layout;
pub mod decompiler;
pub mod editable;
pub mod heat;
pub mod layout;

use crate::capture_file::CaptureFile;
use crate::flags::pipeline;
use crate::output::terminal::Screen;
use anyhow::Result;
use code::{Disassembly, Module, StageCode};
use serde::Serialize;
use tickline_analysis::driver_figures::Figures;
use tickline_analysis::heat::{Heat, HotCode};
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
    /// With counts, these have the hottest first.
    pub lines: &'a [HotCode],
    pub loops: &'a [HotCode],
    /// What is missing, and how to get it.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub heat: Option<&'a Heat>,
    /// The terminal prints the whole code.
    #[serde(skip)]
    pub shows_code: bool,
}

impl<'a> Document<'a> {
    /// It has no code yet.
    pub fn new(
        report: &Report,
        pipeline: &'a PipelineReport,
        modules: &[Module<'_>],
        heat: Option<&'a Heat>,
    ) -> Self {
        let mut notes = code::notes(report, pipeline, modules);
        notes.extend(
            match (&pipeline.not_counted_because, report.settings.counts) {
                (Some(cause), _) => Some(format!("It was not counted, because {cause}.")),
                (None, None) if !report.settings.anonymous => Some(
                    "A capture with --counts says which of its lines run most, and what bounds it."
                        .into(),
                ),
                _ => None,
            },
        );
        let is_listed = |module: &&Module<'_>| {
            heat.is_none_or(|heat| {
                heat.listings
                    .iter()
                    .any(|it| it.stage == module.shader.shader.stage)
            })
        };
        notes.extend(modules.iter().find(|it| !is_listed(it)).map(|module| {
            format!("Its {} shader has no lines here, since it could not be decompiled. The shares are of the other stages.", module.shader.shader.stage)
        }));
        Self {
            pipeline,
            code: Vec::new(),
            disassembly: None,
            lines: heat.map_or(&[], |it| &it.lines),
            loops: heat.map_or(&[], |it| &it.loops),
            notes,
            heat,
            shows_code: false,
        }
    }
}

/// What the command prints below its warnings, as plain text, and the listings of a pipeline with counts.
#[derive(Serialize)]
pub struct Sheet {
    pub text: String,
    pub listings: Vec<heat::Annotated>,
}

impl Sheet {
    /// This is about how much it adds to a page.
    pub fn bytes(&self) -> usize {
        const BYTES_OF_A_ROW: usize = 120;
        let rows = self
            .listings
            .iter()
            .flat_map(|it| &it.rows)
            .map(|it| 1 + it.folded.len());
        self.text.len() + BYTES_OF_A_ROW * rows.sum::<usize>()
    }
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

/// Decompiling takes a process for each stage, so the code can be left out.
pub fn sheet(
    report: &Report,
    pipeline: &PipelineReport,
    symbols: Option<&Symbols>,
    kept: impl FnMut(&str) -> Result<Option<Vec<u8>>>,
    shows_code: bool,
) -> Result<Sheet> {
    let modules = modules_of(pipeline, symbols, kept)?;
    let heat = shows_code
        .then(|| heat::of(report, pipeline, &modules))
        .flatten();
    let mut document = Document::new(report, pipeline, &modules, heat.as_ref());
    let notes = &mut document.notes;
    notes.extend(code::note_on_driver(report, pipeline, None));
    if !shows_code && !modules.is_empty() {
        notes.push(format!(
            "`tickline shader CAPTURE {}` shows its code.",
            pipeline.id
        ));
    }
    document.shows_code = shows_code && heat.is_none();
    document.code.extend(
        modules
            .iter()
            .filter(|_| document.shows_code)
            .map(Module::readable),
    );
    let mut screen = Screen::usual();
    layout::write_body(&mut screen, report, &document);
    Ok(Sheet {
        text: screen.into_plain_text(),
        listings: heat.as_ref().map(heat::annotated).unwrap_or_default(),
    })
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
        sheet: sheet(&index.report, pipeline, None, kept, true)?.text,
        modules: code::file_names(pipeline, &modules)
            .into_iter()
            .zip(modules.into_iter().map(|it| it.bytes))
            .collect(),
        figures,
        disassembly,
    })
}
