//! Barriers, which are timed like other commands, and are also part of the frame graph.

use crate::device::CommandBuffer;
use crate::raw;
use crate::record::Action;
use ash::vk;
use tickline_capture::format::detail::BarrierWriter;

fn record(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    action: Action,
    describe: impl Fn(&mut BarrierWriter<'_>),
) {
    let begun = buffer.record(|recorder, _| {
        recorder.begin_described(action, &mut |out| describe(&mut BarrierWriter::new(out)))
    });
    down();
    // The next barrier has a description of its own, so this starts no streak.
    buffer.record(|recorder, _| recorder.end_command(begun));
}

macro_rules! sides {
    ($barrier:ident, $source:ident, $destination:ident) => {
        [
            $barrier.$source.as_raw().into(),
            $barrier.$destination.as_raw().into(),
        ]
    };
}

pub unsafe fn classic(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    stages: [vk::PipelineStageFlags; 2],
    memory: (*const vk::MemoryBarrier<'_>, u32),
    buffers: (*const vk::BufferMemoryBarrier<'_>, u32),
    images: (*const vk::ImageMemoryBarrier<'_>, u32),
    action: Action,
) {
    // SAFETY: each array has the length that its count gives
    // (VUID-vkCmdPipelineBarrier-pMemoryBarriers-parameter, and the like for the other two and for
    // `vkCmdWaitEvents`).
    let (memory, buffers, images) = unsafe {
        (
            raw::slice(memory.0, memory.1),
            raw::slice(buffers.0, buffers.1),
            raw::slice(images.0, images.1),
        )
    };
    record(buffer, down, action, |writer| {
        writer.add(stages.map(|stages| stages.as_raw().into()), [0; 2]);
        for barrier in memory {
            writer.add([0; 2], sides!(barrier, src_access_mask, dst_access_mask));
        }
        for barrier in buffers {
            writer
                .add([0; 2], sides!(barrier, src_access_mask, dst_access_mask))
                .of_buffer();
        }
        for barrier in images {
            writer
                .add([0; 2], sides!(barrier, src_access_mask, dst_access_mask))
                .of_image(barrier.old_layout.as_raw(), barrier.new_layout.as_raw());
        }
    });
}

pub unsafe fn dependencies(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    count: u32,
    infos: *const vk::DependencyInfo<'_>,
    action: Action,
) {
    macro_rules! add {
        ($writer:ident, $barrier:ident) => {
            $writer.add(
                sides!($barrier, src_stage_mask, dst_stage_mask),
                sides!($barrier, src_access_mask, dst_access_mask),
            )
        };
    }
    // SAFETY: `infos` has `count` valid entries (VUID-vkCmdWaitEvents2-pDependencyInfos-parameter),
    // whose arrays have the lengths that their counts give
    // (VUID-VkDependencyInfo-pMemoryBarriers-parameter and the like).
    record(buffer, down, action, |writer| unsafe {
        for info in raw::slice(infos, count) {
            for barrier in raw::slice(info.p_memory_barriers, info.memory_barrier_count) {
                add!(writer, barrier);
            }
            for barrier in raw::slice(
                info.p_buffer_memory_barriers,
                info.buffer_memory_barrier_count,
            ) {
                add!(writer, barrier).of_buffer();
            }
            for barrier in raw::slice(
                info.p_image_memory_barriers,
                info.image_memory_barrier_count,
            ) {
                add!(writer, barrier)
                    .of_image(barrier.old_layout.as_raw(), barrier.new_layout.as_raw());
            }
        }
    });
}
