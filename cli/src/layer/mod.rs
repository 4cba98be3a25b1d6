//! Puts the layer that the tool carries where the Vulkan loader finds it.

mod files;
mod platform;

pub use files::{LayerFiles, is_own, replace};
pub use platform::*;

use crate::output::new_file;
use anyhow::{Context, Result, anyhow, ensure};
use std::path::{Path, PathBuf};
use tickline_control::platform::{make_private, shared_temporary_folder};

/// Returns a folder for the loader to search, named by the layer's hash so that versions never mix.
pub fn unpack() -> Result<PathBuf> {
    let name = format!("layer-{:016x}", files::hash());
    let in_cache = dirs::cache_dir()
        .context("there is no cache folder")
        .and_then(|cache| unpack_into(&cache.join("tickline").join(&name)));
    in_cache.or_else(|cache_error| {
        let temporary = shared_temporary_folder();
        let in_temporary = make_private(&temporary).map_err(Into::into).and_then(|()| unpack_into(&temporary.join(&name)));
        in_temporary.map_err(|error| anyhow!("cannot unpack the layer: {cache_error:#}, and {error:#}. XDG_CACHE_HOME chooses another place"))
    })
}

fn unpack_into(folder: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let files = LayerFiles::under(&folder);
    files.write_implicit()?;
    if platform::RUN_NEEDS_EXPLICIT_MANIFEST {
        files.write_explicit()?;
    }
    // An earlier run may have left the files, but each run's journal goes here too.
    new_file::scratch_file_in(&folder)?;
    ensure!(
        !platform::forbids_libraries(&folder),
        "{} is on a file system that is mounted noexec",
        folder.display()
    );
    Ok(folder)
}
