//! Finds the file that holds the symbols which were stripped from a binary, in the places where
//! debuggers look. Only this machine's disk is searched: no debuginfod server is asked.

use memmap2::Mmap;
use object::Object;
use std::path::{Path, PathBuf};

/// Distributions install their debug files below this.
const SYSTEM_FOLDER: &str = "/usr/lib/debug";

/// Returns it in hexadecimal, or nothing if the linker gave the binary none.
pub fn build_id(binary: &object::File<'_>) -> String {
    let id = binary.build_id().ok().flatten().unwrap_or_default();
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `path` is the binary's own, with no symbolic link in it.
pub fn find(path: &Path, binary: &object::File<'_>) -> Option<(PathBuf, Mmap)> {
    let id = build_id(binary);
    let by_id = (id.split_at_checked(2))
        .map(|(folder, name)| format!("{SYSTEM_FOLDER}/.build-id/{folder}/{name}.debug").into());
    let link = binary.gnu_debuglink().ok().flatten();
    let by_link = link.and_then(|(name, _)| linked_paths(path, name));
    // The debug file of another build would give wrong names.
    let is_of_this_build = |bytes: &[u8]| {
        if id.is_empty() {
            link.is_some_and(|(_, checksum)| crc32fast::hash(bytes) == checksum)
        } else {
            object::File::parse(bytes).is_ok_and(|file| build_id(&file) == id)
        }
    };
    let candidates = by_id.into_iter().chain(by_link.into_iter().flatten());
    candidates
        .filter(|candidate: &PathBuf| candidate != path)
        .find_map(|candidate| {
            let bytes = crate::map(&candidate).ok()?;
            is_of_this_build(&bytes).then_some((candidate, bytes))
        })
}

fn linked_paths(binary: &Path, name: &[u8]) -> Option<[PathBuf; 3]> {
    let name = Path::new(str::from_utf8(name).ok()?).file_name()?;
    let folder = binary.parent()?;
    let mirrored = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
    Some([folder.into(), folder.join(".debug"), mirrored].map(|folder| folder.join(name)))
}

/// Returns the file into which `dwz` has moved what a package's debug files have in common.
pub fn supplement(path: &Path, debug_file: &object::File<'_>) -> Option<Mmap> {
    let (name, id) = debug_file.gnu_debugaltlink().ok()??;
    let bytes = crate::map(&path.parent()?.join(str::from_utf8(name).ok()?)).ok()?;
    let is_of_this_build = object::File::parse(&bytes[..]).ok()?.build_id() == Ok(Some(id));
    is_of_this_build.then_some(bytes)
}
