//! Asks the driver what it made of a pipeline's shaders.

use crate::driver::Calls;
use crate::raw;
use ash::vk;
use serde_json::Value;
use std::collections::BTreeMap;

/// By the executable's name, then the statistic's.
pub type ShaderStatistics = BTreeMap<String, BTreeMap<String, Value>>;

/// # Safety
/// The pipeline is live, and was created with the flag that captures statistics.
pub unsafe fn shader_statistics(calls: &Calls, pipeline: vk::Pipeline) -> ShaderStatistics {
    let Some(executables) = calls.executables else {
        return BTreeMap::new();
    };
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the caller passes a live pipeline, and `Calls` has the function only if its feature
    // is enabled (VUID-vkGetPipelineExecutablePropertiesKHR-pipelineExecutableInfo-03270).
    let properties = raw::enumerate(|count, out| unsafe {
        (executables.get_properties)(calls.device(), &info, count, out)
    });
    let describe = |(index, executable): (usize, &vk::PipelineExecutablePropertiesKHR<'_>)| {
        let info = vk::PipelineExecutableInfoKHR::default()
            .pipeline(pipeline)
            .executable_index(index as u32);
        // SAFETY: the caller knows that the pipeline captures statistics
        // (VUID-vkGetPipelineExecutableStatisticsKHR-pipeline-03274), and the index is one that the
        // driver listed.
        let statistics = raw::enumerate(|count, out| unsafe {
            (executables.get_statistics)(calls.device(), &info, count, out)
        });
        (
            raw::fixed_text(&executable.name),
            statistics
                .iter()
                .map(|statistic| (raw::fixed_text(&statistic.name), value(statistic)))
                .collect(),
        )
    };
    properties.iter().enumerate().map(describe).collect()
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
