//! `tickline shader`.

use crate::capture_file::CaptureFile;
use crate::flags::pipeline;
use crate::flags::symbols::SymbolFlags;
use crate::output::terminal::Screen;
use crate::output::text;
use crate::shader_sheet::code::{self, Disassembly, Module};
use crate::shader_sheet::compiler::{Compiler, ending_of_stage};
use crate::shader_sheet::{Document, editable, heat, layout, modules_of};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use tickline_capture::model::short_id;

#[derive(clap::Args)]
pub struct Arguments {
    capture: PathBuf,
    /// The pipeline's id or title, or a start of either that no other has
    id: String,
    /// Print JSON, for scripts
    #[arg(long, conflicts_with = "files")]
    json: bool,
    /// Print the whole code with its counts. Without counts it is always printed
    #[arg(long, conflicts_with = "files")]
    code: bool,
    /// Show the driver's machine code too. The capture must have been made with --shaders
    #[arg(long, conflicts_with = "files")]
    disassembly: bool,
    /// Write a .spv file for each stage into this folder, and print their paths
    #[arg(long, value_name = "DIR", group = "files")]
    spirv: Option<PathBuf>,
    /// The same as GLSL that compiles as it is, to edit for `tickline try`
    #[arg(long, value_name = "DIR", group = "files")]
    glsl: Option<PathBuf>,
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
    if let Some(folder) = arguments.spirv.as_ref().or(arguments.glsl.as_ref()) {
        let notes = code::notes(report, pipeline, &modules);
        ensure!(
            !modules.is_empty(),
            "there is no code to write. {}",
            notes.join(" ")
        );
        notes.iter().for_each(|note| text::say(note));
        let names = code::file_names(pipeline, &modules);
        let files = match arguments.glsl {
            Some(_) => glsl_files(&names, &modules)?,
            None => names
                .into_iter()
                .zip(modules.into_iter().map(|it| it.bytes))
                .collect(),
        };
        code::write_files(folder, &files)?;
        if arguments.glsl.is_some() {
            text::say(&format!(
                "edit a file, and then run `tickline try {} FILE -- PROGRAM`",
                short_id(&pipeline.id)
            ));
        }
        return Ok(());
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
    let next = match (modules.is_empty(), &pipeline.kind[..]) {
        (_, "ray_tracing") => None,
        (true, "graphics") => Some(
            "`tickline try ID --what-if -- PROGRAM` says whether vertices, shading or blending take its time.",
        ),
        (true, _) => None,
        (false, "graphics") => Some(
            "--glsl DIR writes its code, and `tickline try ID FILE -- PROGRAM` measures an edit of that. With --what-if in place of a file, it says whether vertices, shading or blending take the time.",
        ),
        (false, _) => Some(
            "--glsl DIR writes its code, and `tickline try ID FILE -- PROGRAM` measures an edit of that.",
        ),
    };
    document.notes.extend(
        next.filter(|_| !arguments.json)
            .map(|it| it.replace(" ID ", &format!(" {} ", short_id(&pipeline.id)))),
    );
    if arguments.json {
        return text::print_json(&document);
    }
    let mut screen = Screen::for_stdout();
    layout::write(&mut screen, report, &document);
    Ok(screen.print()?)
}

/// The names are those of the modules' own files.
fn glsl_files(names: &[String], modules: &[Module<'_>]) -> Result<Vec<(String, Vec<u8>)>> {
    let compiler = Compiler::find().ok();
    let file = |(name, module): (&String, &Module<'_>)| {
        let stage = &module.shader.shader.stage;
        let name = format!(
            "{}.{}",
            name.trim_end_matches(".spv"),
            ending_of_stage(stage)
        );
        let (glsl, fault) = editable::glsl(module, compiler.as_ref())
            .with_context(|| format!("the {stage} shader cannot be decompiled"))?;
        fault.inspect(|it| {
            text::say(&format!(
                "{name} needs mending before it can take the shader's place: {it}"
            ))
        });
        Ok((name, glsl.into_bytes()))
    };
    names.iter().zip(modules).map(file).collect()
}
