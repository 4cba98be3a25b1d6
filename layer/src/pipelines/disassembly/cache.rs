//! The disassembly of earlier runs, in a file for each pipeline.
//!
//! Any number of processes may share the folder, and the user may delete it at any time. Whatever
//! cannot be read counts as a miss.

use crate::pipelines::executables::Texts;
use crate::platform::{self, Descriptors};
use crossbeam_queue::ArrayQueue;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;
use tickline_control::seccomp::Calls;

/// Past this size, the files that were used longest ago are deleted.
const FOLDER_BYTES: u64 = 1 << 30;
/// The folder's size is checked at a device's first write, and again after this many bytes.
const BYTES_BETWEEN_CHECKS: u64 = 64 << 20;
/// A larger entry is not worth the program's memory.
const LARGEST_ENTRY: usize = platform::within_address_space(256 << 20);

pub struct DiskCache {
    folder: PathBuf,
    written_bytes: AtomicU64,
}

impl DiskCache {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            written_bytes: AtomicU64::new(0),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn get(&self, key: u128) -> Option<Texts> {
        let path = self.path(key);
        let file = with_own_descriptors(move || read_and_touch(&path))?;
        let (checksum, packed) = file.split_first_chunk()?;
        let (size, block) = lz4_flex::block::uncompressed_size(packed).ok()?;
        if *checksum != checksum_of(packed) || size > LARGEST_ENTRY {
            return None;
        }
        let json = lz4_flex::decompress(block, size).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub fn put(&self, key: u128, texts: &Texts) {
        let packed =
            lz4_flex::compress_prepend_size(&serde_json::to_vec(texts).unwrap_or_default());
        let file = [&checksum_of(&packed)[..], &packed].concat();
        let size = file.len() as u64;
        let before = self.written_bytes.fetch_add(size, Ordering::Relaxed);
        let is_check_due =
            before == 0 || before / BYTES_BETWEEN_CHECKS < (before + size) / BYTES_BETWEEN_CHECKS;
        let folder = self.folder.clone();
        let path = self.path(key);
        with_own_descriptors(move || {
            platform::create_private_folder(&folder)?;
            if is_check_due {
                shrink(&folder, FOLDER_BYTES)?;
            }
            fs::write(path, file)
        });
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }
}

/// The checksum exposes a file that another process is still writing, or that a full disk cut short.
fn checksum_of(bytes: &[u8]) -> [u8; 8] {
    xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes()
}

fn read_and_touch(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let _ = file.set_modified(SystemTime::now());
    Ok(bytes)
}

/// Keeps the most recently used files that fit in that size.
fn shrink(folder: &Path, most_bytes: u64) -> io::Result<()> {
    let mut files = Vec::from_iter(fs::read_dir(folder)?.filter_map(|entry| {
        let entry = entry.ok()?;
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    }));
    files.sort_unstable();
    let mut total = 0;
    for (_, size, path) in files.into_iter().rev() {
        total += size;
        if total > most_bytes {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// Does file work where the program sees neither its descriptors nor its signals, and waits for it.
fn with_own_descriptors<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Option<T> {
    if !platform::seccomp::allows(Calls::Cache) {
        return None;
    }
    let result = Arc::new(ArrayQueue::new(1));
    let theirs = result.clone();
    let run = move || drop(theirs.push(work().ok()));
    platform::spawn(c"tickline-cache", Descriptors::Own, run)
        .ok()?
        .join();
    result.pop()?
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn a_damaged_file_is_a_miss_and_the_least_recently_used_go_first() {
        let folder = std::env::temp_dir().join(format!("tickline-cache-{}", std::process::id()));
        let cache = DiskCache::new(folder.clone());
        let texts = Texts::from([("compute".into(), ("Assembly".into(), "s_endpgm".into()))]);
        for key in 0..3 {
            cache.put(key, &texts);
            let file = File::options().write(true).open(cache.path(key)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(key as u64))
                .unwrap();
        }
        assert_eq!(cache.get(0), Some(texts));
        let bytes = fs::read(cache.path(0)).unwrap();
        shrink(&folder, 2 * bytes.len() as u64).unwrap();
        assert_eq!(
            [0, 1, 2].map(|key| cache.get(key).is_some()),
            [true, false, true]
        );
        fs::write(cache.path(0), &bytes[..bytes.len() - 1]).unwrap();
        assert_eq!(cache.get(0), None);
        fs::remove_dir_all(folder).unwrap();
    }
}
