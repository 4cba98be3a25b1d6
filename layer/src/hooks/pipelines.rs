//! Shader modules, pipelines and shader objects.

use super::{beforehand, on_success};
use crate::device::{CommandBuffer, Device};
use crate::pipelines::{
    Deferred, Module, Parts, PipelineInfo, RasterOrComputeInfo, Stage, shader_statistics,
};
use crate::{fault, platform, raw};
use ash::vk::{self, Handle};
use bumpalo::Bump;
use tickline_capture::model::CpuActivity;

pub unsafe fn create_module(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::ShaderModuleCreateInfo<'_>,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreateShaderModule-pCreateInfo-parameter), and on success the driver has written the
    // module.
    on_success(down, || unsafe {
        device
            .objects
            .pipelines
            .modules
            .insert(*module, Module::from_info(&*info).into())
    })
}

pub fn destroy_module(device: &Device, down: impl FnOnce(), module: vk::ShaderModule) {
    beforehand(|| device.objects.pipelines.modules.remove(module), down);
}

pub unsafe fn identify_module(
    device: &Device,
    down: impl FnOnce(),
    module: vk::ShaderModule,
    out: *mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    down();
    // SAFETY: the driver has just filled in the program's structure
    // (VUID-vkGetShaderModuleIdentifierEXT-pIdentifier-parameter).
    let identifier = identifier(unsafe { &*out });
    fault::contain(|| {
        device
            .objects
            .pipelines
            .modules
            .get(module)
            .map(|module| device.objects.pipelines.identify_module(identifier, module))
    });
}

pub unsafe fn identify_code(
    device: &Device,
    down: impl FnOnce(),
    info: *const vk::ShaderModuleCreateInfo<'_>,
    out: *mut vk::ShaderModuleIdentifierEXT<'_>,
) {
    down();
    // SAFETY: `info` is valid for the call
    // (VUID-vkGetShaderModuleCreateInfoIdentifierEXT-pCreateInfo-parameter), and the driver has
    // just filled in `out`.
    fault::contain(|| unsafe {
        device
            .objects
            .pipelines
            .identify_module(identifier(&*out), Module::from_info(&*info).into())
    });
}

fn identifier<'a>(out: &'a vk::ShaderModuleIdentifierEXT<'_>) -> &'a [u8] {
    out.identifier
        .get(..out.identifier_size as usize)
        .unwrap_or(&out.identifier)
}

/// Times a call that creates `count` objects, and then hands `add` each one's share of that time.
///
/// Some may have been made even if the call failed; the others are null.
fn timed_creation(
    device: &Device,
    count: u32,
    down: impl FnOnce() -> vk::Result,
    add: impl FnOnce(vk::Result, u64),
) -> vk::Result {
    let start_ns = platform::now_ns();
    let result = down();
    let each_ns = (platform::now_ns() - start_ns) / u64::from(count.max(1));
    fault::contain(|| {
        device
            .session
            .add_cpu_span(CpuActivity::CreatePipelines, start_ns, count.into());
        add(result, each_ns);
    });
    result
}

pub unsafe fn create<I: RasterOrComputeInfo>(
    device: &Device,
    down: impl FnOnce(u32, *const I) -> vk::Result,
    count: u32,
    infos: *const I,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: both arrays have `count` entries
    // (VUID-vkCreateGraphicsPipelines-pCreateInfos-parameter and -pPipelines-parameter), and the
    // driver writes each handle or null. The edited infos point into the arena and the originals,
    // which outlive the call.
    unsafe {
        let (arena, infos) = (Bump::new(), raw::slice(infos, count));
        let edit = || {
            infos
                .iter()
                .map(|info| info.capturing_statistics(&arena))
                .collect::<Option<Vec<_>>>()
        };
        let edited = device
            .calls
            .executables
            .and_then(|_| fault::contain(edit))
            .flatten();
        let down = || down(count, edited.as_deref().unwrap_or(infos).as_ptr());
        timed_creation(device, count, down, |_, each_ns| {
            for (info, &pipeline) in infos
                .iter()
                .zip(raw::slice(pipelines, count))
                .filter(|(_, pipeline)| !pipeline.is_null())
            {
                let parts = info.parts(device.objects.for_pipelines());
                let statistics = (edited.is_some() && !parts.is_library).then(|| {
                    platform::with_default_floats(|| shader_statistics(&device.calls, pipeline))
                });
                device.objects.pipelines.add(
                    pipeline,
                    parts,
                    Some(each_ns),
                    statistics.unwrap_or_default(),
                );
            }
        })
    }
}

pub unsafe fn create_ray_tracing<I: PipelineInfo>(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    operation: vk::DeferredOperationKHR,
    count: u32,
    infos: *const I,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: both arrays have `count` entries
    // (VUID-vkCreateRayTracingPipelinesKHR-pCreateInfos-parameter and -pPipelines-parameter). The
    // handles are read only if the call was not deferred.
    timed_creation(device, count, down, |result, each_ns| unsafe {
        let parts = raw::slice(infos, count)
            .iter()
            .map(|info| info.parts(device.objects.for_pipelines()))
            .collect();
        if result == vk::Result::OPERATION_DEFERRED_KHR {
            let deferred = Deferred {
                parts,
                handles_address: pipelines.expose_provenance(),
            };
            device
                .objects
                .pipelines
                .deferred
                .lock()
                .insert(operation, deferred);
        } else {
            add_all(device, parts, pipelines, Some(each_ns));
        }
    })
}

