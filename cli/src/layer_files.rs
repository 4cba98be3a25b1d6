//! The layer and its manifests, which the tool carries inside it.

use crate::{new_file, platform};
use anyhow::{Context, Result, anyhow, ensure};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use tickline_control::LIBRARY_NAME;
use tickline_control::platform::{make_private, shared_temporary_folder};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer"));
const IMPLICIT_MANIFEST: &str = include_str!("../../manifest/VkLayer_tickline.json");
const EXPLICIT_MANIFEST: &str = include_str!("../../manifest/VkLayer_tickline_explicit.json");

/// The layer's files under a folder that the loader searches.
pub struct LayerFiles {
    pub library: PathBuf,
    pub implicit_manifest: PathBuf,
    pub explicit_manifest: PathBuf,
}

impl LayerFiles {
    pub fn under(data_folder: &Path) -> Self {
        Self {
            library: data_folder.join("tickline").join(LIBRARY_NAME),
            implicit_manifest: data_folder.join("vulkan/implicit_layer.d/VkLayer_tickline.json"),
            explicit_manifest: data_folder.join("vulkan/explicit_layer.d/VkLayer_tickline.json"),
        }
    }

    /// The manifests come first, so that removing them in this order never leaves one without its
    /// library.
    pub fn all(&self) -> [&Path; 3] {
        [
            &self.implicit_manifest,
            &self.explicit_manifest,
            &self.library,
        ]
    }

    pub fn write_implicit(&self) -> Result<()> {
        replace(&self.library, LIBRARY)?;
        replace(&self.implicit_manifest, &self.manifest(IMPLICIT_MANIFEST)?)
    }

    pub fn write_explicit(&self) -> Result<()> {
        replace(&self.explicit_manifest, &self.manifest(EXPLICIT_MANIFEST)?)
    }

    pub fn has_own_library(&self) -> bool {
        fs::read(&self.library).is_ok_and(|library| library == LIBRARY)
    }

    fn manifest(&self, template: &str) -> Result<Vec<u8>> {
        let mut manifest: serde_json::Value = serde_json::from_str(template)?;
        // Relative to the manifest, so that the folder's own name need not be fit for JSON.
        manifest["layer"]["library_path"] = format!("../../tickline/{LIBRARY_NAME}").into();
        Ok(format!("{manifest:#}\n").into())
    }
}

pub fn library_hash() -> u64 {
    xxhash_rust::xxh3::xxh3_64(LIBRARY)
}

/// Returns a folder for the loader to search, named by the layer's hash so that versions never mix.
pub fn unpack() -> Result<PathBuf> {
    let hash = xxhash_rust::xxh3::xxh3_64_with_seed(IMPLICIT_MANIFEST.as_bytes(), library_hash());
    let name = format!("layer-{hash:016x}");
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
    LayerFiles::under(&folder).write_implicit()?;
    // An earlier run may have left the files, but each run's journal goes here too.
    new_file::scratch_file_in(&folder)?;
    ensure!(
        !platform::forbids_libraries(&folder),
        "{} is on a file system that is mounted noexec",
        folder.display()
    );
    Ok(folder)
}

/// By renaming, so that a program which has the old file mapped is not disturbed, and none ever
/// sees half a file.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let folder = new_file::folder_of(path);
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    let mut file = new_file::scratch_file_in(folder)?;
    let written = file
        .write_all(contents)
        .and_then(|()| file.persist(path).map_err(|error| error.error));
    written
        .map(drop)
        .with_context(|| format!("cannot write {}", path.display()))
}
