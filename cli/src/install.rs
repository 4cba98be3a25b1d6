//! `tickline install` and `tickline uninstall`.

use crate::layer_files::LayerFiles;
use crate::platform;
use crate::text::inert;
use anyhow::{Context, Result};
use std::fs;
use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;
use tickline_control::{ENABLE_VARIABLE, LAYER_NAME};

#[derive(clap::Args, Default)]
pub struct Location {
    /// Use DIR/share, as in /usr/local, in place of the user's data folder
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
}

impl Location {
    pub fn data_folder(&self) -> Result<PathBuf> {
        let folder = self.prefix.as_ref().map(|prefix| prefix.join("share")).or_else(dirs::data_dir);
        Ok(std::path::absolute(folder.context("there is no home folder: give --prefix")?)?)
    }
}

pub fn install(location: &Location) -> Result<()> {
    let folder = location.data_folder()?;
    let files = LayerFiles::under(&folder);
    files.write_implicit()?;
    files.write_explicit()?;
    let shown = inert(&folder.to_string_lossy());
    writeln!(
        stdout(),
        "Installed the layer in {shown}.\nEnable it with {ENABLE_VARIABLE}=1 or VK_INSTANCE_LAYERS={LAYER_NAME}."
    )?;
    if !platform::loader_searches(&folder) {
        writeln!(stdout(), "The loader does not search there by itself: add {shown} to XDG_DATA_DIRS.")?;
    }
    Ok(())
}

pub fn uninstall(location: &Location) -> Result<()> {
    let folder = location.data_folder()?;
    let files = LayerFiles::under(&folder);
    let mut was_installed = false;
    // The manifests go first, so that the loader never finds one without its library.
    for file in [&files.implicit_manifest, &files.explicit_manifest, &files.library] {
        match fs::remove_file(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
        }
        was_installed = true;
        // This fails, as it should, at the first folder that holds anything else.
        let _ = file.ancestors().skip(1).take_while(|&parent| parent != folder).try_for_each(fs::remove_dir);
    }
    let outcome = if was_installed { "Removed the layer from" } else { "The layer is not installed in" };
    Ok(writeln!(stdout(), "{outcome} {}.", inert(&folder.to_string_lossy()))?)
}
