//! Asks the driver what it made of a pipeline's shaders.

use super::CodeStore;
use crate::driver::{Calls, ExecutableCalls};
use crate::raw;
use ash::vk;
use serde_json::Value;
use tickline_capture::model::{Listing, ShaderStatistics, hash_text};
use xxhash_rust::xxh3::xxh3_64;

/// What the driver has said of a pipeline's executables.
#[derive(Clone, Default)]
pub struct Executables {
    pub statistics: ShaderStatistics,
    pub listings: Vec<Listing>,
}

impl Executables {
    /// With a store, it also gets each one's listing and keeps that there.
    ///
    /// # Safety
    /// The pipeline is live, and was created with the flag that captures statistics. With a store,
    /// it also has the flag that captures internal representations.
    pub unsafe fn of(calls: &Calls, pipeline: vk::Pipeline, store: Option<&CodeStore>) -> Self {
        let (mut all, device) = (Self::default(), calls.device());
        let Some(calls) = calls.executables else {
            return all;
        };
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
        // SAFETY: the caller passes a live pipeline, and `Calls` has the function only if its
        // feature is enabled
        // (VUID-vkGetPipelineExecutablePropertiesKHR-pipelineExecutableInfo-03270).
        let properties = raw::enumerate(|count, out| unsafe {
            (calls.get_properties)(device, &info, count, out)
        });
        for (index, executable) in properties.iter().enumerate() {
            let executable = raw::fixed_text(&executable.name);
            let info = vk::PipelineExecutableInfoKHR::default()
                .pipeline(pipeline)
                .executable_index(index as u32);
            // SAFETY: the caller knows that the pipeline captures statistics
            // (VUID-vkGetPipelineExecutableStatisticsKHR-pipeline-03274), and the index is one that
            // the driver listed.
            let statistics = raw::enumerate(|count, out| unsafe {
                (calls.get_statistics)(device, &info, count, out)
            });
            if let Some(store) = store
                // SAFETY: with a store, the caller knows that the pipeline has the flag for this.
                && let Some((name, text)) = unsafe { last_listing(calls, device, &info) }
            {
                let hash = xxh3_64(&text);
                store.keep(hash, &text);
                all.listings.push(Listing {
                    executable: executable.clone(),
                    name,
                    hash: hash_text(hash),
                });
            }
            let named = statistics
                .iter()
                .map(|it| (raw::fixed_text(&it.name), value(it)));
            all.statistics.insert(executable, named.collect());
        }
        all
    }
}

/// Drivers list an executable's forms in the order in which they made them, so the last is the
/// closest to what the GPU runs. Returns its name and its text.
///
/// # Safety
/// `info` is an executable of a live pipeline that captures internal representations
/// (VUID-vkGetPipelineExecutableInternalRepresentationsKHR-pipeline-03278).
unsafe fn last_listing(
    calls: ExecutableCalls,
    device: vk::Device,
    info: &vk::PipelineExecutableInfoKHR<'_>,
) -> Option<(String, Vec<u8>)> {
    // SAFETY: the caller passes a valid executable. With no place for the data, the driver gives
    // only each form's size.
    let mut forms = raw::enumerate(|count, out| unsafe {
        (calls.get_representations)(device, info, count, out)
    });
    let last = forms
        .iter()
        .rposition(|form| form.is_text != 0 && form.data_size > 1)?;
    let (mut text, mut count) = (vec![0u8; forms[last].data_size], forms.len() as u32);
    forms[last].p_data = text.as_mut_ptr().cast();
    // SAFETY: the array has `count` entries, and the one with a place for its data has the size
    // that it states.
    let result =
        unsafe { (calls.get_representations)(device, info, &mut count, forms.as_mut_ptr()) };
    text.truncate(text.iter().position(|&byte| byte == 0)?);
    (result.as_raw() >= 0 && !text.is_empty()).then(|| (raw::fixed_text(&forms[last].name), text))
}

fn value(statistic: &vk::PipelineExecutableStatisticKHR<'_>) -> Value {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: the format says which member of the union the driver wrote, and the rest of it was
    // zeroed.
    unsafe {
        match statistic.format {
            Format::BOOL32 => (statistic.value.b32 != 0).into(),
            Format::INT64 => statistic.value.i64.into(),
            Format::FLOAT64 => statistic.value.f64.into(),
            _ => statistic.value.u64.into(),
        }
    }
}
