//! `tickline install` and `tickline uninstall`.

use crate::layer::{self, LayerFiles};
use crate::output::text::{inert, stdout};
use anyhow::{Context, Result};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use tickline_control::{ENABLE_VARIABLE, LAYER_NAME};

#[derive(clap::Args, Default)]
pub struct Location {
    /// Use DIR/share, as in /usr/local, in place of the user's data folder
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// For all users of the machine. This needs an administrator
    #[arg(long)]
    machine: bool,
}

impl Location {
    pub fn data_folder(&self) -> Result<PathBuf> {
        let folder = self
            .prefix
            .as_ref()
            .map(|prefix| prefix.join("share"))
            .or_else(|| layer::data_folder(self.machine));
        Ok(std::path::absolute(
            folder.context("there is no home folder: give --prefix")?,
        )?)
    }
}

/// For each file, how many of the folders above it `install` had to make. `uninstall` removes no
/// others.
fn read_receipt(files: &LayerFiles) -> Option<[usize; 3]> {
    serde_json::from_slice(&fs::read(receipt_path(files)).ok()?).ok()
}

fn receipt_path(files: &LayerFiles) -> PathBuf {
    files.library.with_file_name("folders-made.json")
}

pub fn install(location: &Location) -> Result<()> {
    let folder = location.data_folder()?;
    let files = LayerFiles::under(&folder);
    let mut made = read_receipt(&files).unwrap_or_default();
    for (made, file) in made.iter_mut().zip(files.all()) {
        *made = file
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists())
            .count()
            .max(*made);
    }
    files.write_implicit()?;
    files.write_explicit()?;
    layer::replace(
        &receipt_path(&files),
        serde_json::to_string(&made)?.as_bytes(),
    )?;
    let advice = layer::register_layer(&folder, location.machine)?;
    let shown = inert(&folder.to_string_lossy());
    writeln!(
        stdout(),
        "Installed the layer in {shown}.\nEnable it with {ENABLE_VARIABLE}=1 or VK_INSTANCE_LAYERS={LAYER_NAME}."
    )?;
    if let Some(advice) = advice {
        writeln!(stdout(), "{}", inert(&advice))?;
    }
    Ok(())
}

pub fn uninstall(location: &Location) -> Result<()> {
    let folder = location.data_folder()?;
    let files = LayerFiles::under(&folder);
    let mut was_installed = false;
    let made = read_receipt(&files).unwrap_or_default();
    layer::unregister_layer(&folder, location.machine)?;
    for file in [&files.manifest_32, &files.library_32, &receipt_path(&files)] {
        let _ = fs::remove_file(file);
    }
    for (file, made) in files.all().into_iter().zip(made) {
        match fs::remove_file(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => {
                was_installed |= removed
                    .map(|()| true)
                    .with_context(|| format!("cannot remove {}", file.display()))?
            }
        }
        // This fails, as it should, for a folder that holds anything else.
        for folder in file.ancestors().skip(1).take(made) {
            let _ = fs::remove_dir(folder);
        }
    }
    let outcome = if was_installed {
        "Removed the layer from"
    } else {
        "The layer is not installed in"
    };
    Ok(writeln!(
        stdout(),
        "{outcome} {}.",
        inert(&folder.to_string_lossy())
    )?)
}
