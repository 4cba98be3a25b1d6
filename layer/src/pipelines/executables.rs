//! Asks the driver what it made of a pipeline's shaders.

use super::{PipelineInfo, pipeline_binaries};
use crate::driver::{Calls, ExecutableCalls};
use crate::raw;
use ash::vk;
use bumpalo::Bump;
use serde_json::Value;
use std::collections::BTreeMap;
use tickline_capture::model::{Listing, SUBGROUP_SIZE, ShaderStatistics};

/// What the driver has said of a pipeline's executables.
#[derive(Clone, Default)]
pub struct Executables {
    pub statistics: ShaderStatistics,
    pub listings: Vec<Listing>,
}

/// For each executable's name, the driver's name for its last form, and that form's text.
pub type Texts = BTreeMap<String, (String, String)>;

/// Has the driver keep the pipeline's statistics. That changes the key in its caches, but it still
/// uses them, which it would not if it were asked for internal representations too.
///
/// # Safety
/// The info is valid, and is used only while the arena lasts. The device has
/// `pipelineExecutableInfo`.
pub unsafe fn ask_for_statistics(info: &mut impl PipelineInfo, arena: &Bump) {
    // SAFETY: the caller's info is valid.
    unsafe {
        if !pipeline_binaries::are_involved(info) {
            let flags = info.flags() | vk::PipelineCreateFlags2KHR::CAPTURE_STATISTICS;
            // If the flags are out of reach, the pipeline goes without statistics.
            let _ = info.set_flags(flags, arena);
        }
    }
}

/// # Safety
/// The pipeline is live, and was created with the flag that captures statistics
/// (VUID-vkGetPipelineExecutableStatisticsKHR-pipeline-03274).
pub unsafe fn statistics(calls: &Calls, pipeline: vk::Pipeline) -> ShaderStatistics {
    // SAFETY: the caller knows that the pipeline is live and captures statistics.
    unsafe {
        of_each(calls, pipeline, |functions, info, properties| {
            let statistics = raw::enumerate(|count, out| {
                (functions.get_statistics)(calls.device(), info, count, out)
            });
            let named = statistics
                .iter()
                .map(|it| (raw::fixed_text(&it.name), value(it)));
            let size = Some(properties.subgroup_size).filter(|&size| size > 0);
            Some(
                named
                    .chain(size.map(|size| (SUBGROUP_SIZE.into(), size.into())))
                    .collect(),
            )
        })
    }
}

/// # Safety
/// The pipeline is live, and all its shaders were compiled with the flag that captures internal
/// representations. RADV crashes on one that was not.
pub unsafe fn texts(calls: &Calls, pipeline: vk::Pipeline) -> Texts {
    // SAFETY: the caller knows that the pipeline is live and captures them.
    unsafe {
        of_each(calls, pipeline, |functions, info, _| {
            last_listing(functions, calls.device(), info)
        })
    }
}

/// Returns the answers of `ask`, by the names of the executables.
///
/// # Safety
/// The pipeline is live.
unsafe fn of_each<T>(
    calls: &Calls,
    pipeline: vk::Pipeline,
    ask: impl Fn(
        ExecutableCalls,
        &vk::PipelineExecutableInfoKHR<'_>,
        &vk::PipelineExecutablePropertiesKHR<'_>,
    ) -> Option<T>,
) -> BTreeMap<String, T> {
    let Some(functions) = calls.executables else {
        return BTreeMap::new();
    };
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the caller passes a live pipeline, and `Calls` has the function only if its feature is
    // enabled (VUID-vkGetPipelineExecutablePropertiesKHR-pipelineExecutableInfo-03270).
    let all = raw::enumerate(|count, out| unsafe {
        (functions.get_properties)(calls.device(), &info, count, out)
    });
    let answer = |(index, properties): (u32, &vk::PipelineExecutablePropertiesKHR<'_>)| {
        let info = vk::PipelineExecutableInfoKHR::default()
            .pipeline(pipeline)
            .executable_index(index);
        Some((
            raw::fixed_text(&properties.name),
            ask(functions, &info, properties)?,
        ))
    };
    (0..).zip(&all).filter_map(answer).collect()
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
) -> Option<(String, String)> {
    // SAFETY: the caller passes a valid executable. With no place for the data, the driver gives
    // only each form's size.
    let mut forms = raw::enumerate(|count, out| unsafe {
        (calls.get_representations)(device, info, count, out)
    });
    let last = forms
        .iter()
        .rposition(|form| form.is_text != 0 && form.data_size > 1)?;
    let mut text = vec![0u8; forms[last].data_size];
    let mut count = forms.len() as u32;
    forms[last].p_data = text.as_mut_ptr().cast();
    // SAFETY: the array has `count` entries, and the one with a place for its data has the size
    // that it states.
    let result =
        unsafe { (calls.get_representations)(device, info, &mut count, forms.as_mut_ptr()) };
    text.truncate(text.iter().position(|&byte| byte == 0)?);
    (result.as_raw() >= 0 && !text.is_empty()).then(|| {
        (
            raw::fixed_text(&forms[last].name),
            String::from_utf8_lossy(&text).into(),
        )
    })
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
