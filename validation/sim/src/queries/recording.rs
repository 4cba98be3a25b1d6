//! Notes each command that bears on queries as it is recorded, to be checked when it runs.

use super::*;

pub(super) unsafe extern "system" fn begin_buffer(
    handle: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    BUFFERS.lock().entry(handle).and_modify(|buffer| {
        let under_lock = extras::HOLDS_PROFILING_LOCK
            .load(Ordering::Relaxed)
            .then_some("a query under the profiling lock");
        buffer.forbidden = buffer
            .is_protected
            .then_some("a query in protected work")
            .or(under_lock);
        buffer.commands.clear();
        buffer.views = Views::AfterPass(1);
    });
    call!(PFN_vkBeginCommandBuffer(handle, info))
}

pub(super) unsafe extern "system" fn begin_rendering(
    handle: vk::CommandBuffer,
    info: *const vk::RenderingInfo<'_>,
) {
    let views = (*info).view_mask.count_ones().max(1) as usize;
    BUFFERS
        .lock()
        .entry(handle)
        .and_modify(|buffer| buffer.views = Views::InPass(views));
    record(handle, Command::BeginPass);
    call!(PFN_vkCmdBeginRendering(handle, info));
}

pub(super) unsafe extern "system" fn end_rendering(handle: vk::CommandBuffer) {
    BUFFERS.lock().entry(handle).and_modify(|buffer| {
        let (Views::InPass(views) | Views::AfterPass(views)) = buffer.views;
        buffer.views = Views::AfterPass(views);
    });
    record(handle, Command::EndPass);
    call!(PFN_vkCmdEndRendering(handle));
}

pub(super) unsafe extern "system" fn begin_render_pass(
    handle: vk::CommandBuffer,
    info: *const vk::RenderPassBeginInfo<'_>,
    contents: vk::SubpassContents,
) {
    record(handle, Command::BeginPass);
    call!(PFN_vkCmdBeginRenderPass(handle, info, contents));
}

pub(super) unsafe extern "system" fn end_render_pass(handle: vk::CommandBuffer) {
    record(handle, Command::EndPass);
    call!(PFN_vkCmdEndRenderPass(handle));
}

pub(super) unsafe extern "system" fn barrier(
    handle: vk::CommandBuffer,
    from: vk::PipelineStageFlags,
    to: vk::PipelineStageFlags,
    flags: vk::DependencyFlags,
    memory_count: u32,
    memory: *const vk::MemoryBarrier<'_>,
    buffer_count: u32,
    buffers: *const vk::BufferMemoryBarrier<'_>,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier<'_>,
) {
    use vk::AccessFlags as Access;
    let flushes_for_transfers = slice(memory, memory_count).iter().any(|barrier| {
        barrier.src_access_mask.contains(Access::MEMORY_WRITE)
            && barrier
                .dst_access_mask
                .intersects(Access::MEMORY_READ | Access::TRANSFER_READ)
    });
    record(
        handle,
        Command::Barrier {
            flushes_for_transfers,
        },
    );
    call!(PFN_vkCmdPipelineBarrier(
        handle,
        from,
        to,
        flags,
        memory_count,
        memory,
        buffer_count,
        buffers,
        image_count,
        images
    ));
}

pub(super) unsafe extern "system" fn execute_commands(
    handle: vk::CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    for &secondary in slice(secondaries, count).iter() {
        record(handle, Command::Execute(secondary));
    }
    call!(PFN_vkCmdExecuteCommands(handle, count, secondaries));
}

pub(super) unsafe extern "system" fn reset(
    handle: vk::CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
) {
    record(
        handle,
        Command::Reset(pool, first as usize..(first + count) as usize),
    );
    call!(PFN_vkCmdResetQueryPool(handle, pool, first, count));
}

pub(super) unsafe extern "system" fn write_timestamp(
    handle: vk::CommandBuffer,
    stage: vk::PipelineStageFlags,
    pool: vk::QueryPool,
    index: u32,
) {
    record_write(handle, pool, index, true);
    call!(PFN_vkCmdWriteTimestamp(handle, stage, pool, index));
}

pub(super) unsafe extern "system" fn write_timestamp2(
    handle: vk::CommandBuffer,
    stage: vk::PipelineStageFlags2,
    pool: vk::QueryPool,
    index: u32,
) {
    if CONFIG.lacks("synchronization2") {
        violation("vkCmdWriteTimestamp2 without synchronization2");
    }
    record_write(handle, pool, index, true);
    call!(PFN_vkCmdWriteTimestamp2(handle, stage, pool, index));
}

pub(super) unsafe extern "system" fn begin_query(
    handle: vk::CommandBuffer,
    pool: vk::QueryPool,
    index: u32,
    flags: vk::QueryControlFlags,
) {
    record_write(handle, pool, index, false);
    call!(PFN_vkCmdBeginQuery(handle, pool, index, flags));
}

pub(super) unsafe extern "system" fn copy_results(
    handle: vk::CommandBuffer,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    to: vk::Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let layout = Layout {
        count: count as usize,
        stride: stride as usize,
        flags,
    };
    if CONFIG.log_truth {
        log("copy".into());
    }
    record(
        handle,
        Command::Copy {
            pool,
            first: first as usize,
            to,
            offset: offset as usize,
            layout,
        },
    );
    call!(PFN_vkCmdCopyQueryPoolResults(
        handle, pool, first, count, to, offset, stride, flags
    ));
}

/// Only a planted hang and the model of costs need these.
fn record_work(handle: vk::CommandBuffer, work: Command) {
    if CONFIG.hang.is_some() || CONFIG.costs.is_some() {
        record(handle, work);
    }
}

pub(super) unsafe extern "system" fn dispatch(handle: vk::CommandBuffer, x: u32, y: u32, z: u32) {
    record_work(handle, Command::Dispatch);
    call!(PFN_vkCmdDispatch(handle, x, y, z));
}

pub(super) unsafe extern "system" fn draw(
    handle: vk::CommandBuffer,
    vertices: u32,
    instances: u32,
    first_vertex: u32,
    first_instance: u32,
) {
    record_work(handle, Command::Draw);
    call!(PFN_vkCmdDraw(
        handle,
        vertices,
        instances,
        first_vertex,
        first_instance
    ));
}
