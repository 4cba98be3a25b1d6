//! A pipeline's code: where it can be had, and how it is made readable.

use super::decompiler;
use crate::output::new_file::{self, NewFile};
use crate::output::text::{self, inert};
use anyhow::{Context, Result};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use tickline_analysis::report::{PipelineReport, Report, ShaderReport};
use tickline_capture::model::{Level, Listing, short_id};
use tickline_symbols::Symbols;

/// The SPIR-V of one stage.
pub struct Module<'a> {
    pub shader: &'a ShaderReport,
    pub bytes: Vec<u8>,
    /// False if it is from a binary, and the program patched a copy of it for the driver.
    is_exact: bool,
}

/// One stage's code as text.
#[derive(Serialize)]
pub struct StageCode {
    pub stage: String,
    pub hash: String,
    pub form: Form,
    pub files: Vec<CodeFile>,
    /// This says why there are no files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// These are the module's names for its specialization constants, by their ids.
    pub constant_names: BTreeMap<u32, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Source,
    Decompiled,
}

#[derive(Serialize)]
pub struct CodeFile {
    pub path: String,
    pub text: String,
}

#[derive(Serialize)]
pub struct Disassembly {
    pub executable: String,
    pub name: String,
    pub text: String,
}

impl Disassembly {
    pub fn of(listing: &Listing, bytes: &[u8]) -> Self {
        Self {
            executable: listing.executable.clone(),
            name: listing.name.clone(),
            text: String::from_utf8_lossy(bytes).into(),
        }
    }
}

impl<'a> Module<'a> {
    /// `kept` is what the capture has of it.
    pub fn of(
        shader: &'a ShaderReport,
        kept: Option<Vec<u8>>,
        symbols: Option<&Symbols>,
    ) -> Option<Self> {
        let found = || {
            symbols?
                .code_of(&shader.shader)
                .map(|it| (it.bytes, it.is_exact))
        };
        let (bytes, is_exact) = kept.map(|bytes| (bytes, true)).or_else(found)?;
        Some(Self {
            shader,
            bytes,
            is_exact,
        })
    }

    pub fn readable(&self) -> StageCode {
        let shader = &self.shader.shader;
        let sources = tickline_spirv::embedded_sources(&self.bytes, shader.entry_point.as_bytes())
            .into_iter();
        let mut code = StageCode {
            stage: shader.stage.clone(),
            hash: shader.hash.clone(),
            form: Form::Source,
            files: sources
                .map(|it| CodeFile {
                    path: it.path,
                    text: it.text,
                })
                .collect(),
            failure: None,
            constant_names: tickline_spirv::constant_names(&self.bytes),
        };
        if code.files.is_empty() {
            code.form = Form::Decompiled;
            match decompiler::glsl(&self.bytes, shader, &[]) {
                Ok(text) => code.files.push(CodeFile {
                    path: String::new(),
                    text,
                }),
                Err(error) => code.failure = Some(format!("{error:#}")),
            }
        }
        code
    }
}

/// Says which stages lack their exact code, and how to get it.
pub fn notes(report: &Report, pipeline: &PipelineReport, modules: &[Module<'_>]) -> Vec<String> {
    if pipeline.shaders.is_empty() {
        return vec![
            "The capture says nothing of its shaders. A new one with --shaders has their code."
                .into(),
        ];
    }
    let patched = modules.iter().filter(|module| !module.is_exact);
    let mut notes = Vec::from_iter(patched.map(|module| {
        format!(
            "The {} code is as --symbols has it. The program changed its declarations or its \
             capabilities before the driver saw it, and --shaders keeps that version.",
            module.shader.shader.stage
        )
    }));
    let lacks_code = |it: &&ShaderReport| {
        modules
            .iter()
            .all(|has| has.shader.shader.hash != it.shader.hash)
    };
    let Some(missing) = pipeline.shaders.iter().find(lacks_code) else {
        return notes;
    };
    let what = match modules {
        [] => "its code".into(),
        _ => format!("the {} code", missing.shader.stage),
    };
    let remedy = match &missing.origin {
        Some(origin) => format!("pass --symbols with the path of {}", origin.file),
        None => "pass --symbols with its .spv file or the binary that holds it".into(),
    };
    notes.push(if missing.shader.functions_hash.is_none() {
        format!("The capture lacks {what}, since the program gave the driver a binary or an identifier and no SPIR-V.")
    } else if report.settings.shaders {
        format!("--shaders had no room for {what}. To see it, {remedy}.")
    } else {
        format!("The capture lacks {what}. Capture with --shaders, or {remedy}.")
    });
    notes
}

/// `disassembly` is `None` if the user did not ask for it.
pub fn note_on_driver(
    report: &Report,
    pipeline: &PipelineReport,
    disassembly: Option<&[Disassembly]>,
) -> Option<String> {
    let has_asked_driver = report.settings.shaders || report.settings.level == Level::Verbose;
    let note = match disassembly {
        Some([]) if report.settings.shaders => "The driver showed no disassembly of it.",
        Some([]) => "The driver's disassembly needs a capture with --shaders.",
        None if !pipeline.listings.is_empty() => "--disassembly shows the driver's machine code.",
        _ if !pipeline.shader_statistics.is_empty() => return None,
        _ if has_asked_driver => "The driver gave no figures of it, such as registers and spills.",
        _ => {
            "With --shaders, a capture has the driver's figures too, such as registers and spills."
        }
    };
    Some(note.into())
}

/// It writes all of them or none, and prints their paths.
pub fn write_files(folder: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
    std::fs::create_dir_all(folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    let paths: Vec<PathBuf> = files.iter().map(|(name, _)| folder.join(name)).collect();
    paths
        .iter()
        .try_for_each(|path| new_file::ensure_name_is_free(path))?;
    for (path, (_, bytes)) in paths.iter().zip(files) {
        NewFile::create(path)?.keep_with(bytes)?;
    }
    for path in paths {
        writeln!(text::stdout(), "{}", inert(&path.to_string_lossy()))?;
    }
    Ok(())
}

pub fn file_names(pipeline: &PipelineReport, modules: &[Module<'_>]) -> Vec<String> {
    let mut counts = BTreeMap::<String, u32>::new();
    let names = modules.iter().map(|module| {
        // Both parts come from the capture, which anybody may have written.
        let stem = format!("{}-{}", short_id(&pipeline.id), module.shader.shader.stage);
        let stem = stem.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
        // A ray-tracing pipeline may have many shaders of one stage.
        let count = counts
            .entry(stem.clone())
            .and_modify(|it| *it += 1)
            .or_insert(1);
        match *count {
            1 => format!("{stem}.spv"),
            count => format!("{stem}-{count}.spv"),
        }
    });
    names.collect()
}
