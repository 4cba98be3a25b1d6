//! `--symbols`, which every command that reads a capture takes.

use crate::capture_file::cannot_read;
use crate::output::text;
use anyhow::{Context, Result};
use std::io::ErrorKind;
use std::path::PathBuf;
use tickline_symbols::Symbols;

#[derive(clap::Args)]
pub struct SymbolFlags {
    /// Look for names in this binary or .spv file, or in a folder of them. Repeatable
    #[arg(long = "symbols", value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl SymbolFlags {
    /// Returns `None` without the flag. A file that is there but of no use costs only some names.
    pub fn load(&self) -> Result<Option<Symbols>> {
        let mut symbols = Symbols::default();
        for path in &self.paths {
            match symbols.add(path) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    text::say(&format!(
                        "--symbols passes over {}: {error}",
                        path.display()
                    ));
                }
                added => added.with_context(|| cannot_read(path))?,
            }
        }
        Ok((!self.paths.is_empty()).then_some(symbols))
    }
}
