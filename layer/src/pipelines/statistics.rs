//! Asks the driver what it made of a pipeline's shaders.

use crate::device::Calls;
use crate::raw;
use ash::vk;
use serde_json::Value;
use std::collections::BTreeMap;

/// By the executable's name, then the statistic's.
pub type ShaderStatistics = BTreeMap<String, BTreeMap<String, Value>>;

/// # Safety
/// The pipeline is live, and was created with the flag that captures statistics.
pub unsafe fn shader_statistics(calls: &Calls, pipeline: vk::Pipeline) -> ShaderStatistics {
    let Some(executables) = calls.executables else { return BTreeMap::new() };
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: by the contract. The functions are there only if their feature is enabled.
    let properties = enumerate(|count, out| unsafe { (executables.get_properties)(calls.device(), &info, count, out) });
    let describe = |(index, executable): (usize, &vk::PipelineExecutablePropertiesKHR<'_>)| {
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index as u32);
        // SAFETY: as above, and the index is one that the driver listed.
        let statistics =
            enumerate(|count, out| unsafe { (executables.get_statistics)(calls.device(), &info, count, out) });
        (
            raw::fixed_text(&executable.name),
            statistics.iter().map(|statistic| (raw::fixed_text(&statistic.name), value(statistic))).collect(),
        )
    };
    properties.iter().enumerate().map(describe).collect()
}

fn enumerate<T: Default + Clone>(call: impl Fn(&mut u32, *mut T) -> vk::Result) -> Vec<T> {
    let mut count = 0;
    let _ = call(&mut count, std::ptr::null_mut());
    let mut items = vec![T::default(); count as usize];
    let succeeded = count > 0 && call(&mut count, items.as_mut_ptr()).as_raw() >= 0;
    items.truncate(if succeeded { count as usize } else { 0 });
    items
}

fn value(statistic: &vk::PipelineExecutableStatisticKHR<'_>) -> Value {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: the format says which member of the union the driver wrote, and the rest of it was zeroed.
    unsafe {
        match statistic.format {
            Format::BOOL32 => (statistic.value.b32 != 0).into(),
            Format::INT64 => statistic.value.i64.into(),
            Format::FLOAT64 => statistic.value.f64.into(),
            _ => statistic.value.u64.into(),
        }
    }
}
