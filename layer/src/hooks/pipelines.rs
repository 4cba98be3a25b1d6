//! Shader modules, pipelines and shader objects.

use super::{beforehand, on_success};
use crate::chain::Chain;
use crate::device::{CommandBuffer, Device};
use crate::pipelines::{
    self, Compiled, Deferred, Known, NewModules, Parts, PipelineInfo, Sketch, Stage, feedback,
};
use crate::twins::Copyable;
use crate::{fault, platform, raw};
use ash::vk::{self, Handle};
use bumpalo::Bump;
use tickline_capture::model::Interval;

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
    time: Interval,
    /// `None` while no capture runs.
    created: Option<Vec<Sketch>>,
}

impl Creation<'_> {
    /// Has the call's span name this object.
    fn note(&mut self, parts: &Parts, compiled: &Compiled) {
        if let Some(created) = &mut self.created {
            created.push(parts.sketch(self.device.session.settings, compiled));
        }
    }
}

fn known(device: &Device) -> Known<'_> {
    Known {
        calls: &device.calls,
        pipelines: &device.objects.pipelines,
        render_passes: &device.objects.render_passes,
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
            time: Interval { start_ns, end_ns },
            created: device.session.demand.capture().map(|_| Vec::new()),
        };
        add(&mut creation);
        let created = creation.created.unwrap_or_default();
        device.session.add_creation(creation.time, count, created);
    });
    result
}

pub unsafe fn create<I: Copyable>(
    device: &Device,
    down: impl FnOnce(u32, *const I) -> vk::Result,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const I,
    handles: *mut vk::Pipeline,
) -> vk::Result {
    let known = known(device);
    let call = feedback::Call {
        count,
        has_cache: !cache.is_null(),
    };
    let arena = Bump::new();
    let mut new_modules = NewModules::new(known.calls);
    // SAFETY: the array has `count` entries
    // (VUID-vkCreateGraphicsPipelines-pCreateInfos-parameter).
    let infos = unsafe { raw::slice(infos, count) };
    // SAFETY: each info is valid, and is asked only for what the device has. The edited infos point
    // into the arena and the originals and have the new modules, which all outlive the call.
    let edit = |mut info: I| unsafe {
        if known.calls.executables.is_some() {
            pipelines::ask_for_statistics(&mut info, &arena);
        }
        if known.calls.has_creation_feedback && call.needs_feedback() {
            feedback::ask_for(&mut info, &arena);
        }
        let swapped = (!known.pipelines.replacements.is_empty())
            .then(|| new_modules.swap_into(&mut info, known, &arena));
        (info, swapped)
    };
    let edited = fault::contain(|| {
        infos
            .iter()
            .copied()
            .map(edit)
            .unzip::<_, _, Vec<I>, Vec<_>>()
    });
    let (edited, swapped) = edited.unzip();
    let infos = edited.as_deref().unwrap_or(infos);
    // SAFETY: the driver has written each handle or null
    // (VUID-vkCreateGraphicsPipelines-pPipelines-parameter), from the info at the same index.
    let add = |creation: &mut Creation<'_>| unsafe {
        let all = (infos.iter().zip(raw::slice(handles, count)))
            .zip(swapped.into_iter().flatten())
            .zip(feedback::read(call, creation.time.duration_ns(), infos));
        for (((info, &handle), swapped), mut compiled) in all {
            if handle.is_null() {
                continue;
            }
            let mut parts = swapped.unwrap_or_else(|| info.parts(known));
            if known.calls.executables.is_some() {
                let inspection = platform::with_default_floats(|| {
                    pipelines::inspect(known, info, handle, &mut parts)
                });
                compiled.executables = inspection.executables;
                // The program has waited for the copy too, so the span of its call covers that.
                if inspection.needed_copy {
                    creation.time.end_ns = platform::now_ns();
                }
            }
            if let Some(twins) = &device.objects.twins {
                twins.add_pipeline(handle, info, &parts, known);
            }
            creation.note(&parts, &compiled);
            known.pipelines.add(handle, parts, compiled);
        }
    };
    timed_creation(device, count, || down(count, infos.as_ptr()), add)
}

