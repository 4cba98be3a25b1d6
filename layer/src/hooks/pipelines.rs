//! Shader modules, pipelines and shader objects.

use super::{beforehand, on_success};
use crate::device::{CommandBuffer, Device};
use crate::pipelines::{
    Compiled, Deferred, Executables, NewModules, Parts, PipelineInfo, RasterOrComputeInfo, Stage,
    Wanted,
};
use crate::{fault, platform, raw};
use ash::vk::{self, Handle};
use bumpalo::Bump;
use tickline_capture::model::{Created, Interval};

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
        let pipelines = &device.objects.pipelines;
        pipelines
            .modules
            .insert(*module, pipelines.module_of_info(&*info));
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
        let pipelines = &device.objects.pipelines;
        pipelines.identify_module(identifier(&*out), pipelines.module_of_info(&*info));
    });
}

fn identifier<'a>(out: &'a vk::ShaderModuleIdentifierEXT<'_>) -> &'a [u8] {
    out.identifier
        .get(..out.identifier_size as usize)
        .unwrap_or(&out.identifier)
}

/// One call that creates pipelines or shader objects, once it has returned.
struct Creation<'a> {
    device: &'a Device,
    result: vk::Result,
    /// This is each object's share of the call's time.
    each_ns: u64,
    /// This is `None` while no capture runs.
    created: Option<Vec<Created>>,
}

impl Creation<'_> {
    /// Has the call's span name this object, and returns what is known of its creation.
    fn note(&mut self, parts: &Parts, cache_hit: Option<bool>) -> Compiled {
        if let Some(created) = &mut self.created {
            created.push(parts.sketch(self.device.session.settings, cache_hit));
        }
        Compiled {
            ns: Some(self.each_ns),
            cache_hit,
            ..Compiled::default()
        }
    }
}

/// Times a call that creates `count` objects, and then has `add` go through them.
///
/// Some may have been made even if the call failed; the others are null.
fn timed_creation(
    device: &Device,
    count: u32,
    down: impl FnOnce() -> vk::Result,
    add: impl FnOnce(&mut Creation<'_>),
) -> vk::Result {
    let start_ns = platform::now_ns();
    let result = down();
    let end_ns = platform::now_ns();
    fault::contain(|| {
        let mut creation = Creation {
            device,
            result,
            each_ns: (end_ns - start_ns) / u64::from(count.max(1)),
            created: device.session.demand.capture().map(|_| Vec::new()),
        };
        add(&mut creation);
        let (time, created) = (Interval { start_ns, end_ns }, creation.created);
        device
            .session
            .add_creation(time, count, created.unwrap_or_default());
    });
    result
}

pub unsafe fn create<I: RasterOrComputeInfo>(
    device: &Device,
    down: impl FnOnce(u32, *const I) -> vk::Result,
    count: u32,
    infos: *const I,
    handles: *mut vk::Pipeline,
) -> vk::Result {
    let (calls, pipelines, arena) = (&device.calls, &device.objects.pipelines, Bump::new());
    let wanted = Wanted {
        feedback: calls.has_creation_feedback,
        statistics: calls.executables.is_some(),
        listings: calls.executables.is_some() && pipelines.code.is_some(),
    };
    // SAFETY: the array has `count` entries
    // (VUID-vkCreateGraphicsPipelines-pCreateInfos-parameter).
    let infos = unsafe { raw::slice(infos, count) };
    let (known, mut new_modules) = (device.objects.for_pipelines(), NewModules::new(calls));
    // SAFETY: each info is valid, and only what the device has is wanted. The edited infos point
    // into the arena and the originals and have the new modules, which all outlive the call.
    let edit = |info: &I| unsafe {
        let (mut info, asked) = info.asking_for(wanted, &arena);
        let swapped = (!pipelines.replacements.is_empty())
            .then(|| new_modules.swap_into(&mut info, known, &arena));
        (info, (asked, swapped))
    };
    let edited = fault::contain(|| infos.iter().map(edit).unzip::<_, _, Vec<I>, Vec<_>>());
    let (edited, asked) = edited.unzip();
    let infos = edited.as_deref().unwrap_or(infos);
    // SAFETY: the driver has written each handle or null
    // (VUID-vkCreateGraphicsPipelines-pPipelines-parameter), and a pipeline is asked only for what
    // its info had it capture.
    let add = |creation: &mut Creation<'_>| unsafe {
        let all = infos
            .iter()
            .zip(asked.into_iter().flatten())
            .zip(raw::slice(handles, count));
        for ((info, (asked, swapped)), &handle) in all.filter(|(_, handle)| !handle.is_null()) {
            let parts = swapped.unwrap_or_else(|| info.parts(known));
            let mut compiled = creation.note(&parts, info.cache_hit());
            if asked.statistics && !parts.is_library {
                let store = pipelines.code.as_ref().filter(|_| asked.listings);
                compiled.executables =
                    platform::with_default_floats(|| Executables::of(calls, handle, store));
            }
            pipelines.add(handle, parts, compiled);
        }
    };
    timed_creation(device, count, || down(count, infos.as_ptr()), add)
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
    timed_creation(device, count, down, |creation| unsafe {
        let infos = raw::slice(infos, count);
        let parts = infos
            .iter()
            .map(|info| info.parts(device.objects.for_pipelines()));
        if creation.result == vk::Result::OPERATION_DEFERRED_KHR {
            let deferred = Deferred {
                parts: parts.collect(),
                handles_address: pipelines.expose_provenance(),
            };
            let mut operations = device.objects.pipelines.deferred.lock();
            operations.insert(operation, deferred);
            return;
        }
        let all = infos.iter().zip(parts).zip(raw::slice(pipelines, count));
        for ((info, parts), &handle) in all.filter(|(_, handle)| !handle.is_null()) {
            device.objects.pipelines.refuse_to_replace(&parts);
            let compiled = creation.note(&parts, info.cache_hit());
            device.objects.pipelines.add(handle, parts, compiled);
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
                let handles: &[vk::Pipeline] = unsafe {
                    let first = std::ptr::with_exposed_provenance(handles_address);
                    raw::slice(first, parts.len() as u32)
                };
                for (&handle, parts) in handles.iter().zip(parts).filter(|(it, _)| !it.is_null()) {
                    device
                        .objects
                        .pipelines
                        .add(handle, parts, Compiled::default());
                }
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
    timed_creation(device, count, down, |creation| unsafe {
        let pipelines = &device.objects.pipelines;
        for (info, &shader) in raw::slice(infos, count)
            .iter()
            .zip(raw::slice(shaders, count))
            .filter(|(_, shader)| !shader.is_null())
        {
            let module = pipelines.module_of(raw::slice(info.p_code.cast(), info.code_size as u32));
            let stage = match info.code_type {
                vk::ShaderCodeTypeEXT::SPIRV => Stage::new(
                    info.stage,
                    module,
                    raw::bytes(info.p_name),
                    info.p_specialization_info,
                ),
                _ => Stage::new(info.stage, module, &[], std::ptr::null()),
            };
            let parts = Parts::of_stages(vec![stage]);
            pipelines.refuse_to_replace(&parts);
            let compiled = creation.note(&parts, None);
            pipelines.add_shader(shader, parts, compiled);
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
