//! Device-generated commands. Unless they can switch pipelines, they run the one that is bound.

use super::actions;
use crate::device::CommandBuffer;
use crate::raw::Pointer;
use crate::record::{Action, ActionKind};
use ash::vk::{self, Handle, PipelineBindPoint as BindPoint, ShaderStageFlags as Stages};

/// The start of `VkGeneratedCommandsInfoEXT`, which is newer than `ash`.
#[repr(C)]
struct GeneratedCommandsInfo {
    structure_type: vk::StructureType,
    next: Pointer,
    stages: Stages,
    execution_set: u64,
}

pub unsafe fn execute(
    buffer: &mut CommandBuffer,
    down: impl Fn() + Copy,
    info: Pointer,
    action: Action,
) {
    // SAFETY: the program passes that structure
    // (VUID-vkCmdExecuteGeneratedCommandsEXT-pGeneratedCommandsInfo-parameter).
    let info = unsafe { &*info.cast::<GeneratedCommandsInfo>() };
    let bind_point = if info.stages.intersects(Stages::VERTEX | Stages::MESH_EXT) {
        BindPoint::GRAPHICS
    } else if info.stages.contains(Stages::COMPUTE) {
        BindPoint::COMPUTE
    } else if info.stages.contains(Stages::RAYGEN_KHR) {
        BindPoint::RAY_TRACING_KHR
    } else {
        return actions::record(buffer, down, action);
    };
    record(
        buffer,
        down,
        action,
        (info.execution_set == 0).then_some(bind_point),
    );
}

pub unsafe fn execute_nv(
    buffer: &mut CommandBuffer,
    down: impl Fn() + Copy,
    info: *const vk::GeneratedCommandsInfoNV<'_>,
    action: Action,
) {
    // SAFETY: the program's structure is valid
    // (VUID-vkCmdExecuteGeneratedCommandsNV-pGeneratedCommandsInfo-parameter).
    let info = unsafe { &*info };
    // The pipeline is null where the commands choose their own, and otherwise the bound one.
    record(
        buffer,
        down,
        action,
        (!info.pipeline.is_null()).then_some(info.pipeline_bind_point),
    );
}

/// `bind_point` is where the one pipeline that the commands run is bound, if there is such a one.
fn record(
    buffer: &mut CommandBuffer,
    down: impl Fn() + Copy,
    action: Action,
    bind_point: Option<BindPoint>,
) {
    let kind = match bind_point {
        Some(BindPoint::GRAPHICS) => ActionKind::UncountableDraw,
        Some(BindPoint::COMPUTE) => ActionKind::UncountableDispatch,
        Some(BindPoint::RAY_TRACING_KHR) => ActionKind::Trace,
        _ => action.kind,
    };
    actions::record(buffer, down, Action { kind, ..action });
}
