//! Checks that a file has the form of a module. That is far short of validation, but it catches a
//! cut file and a file of another kind.

use crate::instructions::{self, is_spirv};
use spirv::Op;

/// The error completes "The file…".
pub fn check(code: &[u8]) -> Result<(), &'static str> {
    if !is_spirv(code) {
        return Err(
            "is not SPIR-V. GLSL has to have an ending such as .comp or .frag, and HLSL has to be compiled first",
        );
    }
    let last = instructions::all(code).last();
    if last.is_none_or(|it| it.end() != code.len() || it.opcode != Op::FunctionEnd) {
        return Err("is cut short or damaged");
    }
    let functions = Vec::from_iter(
        instructions::all(code)
            .filter(|it| it.opcode == Op::Function)
            .filter_map(|it| it.words().map(|[_, id]| id)),
    );
    let mut entry_points = instructions::before_functions(code)
        .filter(|it| it.opcode == Op::EntryPoint)
        .peekable();
    if entry_points.peek().is_none()
        || !entry_points.all(|it| it.words().is_some_and(|[_, id]| functions.contains(&id)))
    {
        return Err("has no entry point");
    }
    Ok(())
}

/// Splits a file that has one module, or the same shader for several versions of SPIR-V with the latest first.
/// The error is as for [`check`].
pub fn versions_in(mut file: &[u8]) -> Result<Vec<&[u8]>, &'static str> {
    let mut modules = Vec::new();
    while let Some(first) = crate::module_at_start_of(file).filter(|it| is_spirv(&file[it.len()..]))
    {
        modules.push(first);
        file = &file[first.len()..];
    }
    modules.push(file);
    modules.iter().try_for_each(|it| check(it))?;
    Ok(modules)
}
