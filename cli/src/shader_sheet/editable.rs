//! Makes GLSL of a module that compiles as it is, and can take the module's place.

use super::code::Module;
use super::compiler::{Compiler, Glsl, ending_of_stage};
use super::decompiler;
use anyhow::{Context, Result, anyhow};
use std::path::Path;
use tickline_capture::model::Shader;
use tickline_spirv::Interface;

/// Returns the text, and what is wrong with it if that is known. The module's own source comes first, then the
/// decompiled code, and then that with the pipeline's constants in it.
pub fn glsl(module: &Module<'_>, compiler: Option<&Compiler>) -> Result<(String, Option<String>)> {
    let (code, shader) = (&module.bytes, &module.shader.shader);
    let decompiled = || decompiler::glsl(code, shader, &[]);
    let with_constants = || {
        decompiler::glsl(
            &tickline_spirv::with_fixed_constants(code, &|id| bits_of_constant(shader, id)),
            shader,
            &[],
        )
    };
    let Some(compiler) = compiler else {
        return Ok((
            if tickline_spirv::computes_constants(code) {
                with_constants()
            } else {
                decompiled()
            }?,
            None,
        ));
    };
    let forms: [&dyn Fn() -> Result<String>; 3] =
        [&|| own_source(code, shader), &decompiled, &with_constants];
    let mut latest = Err(anyhow!("it has no form"));
    for form in forms {
        latest = form().map(|text| {
            let fault = check(compiler, &text, module)
                .err()
                .map(|it| it.to_string());
            (text, fault)
        });
        if matches!(latest, Ok((_, None))) {
            break;
        }
    }
    latest
}

/// The macros that a source was compiled with are not in it, so it must depend on none.
fn own_source(code: &[u8], shader: &Shader) -> Result<String> {
    let sources = tickline_spirv::embedded_sources(code, shader.entry_point.as_bytes());
    let [source] = &sources[..] else {
        anyhow::bail!("it has no single source")
    };
    // glslang puts its options and a line directive ahead of the text.
    let lines = source
        .text
        .lines()
        .skip_while(|it| it.starts_with("// OpModuleProcessed") || *it == "#line 1");
    let has_conditions = lines.clone().any(|it| {
        it.trim_start()
            .strip_prefix('#')
            .is_some_and(|it| it.trim_start().starts_with("if"))
    });
    anyhow::ensure!(!has_conditions, "its source has conditions");
    Ok(lines.flat_map(|it| [it, "\n"]).collect())
}

fn bits_of_constant(shader: &Shader, id: u32) -> Option<u32> {
    let value = shader.constants.get(&id.to_string())?;
    match value.is_f64() {
        true => value.as_f64().map(|it| (it as f32).to_bits()),
        false => shader.constant(id),
    }
}

fn check(compiler: &Compiler, text: &str, module: &Module<'_>) -> Result<()> {
    let shader = &module.shader.shader;
    let ending = ending_of_stage(&shader.stage);
    let compiled = compiler.like(
        &Glsl {
            path: Path::new(&shader.stage),
            ending,
            text,
        },
        &module.bytes,
    )?;
    let is_own = |it: &Interface| {
        Some(it.model) == tickline_spirv::model_of_stage(&shader.stage)
            && it.entry_point == shader.entry_point.as_bytes()
    };
    let original = Interface::of_each_entry_point(&module.bytes)
        .into_iter()
        .find(is_own);
    let (new, original) = Interface::of_each_entry_point(&compiled)
        .pop()
        .zip(original)
        .context("it has no entry point")?;
    new.fits_in_place_of(&original)
        .map_err(|cause| anyhow!("it {cause}"))
}
