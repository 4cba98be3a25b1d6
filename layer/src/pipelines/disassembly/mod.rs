//! Gets the disassembly for `--shaders`, without costing the program its caches.
//!
//! Mesa's drivers bypass all shader caches for a pipeline that captures internal representations.
//! So the program's own pipeline never does. The layer compiles a copy that does, once, and keeps
//! the text in a cache of its own for all later runs.

mod cache;
mod copy;

use super::executables::{self, Texts};
use super::{CodeStore, Executables, Known, Parts, RasterOrComputeInfo};
use crate::messages::say;
use crate::platform;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use cache::DiskCache;
use copy::PipelineCopy;
use std::sync::atomic::{AtomicBool, Ordering};
use tickline_capture::model::{Listing, ShaderStatistics, hash_text};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

/// The state of one device.
pub struct Disassembler {
    cache: Option<DiskCache>,
    /// Stands for the GPU and the build of its driver.
    driver_key: Vec<u8>,
    /// Some drivers have statistics and no disassembly. After one answer of that kind, they are not
    /// made to compile any more copies.
    driver_has_none: AtomicBool,
    has_told_user: AtomicBool,
}

/// What the driver says of a new pipeline.
#[derive(Default)]
pub struct Inspection {
    pub executables: Executables,
    /// The layer has compiled a copy for this, which made the program's call longer.
    pub needed_copy: bool,
}

impl Disassembler {
    pub fn new(device: &vk::PhysicalDeviceProperties) -> Self {
        let numbers = [device.vendor_id, device.device_id, device.driver_version];
        Self {
            cache: platform::user_cache_folder()
                .map(|it| DiskCache::new(it.join("tickline").join("disassembly"))),
            driver_key: [
                bytemuck::cast_slice(&numbers),
                &device.pipeline_cache_uuid[..],
            ]
            .concat(),
            driver_has_none: AtomicBool::new(false),
            has_told_user: AtomicBool::new(false),
        }
    }

    /// An entry has the text of all stages but the first `linked`. The statistics are part of the
    /// key, since they follow whatever else changes the code, such as a driver's options. RADV's
    /// include hashes of the whole create info and of the code.
    fn key(&self, parts: &Parts, linked: usize, statistics: &ShaderStatistics) -> u128 {
        let mut hasher = Xxh3::new();
        hasher.update(&self.driver_key);
        hasher.update(&parts.code_hash().to_le_bytes());
        hasher.update(&(linked as u64).to_le_bytes());
        hasher.update(&serde_json::to_vec(statistics).unwrap_or_default());
        hasher.digest128()
    }

    /// Returns the cached texts, or else those of `compile`.
    fn texts(
        &self,
        parts: &Parts,
        linked: usize,
        statistics: &ShaderStatistics,
        compile: impl FnOnce() -> Option<Texts>,
    ) -> Option<Texts> {
        if statistics.is_empty() || self.driver_has_none.load(Ordering::Relaxed) {
            return None;
        }
        let key = self.key(parts, linked, statistics);
        let cached = self.cache.as_ref().and_then(|cache| cache.get(key));
        let texts = cached.or_else(|| {
            let texts = compile()?;
            if let Some(cache) = &self.cache {
                cache.put(key, &texts);
            }
            if !texts.is_empty() {
                self.tell_user();
            }
            Some(texts)
        })?;
        if texts.is_empty() && !parts.is_library {
            self.driver_has_none.store(true, Ordering::Relaxed);
        }
        Some(texts)
    }

    fn tell_user(&self) {
        if !self.has_told_user.swap(true, Ordering::Relaxed) {
            let later = match &self.cache {
                Some(cache) => format!("Later runs look for it in {}", cache.folder().display()),
                None => "There is no home folder to keep it in".into(),
            };
            say(format_args!(
                "--shaders compiles each new pipeline a second time for its disassembly, so creating it takes longer in this run. {later}"
            ));
        }
    }
}

/// Asks the driver about a pipeline that the program has just made. A library keeps its listings
/// in its parts, for the pipelines that link it.
///
/// # Safety
/// The pipeline was made from this info, and the program's call has not returned yet. The device has
/// `pipelineExecutableInfo`.
pub unsafe fn inspect<I: RasterOrComputeInfo>(
    known: Known<'_>,
    info: &I,
    pipeline: vk::Pipeline,
    parts: &mut Parts,
) -> Inspection {
    let calls = known.calls;
    let keeps_code = known
        .pipelines
        .disassembler
        .as_ref()
        .zip(known.pipelines.code.as_ref());
    if parts.is_library && (keeps_code.is_none() || parts.stages.is_empty()) {
        return Inspection::default();
    }
    // SAFETY: the info and all that it names are valid until the program's call returns. Each
    // pipeline is asked only for what its flags had it capture.
    unsafe {
        let flags = info.flags();
        // The first `linked` stages have their libraries' code, and so their listings.
        let linked = if flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT) {
            parts.listings.clear();
            0
        } else {
            info.linked_stages(known)
        };
        let capture = match keeps_code {
            Some(_) => Flags::CAPTURE_STATISTICS | Flags::CAPTURE_INTERNAL_REPRESENTATIONS,
            None => Flags::CAPTURE_STATISTICS,
        };
        let copy = std::cell::OnceCell::new();
        let get_copy = || {
            let made = copy.get_or_init(|| PipelineCopy::of(known, *info, parts, capture));
            made.as_ref().map(PipelineCopy::handle)
        };
        // A pipeline that is to be stored as binaries could not be given the flag.
        let with_statistics = match flags.contains(Flags::CAPTURE_STATISTICS) {
            true => Some(pipeline),
            false => get_copy(),
        };
        let statistics = with_statistics
            .map(|it| executables::statistics(calls, it))
            .unwrap_or_default();
        let listings =
            keeps_code
                .filter(|_| parts.stages.len() > linked)
                .and_then(|(disassembler, store)| {
                    let compile = || Some(executables::texts(calls, get_copy()?));
                    Some(keep(
                        disassembler.texts(parts, linked, &statistics, compile)?,
                        store,
                    ))
                });
        parts.listings.extend(listings.into_iter().flatten());
        parts
            .listings
            .retain(|it| statistics.contains_key(&it.executable));
        Inspection {
            executables: Executables {
                statistics,
                listings: parts.listings.clone(),
            },
            needed_copy: copy.get().is_some_and(Option::is_some),
        }
    }
}

/// Puts the texts where the collector finds them if the pipeline runs.
fn keep(texts: Texts, store: &CodeStore) -> Vec<Listing> {
    let listing = |(executable, (name, text)): (String, (String, String))| {
        let hash = xxh3_64(text.as_bytes());
        store.keep(hash, text.as_bytes());
        Listing {
            executable,
            name,
            hash: hash_text(hash),
        }
    };
    texts.into_iter().map(listing).collect()
}