pub unsafe fn create_ray_tracing_nv(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoNV<'_>,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: this command has the same arrays
    // (VUID-vkCreateRayTracingPipelinesNV-pCreateInfos-parameter), and is never deferred.
    unsafe {
        create_ray_tracing(
            device,
            down,
            vk::DeferredOperationKHR::null(),
            count,
            infos,
            pipelines,
        )
    }
}

/// # Safety
/// The driver has filled `pipelines`, which has an entry for each of `parts`.
unsafe fn add_all(
    device: &Device,
    parts: Vec<Parts>,
    pipelines: *const vk::Pipeline,
    each_ns: Option<u64>,
) {
    // SAFETY: callers pass an array that the driver has filled, with an entry for each of `parts`.
    let pipelines = unsafe { raw::slice(pipelines, parts.len() as u32) };
    for (&pipeline, parts) in pipelines
        .iter()
        .zip(parts)
        .filter(|(pipeline, _)| !pipeline.is_null())
    {
        device
            .objects
            .pipelines
            .add(pipeline, parts, each_ns, Default::default());
    }
}

/// Either command may be how the program learns that the operation is complete, well or badly.
pub unsafe fn finish_deferred(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    let result = down();
    if ![
        vk::Result::NOT_READY,
        vk::Result::THREAD_DONE_KHR,
        vk::Result::THREAD_IDLE_KHR,
    ]
    .contains(&result)
    {
        fault::contain(|| {
            // The lock keeps any other thread from taking the news to the program before the array
            // has been read.
            let mut deferred = device.objects.pipelines.deferred.lock();
            if let Some(Deferred {
                parts,
                handles_address,
            }) = deferred.remove(&operation).filter(|_| result.as_raw() >= 0)
            {
                // SAFETY: the program has to keep the array until it knows that the operation is
                // complete.
                unsafe {
                    add_all(
                        device,
                        parts,
                        std::ptr::with_exposed_provenance(handles_address),
                        None,
                    )
                };
            }
        });
    }
    result
}

pub fn destroy_deferred(device: &Device, down: impl FnOnce(), operation: vk::DeferredOperationKHR) {
    beforehand(
        || device.objects.pipelines.deferred.lock().remove(&operation),
        down,
    );
}

pub fn destroy(device: &Device, down: impl FnOnce(), pipeline: vk::Pipeline) {
    beforehand(|| device.objects.pipelines.remove(pipeline), down);
}

pub unsafe fn create_shaders(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT<'_>,
    shaders: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: both arrays have `count` entries, and the code has its stated size
    // (VUID-vkCreateShadersEXT-pCreateInfos-parameter, -pShaders-parameter and
    // VUID-VkShaderCreateInfoEXT-pCode-parameter). The entry point and the constants are read only
    // for SPIR-V, since binary code may leave them undefined.
    timed_creation(device, count, down, |_, each_ns| unsafe {
        for (info, &shader) in raw::slice(infos, count)
            .iter()
            .zip(raw::slice(shaders, count))
            .filter(|(_, shader)| !shader.is_null())
        {
            let module = Module::new(raw::slice(info.p_code.cast(), info.code_size as u32));
            let stage = match info.code_type {
                vk::ShaderCodeTypeEXT::SPIRV => Stage::new(
                    info.stage,
                    &module,
                    raw::bytes(info.p_name),
                    info.p_specialization_info,
                ),
                _ => Stage::new(info.stage, &module, &[], std::ptr::null()),
            };
            device.objects.pipelines.add_shader(shader, stage, each_ns);
        }
    })
}

pub fn destroy_shader(device: &Device, down: impl FnOnce(), shader: vk::ShaderEXT) {
    beforehand(|| device.objects.pipelines.remove_shader(shader), down);
}

#[inline]
pub fn bind(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    bind_point: vk::PipelineBindPoint,
    pipeline: vk::Pipeline,
) {
    buffer.record_in_streak(|recorder, objects| {
        recorder.bind_pipeline(bind_point, objects.pipelines.binding(pipeline))
    });
    down();
}

pub unsafe fn bind_shaders(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    count: u32,
    stages: *const vk::ShaderStageFlags,
    shaders: *const vk::ShaderEXT,
) {
    // SAFETY: `stages` has `count` entries, and so has `shaders` unless it is null, which unbinds
    // every stage (VUID-vkCmdBindShadersEXT-pStages-parameter and -pShaders-parameter).
    let (stages, shaders) = unsafe { (raw::slice(stages, count), raw::slice(shaders, count)) };
    buffer.record(|recorder, objects| {
        let numbers = shaders
            .iter()
            .map(|&shader| objects.pipelines.shader_number(shader))
            .chain(std::iter::repeat(0));
        recorder.bind_shaders(stages.iter().copied().zip(numbers));
    });
    down();
}