pub unsafe fn create_ray_tracing<I: PipelineInfo>(
    device: &Device,
    down: impl FnOnce(*const I) -> vk::Result,
    operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const I,
    handles: *mut vk::Pipeline,
) -> vk::Result {
    let known = known(device);
    let call = feedback::Call {
        count,
        has_cache: !cache.is_null(),
    };
    let arena = Bump::new();
    // SAFETY: the array has `count` entries
    // (VUID-vkCreateRayTracingPipelinesKHR-pCreateInfos-parameter).
    let infos = unsafe { raw::slice(infos, count) };
    let edit = |mut info: I| {
        // SAFETY: the info is valid, and is edited only for a call that is over before the arena.
        unsafe { feedback::ask_for(&mut info, &arena) };
        info
    };
    // A driver reads the infos of a deferred call after it has returned, so those stay as they are.
    let edited =
        (known.calls.has_creation_feedback && call.needs_feedback() && operation.is_null())
            .then(|| fault::contain(|| Vec::from_iter(infos.iter().copied().map(edit))))
            .flatten();
    let infos = edited.as_deref().unwrap_or(infos);
    // SAFETY: the infos are valid. The array of handles has `count` entries
    // (VUID-vkCreateRayTracingPipelinesKHR-pPipelines-parameter), and it and the feedback are read
    // only if the call was not deferred.
    let add = |creation: &mut Creation<'_>| unsafe {
        let parts = infos.iter().map(|info| info.parts(known));
        if creation.result == vk::Result::OPERATION_DEFERRED_KHR {
            let deferred = Deferred {
                parts: parts.collect(),
                handles_address: handles.expose_provenance(),
            };
            known.pipelines.deferred.lock().insert(operation, deferred);
            return;
        }
        let all = parts
            .zip(feedback::read(call, creation.time.duration_ns(), infos))
            .zip(raw::slice(handles, count));
        for ((parts, compiled), &handle) in all.filter(|(_, handle)| !handle.is_null()) {
            known.pipelines.refuse_to_replace(&parts);
            creation.note(&parts, &compiled);
            known.pipelines.add(handle, parts, compiled);
        }
    };
    timed_creation(device, count, || down(infos.as_ptr()), add)
}

pub unsafe fn create_ray_tracing_nv<I: PipelineInfo>(
    device: &Device,
    down: impl FnOnce(*const I) -> vk::Result,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const I,
    handles: *mut vk::Pipeline,
) -> vk::Result {
    let operation = vk::DeferredOperationKHR::null();
    // SAFETY: this command has the same arrays
    // (VUID-vkCreateRayTracingPipelinesNV-pCreateInfos-parameter), and is never deferred.
    unsafe { create_ray_tracing(device, down, operation, cache, count, infos, handles) }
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
    let forget = || {
        device.objects.pipelines.remove(pipeline);
        if let Some(twins) = &device.objects.twins {
            twins.remove_pipeline(pipeline);
        }
    };
    beforehand(forget, down);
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
        let infos = raw::slice(infos, count);
        // No driver tells the time of each shader object. Linked ones are always bound together,
        // and a report shows only their sum, so they can share the call's.
        let is_linked = |it: &vk::ShaderCreateInfoEXT<'_>| {
            it.flags.contains(vk::ShaderCreateFlagsEXT::LINK_STAGE)
        };
        let each_ns = (count == 1 || infos.iter().all(is_linked))
            .then(|| creation.time.duration_ns() / u64::from(count.max(1)));
        for (info, &shader) in infos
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
            let parts =
                Parts::of_stages(vec![stage.with_subgroup_size_from(Chain::new(info.p_next))]);
            if let Some(twins) = &device.objects.twins {
                twins.add_shader(shader, info, &parts.stages[0]);
            }
            pipelines.refuse_to_replace(&parts);
            let compiled = Compiled {
                ns: each_ns,
                ..Compiled::default()
            };
            creation.note(&parts, &compiled);
            if let Some(created) = creation.created.as_mut().and_then(|it| it.last_mut()) {
                created.is_part = true;
            }
            pipelines.add_shader(shader, parts, compiled);
        }
    })
}

pub fn destroy_shader(device: &Device, down: impl FnOnce(), shader: vk::ShaderEXT) {
    let forget = || {
        device.objects.pipelines.remove_shader(shader);
        if let Some(twins) = &device.objects.twins {
            twins.remove_shader(shader);
        }
    };
    beforehand(forget, down);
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
    buffer.follow_originals(|bound, twins, pipelines| {
        bound.bind_pipeline(twins, pipelines, bind_point, pipeline)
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
    buffer.follow_originals(|bound, _, _| {
        for (at, &stage) in stages.iter().enumerate() {
            bound.bind_shader(stage, shaders.get(at).copied().unwrap_or_default());
        }
    });
    down();
}
