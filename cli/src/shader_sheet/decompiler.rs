//! Turns SPIR-V into GLSL with SPIRV-Cross.
//!
//! That library trusts its input, and a malformed module can crash it or keep it busy for ever. So
//! it runs in a process of its own.

use anyhow::{Context, Result, bail};
use spirv_cross2::compile::CompilableTarget;
use spirv_cross2::compile::glsl::GlslVersion;
use spirv_cross2::spirv::ExecutionModel;
use spirv_cross2::targets::Glsl;
use spirv_cross2::{Compiler, Module};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};
use tickline_capture::model::Shader;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// Print a line directive wherever the module has a line
    #[arg(long)]
    lines: bool,
    stage: String,
    entry_point: String,
}

/// `flags` are those of the hidden command.
pub fn glsl(code: &[u8], shader: &Shader, flags: &[&str]) -> Result<String> {
    let code = &tickline_spirv::with_folded_workgroup_sizes(code, &|id| shader.constant(id));
    let mut input = tempfile::tempfile()?;
    let output = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    input.write_all(&tickline_spirv::without_keywords_as_names(code))?;
    input.rewind()?;
    let mut child = Command::new(std::env::current_exe()?)
        .arg("decompile")
        .args(flags)
        .args(["--", &shader.stage, &shader.entry_point])
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(errors.try_clone()?)
        .spawn()
        .context("the decompiler did not start")?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if started.elapsed() > TIME_LIMIT {
            child.kill().and_then(|()| child.wait())?;
            bail!("the decompiler took over {TIME_LIMIT:?}");
        }
        std::thread::sleep(POLL);
    };
    match status.code() {
        Some(0) => text_of(output),
        Some(2) => bail!(
            "{}",
            text_of(errors)?.trim().trim_start_matches("tickline: ")
        ),
        _ => bail!("the decompiler crashed ({status})"),
    }
}

fn text_of(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The hidden `decompile` command, which runs in the child process.
pub fn run(
    Arguments {
        lines,
        stage,
        entry_point,
    }: &Arguments,
) -> Result<()> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let mut compiler = Compiler::<Glsl>::new(Module::from_words(&words))?;
    if let Some(model) = execution_model(stage) {
        compiler.set_entry_point(entry_point.as_str(), model)?;
    }
    let mut options = Glsl::options();
    options.version = GlslVersion::Glsl460;
    options.vulkan_semantics = true;
    options.common.emit_line_directives = *lines;
    Ok(write!(io::stdout(), "{}", compiler.compile(&options)?)?)
}

fn execution_model(stage: &str) -> Option<ExecutionModel> {
    Some(match stage {
        "vertex" => ExecutionModel::Vertex,
        "tessellation_control" => ExecutionModel::TessellationControl,
        "tessellation_evaluation" => ExecutionModel::TessellationEvaluation,
        "geometry" => ExecutionModel::Geometry,
        "fragment" => ExecutionModel::Fragment,
        "compute" => ExecutionModel::GLCompute,
        "raygen" => ExecutionModel::RayGenerationKHR,
        "any_hit" => ExecutionModel::AnyHitKHR,
        "closest_hit" => ExecutionModel::ClosestHitKHR,
        "miss" => ExecutionModel::MissKHR,
        "intersection" => ExecutionModel::IntersectionKHR,
        "callable" => ExecutionModel::CallableKHR,
        "task" => ExecutionModel::TaskEXT,
        "mesh" => ExecutionModel::MeshEXT,
        _ => return None,
    })
}
