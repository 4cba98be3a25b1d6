//! The layer and its manifests, which the tool carries inside it.

use crate::output::new_file;
use crate::platform;
use anyhow::{Context, Result};
use std::fs;
use std::io::Write;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use tickline_control::journal::Library;
use tickline_control::{LAYER_NAME, LIBRARY_NAME};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer"));
/// This is empty unless it could be built.
const LIBRARY_32: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer_32"));
const IMPLICIT_MANIFEST: &str = include_str!("../../../manifest/VkLayer_tickline.json");
const EXPLICIT_MANIFEST: &str = include_str!("../../../manifest/VkLayer_tickline_explicit.json");

/// The layer's files under a folder that the loader searches.
pub struct LayerFiles {
    pub library: PathBuf,
    pub implicit_manifest: PathBuf,
    pub explicit_manifest: PathBuf,
    /// These two are for 32-bit programs.
    pub library_32: PathBuf,
    pub manifest_32: PathBuf,
}

impl LayerFiles {
    pub fn under(data_folder: &Path) -> Self {
        let libraries = data_folder.join("tickline");
        let manifest = |kind, name| data_folder.join("vulkan").join(kind).join(name);
        Self {
            library: libraries.join(LIBRARY_NAME),
            implicit_manifest: manifest("implicit_layer.d", "VkLayer_tickline.json"),
            explicit_manifest: manifest("explicit_layer.d", "VkLayer_tickline.json"),
            library_32: libraries.join("libVkLayer_tickline_32.so"),
            manifest_32: manifest("implicit_layer.d", "VkLayer_tickline_32.json"),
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
        let own = manifest(IMPLICIT_MANIFEST, &self.library)?;
        if has_32_bit_layer() {
            // A loader keeps only one layer of a name, and passes over a library of the other size.
            let mut narrow = manifest(IMPLICIT_MANIFEST, &self.library_32)?;
            narrow["layer"]["name"] = format!("{LAYER_NAME}_32").into();
            replace(&self.library_32, LIBRARY_32)?;
            replace(&self.manifest_32, format!("{narrow:#}\n").as_bytes())?;
        }
        replace(&self.implicit_manifest, format!("{own:#}\n").as_bytes())
    }

    pub fn write_explicit(&self) -> Result<()> {
        let own = manifest(EXPLICIT_MANIFEST, &self.library)?;
        replace(&self.explicit_manifest, format!("{own:#}\n").as_bytes())
    }

    pub fn has_own_library(&self) -> bool {
        fs::read(&self.library).is_ok_and(|library| library == LIBRARY)
    }
}

/// The library's path is relative to the manifest, so that the folder's own name need not be fit
/// for JSON.
fn manifest(template: &str, library: &Path) -> Result<serde_json::Value> {
    let mut manifest: serde_json::Value = serde_json::from_str(template)?;
    let name = library.file_name().unwrap_or_default().to_string_lossy();
    manifest["layer"]["library_path"] = ["..", "..", "tickline", &name]
        .join(MAIN_SEPARATOR_STR)
        .into();
    Ok(manifest)
}

pub fn has_32_bit_layer() -> bool {
    !LIBRARY_32.is_empty()
}

pub fn is_own(loaded: &Library) -> bool {
    [LIBRARY, LIBRARY_32]
        .into_iter()
        .any(|own| Library::hash_of(own, own.len() as u64).is_ok_and(|hash| hash == loaded.hash))
}

/// A hash of all that `run` unpacks.
pub fn hash() -> u64 {
    let [own, narrow] = [LIBRARY, LIBRARY_32].map(xxhash_rust::xxh3::xxh3_64);
    xxhash_rust::xxh3::xxh3_64_with_seed(IMPLICIT_MANIFEST.as_bytes(), own ^ narrow)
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
    let file = new_file::scratch_file_in(folder)?;
    platform::make_way_for(path);
    let written = file
        .as_file()
        .write_all(contents)
        .and_then(|()| file.persist(path));
    written.with_context(|| format!("cannot write {}", path.display()))
}
