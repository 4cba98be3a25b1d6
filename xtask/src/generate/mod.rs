//! Writes the committed files that derive from `vk.xml` or from the table of settings.

mod actions;
mod extensions;
mod handlers;
mod hooks;
mod manifests;
mod names;
mod registry;
mod structures;

use anyhow::{Context, Result, ensure};
use registry::Registry;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Write,
    /// Fail if a committed file differs from what would be written.
    Check,
}

pub fn run(root: &Path, vk_xml: &Path, mode: Mode) -> Result<()> {
    let text = std::fs::read_to_string(vk_xml)
        .with_context(|| format!("cannot read {}", vk_xml.display()))?;
    let document = roxmltree::Document::parse(&text)?;
    let registry = Registry::new(&document)?;
    let actions = actions::all(&registry);
    let rust = |about: &str, code: String| {
        format!(
            "//! {about}\n//!\n//! Written by `cargo xtask generate` from vk.xml {}. Do not edit.\n\n{code}",
            registry.version
        )
    };
    let sources = hooks::sources(&registry, &actions)?;
    let files = [
        (
            "layer/src/generated/tables.rs",
            rust("The dispatch tables.", sources.tables),
        ),
        (
            "layer/src/loader/generated_hooks.rs",
            rust("The hooks.", sources.hooks),
        ),
        (
            "layer/src/generated/actions.rs",
            rust("The commands that are timed.", actions::source(&actions)),
        ),
        (
            "layer/src/generated/structures.rs",
            rust(
                "The sizes of chained structures.",
                structures::source(&registry)?,
            ),
        ),
        (
            "layer/src/generated/extensions.rs",
            rust(
                "What is known of extensions.",
                extensions::source(&registry),
            ),
        ),
        (
            "capture/src/vulkan/generated.rs",
            rust(
                "Names and sizes.",
                names::source(&registry, document.root_element()),
            ),
        ),
        (
            "manifest/VkLayer_tickline.json",
            manifests::implicit(&registry.version),
        ),
        (
            "manifest/VkLayer_tickline_explicit.json",
            manifests::explicit(&registry.version),
        ),
    ];
    for (path, contents) in files {
        match mode {
            Mode::Write => std::fs::write(root.join(path), contents)?,
            Mode::Check => ensure!(
                std::fs::read_to_string(root.join(path))
                    .is_ok_and(|committed| committed == contents),
                "{path} is stale: run `cargo xtask generate`"
            ),
        }
    }
    Ok(())
}
