//! Reads and extends `VkSubmitInfo` and `VkSubmitInfo2`. A batch stays in the version that the
//! program chose, and keeps its chain, since the structures there apply to that batch.

use crate::chain::Chain;
use crate::raw;
use ash::vk;
use bumpalo::Bump;

/// A semaphore and its value, which means nothing unless it is a timeline.
pub type Signal = (vk::Semaphore, u64);

/// A command buffer of the layer's, and how many of the program's come before it.
pub type Insert = (usize, vk::CommandBuffer);

/// Every `unsafe` method needs the batch to be valid. Results point into the arena and into the
/// original.
pub trait SubmitBatch: Copy {
    unsafe fn chain(&self) -> Chain<'_>;
    unsafe fn buffers(&self) -> impl ExactSizeIterator<Item = vk::CommandBuffer>;
    unsafe fn is_protected(&self) -> bool;
    unsafe fn waits(&self) -> impl Iterator<Item = Signal>;
    unsafe fn signals(&self) -> impl Iterator<Item = Signal>;

    /// `None` if that needs a change to a structure behind one that cannot be copied.
    unsafe fn extended(
        &self,
        arena: &Bump,
        inserts: &[Insert],
        signal: Option<Signal>,
    ) -> Option<Self>;

    /// A batch of the layer's own.
    fn own(
        arena: &Bump,
        wait: Option<Signal>,
        buffer: Option<vk::CommandBuffer>,
        signal: Option<Signal>,
    ) -> Self;
}

fn interleave<'a, T: Copy>(
    arena: &'a Bump,
    items: &[T],
    inserts: &[Insert],
    make: impl Fn(vk::CommandBuffer) -> T,
) -> &'a [T] {
    let mut result =
        bumpalo::collections::Vec::with_capacity_in(items.len() + inserts.len(), arena);
    let mut copied = 0;
    for &(position, buffer) in inserts {
        result.extend_from_slice_copy(&items[copied..position]);
        result.push(make(buffer));
        copied = position;
    }
    result.extend_from_slice_copy(&items[copied..]);
    result.into_bump_slice()
}

/// The items, padded to `length`, and then `last`.
fn append<'a, T: Copy + Default>(arena: &'a Bump, items: &[T], length: u32, last: T) -> &'a [T] {
    let length = length as usize;
    arena.alloc_slice_fill_with(length + 1, |index| {
        if index == length {
            last
        } else {
            items.get(index).copied().unwrap_or_default()
        }
    })
}

fn in_arena<T: Copy>(arena: &Bump, item: Option<T>) -> (u32, *const T) {
    item.map_or((0, std::ptr::null()), |item| (1, arena.alloc(item)))
}

/// The array of values may be short or absent where the semaphores are binary.
fn with_values<'a>(
    semaphores: &'a [vk::Semaphore],
    values: &'a [u64],
) -> impl Iterator<Item = Signal> + 'a {
    semaphores
        .iter()
        .copied()
        .zip(values.iter().copied().chain(std::iter::repeat(0)))
}

impl SubmitBatch for vk::SubmitInfo<'_> {
    unsafe fn chain(&self) -> Chain<'_> {
        // SAFETY: the caller's batch is valid, and so is its chain (VUID-VkSubmitInfo-pNext-pNext).
        unsafe { Chain::new(self.p_next) }
    }

    unsafe fn buffers(&self) -> impl ExactSizeIterator<Item = vk::CommandBuffer> {
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo-pCommandBuffers-parameter).
        unsafe { raw::slice(self.p_command_buffers, self.command_buffer_count) }
            .iter()
            .copied()
    }

    unsafe fn is_protected(&self) -> bool {
        // SAFETY: `chain` needs only a valid batch, which the caller passes.
        unsafe { self.chain() }
            .find::<vk::ProtectedSubmitInfo>()
            .is_some_and(|info| info.protected_submit != 0)
    }

    unsafe fn waits(&self) -> impl Iterator<Item = Signal> {
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo-pWaitSemaphores-parameter and
        // VUID-VkTimelineSemaphoreSubmitInfo-pWaitSemaphoreValues-parameter).
        unsafe {
            let timeline = self.chain().find::<vk::TimelineSemaphoreSubmitInfo>();
            let values = timeline.map_or(&[][..], |info| {
                raw::slice(
                    info.p_wait_semaphore_values,
                    info.wait_semaphore_value_count,
                )
            });
            with_values(
                raw::slice(self.p_wait_semaphores, self.wait_semaphore_count),
                values,
            )
        }
    }

    unsafe fn signals(&self) -> impl Iterator<Item = Signal> {
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo-pSignalSemaphores-parameter and
        // VUID-VkTimelineSemaphoreSubmitInfo-pSignalSemaphoreValues-parameter).
        unsafe {
            let timeline = self.chain().find::<vk::TimelineSemaphoreSubmitInfo>();
            let values = timeline.map_or(&[][..], |info| {
                raw::slice(
                    info.p_signal_semaphore_values,
                    info.signal_semaphore_value_count,
                )
            });
            with_values(
                raw::slice(self.p_signal_semaphores, self.signal_semaphore_count),
                values,
            )
        }
    }

    unsafe fn extended(
        &self,
        arena: &Bump,
        inserts: &[Insert],
        signal: Option<Signal>,
    ) -> Option<Self> {
        let mut batch = *self;
        let signals = self.signal_semaphore_count;
        // SAFETY: the caller's batch is valid, so the arrays in it and in its chain have the
        // lengths that their counts give. A group has a mask for each command buffer
        // (VUID-VkDeviceGroupSubmitInfo-commandBufferCount-00083).
        unsafe {
            let buffers = interleave(
                arena,
                raw::slice(self.p_command_buffers, self.command_buffer_count),
                inserts,
                |buffer| buffer,
            );
            batch.command_buffer_count = buffers.len() as u32;
            batch.p_command_buffers = buffers.as_ptr();

            // This structure's arrays run parallel to the batch's, and it is legal on a single GPU.
            let mut chain = self.chain();
            let extend_group = |group: &mut vk::DeviceGroupSubmitInfo<'_>| {
                let masks = raw::slice(
                    group.p_command_buffer_device_masks,
                    group.command_buffer_count,
                );
                group.p_command_buffer_device_masks =
                    interleave(arena, masks, inserts, |_| 1).as_ptr();
                group.command_buffer_count = buffers.len() as u32;
                if signal.is_some() {
                    let indices = raw::slice(
                        group.p_signal_semaphore_device_indices,
                        group.signal_semaphore_count,
                    );
                    group.p_signal_semaphore_device_indices =
                        append(arena, indices, signals, 0).as_ptr();
                    group.signal_semaphore_count = signals + 1;
                }
            };
            chain.edit(arena, extend_group).ok()?;

            if let Some((semaphore, value)) = signal {
                batch.p_signal_semaphores = append(
                    arena,
                    raw::slice(self.p_signal_semaphores, signals),
                    signals,
                    semaphore,
                )
                .as_ptr();
                batch.signal_semaphore_count = signals + 1;
                let extend_values = |timeline: &mut vk::TimelineSemaphoreSubmitInfo<'_>| {
                    let values = raw::slice(
                        timeline.p_signal_semaphore_values,
                        timeline.signal_semaphore_value_count,
                    );
                    timeline.p_signal_semaphore_values =
                        append(arena, values, signals, value).as_ptr();
                    timeline.signal_semaphore_value_count = signals + 1;
                };
                chain.edit_or_add(arena, extend_values).ok()?;
            }
            batch.p_next = chain.head();
        }
        Some(batch)
    }

    fn own(
        arena: &Bump,
        wait: Option<Signal>,
        buffer: Option<vk::CommandBuffer>,
        signal: Option<Signal>,
    ) -> Self {
        let mut batch = Self::default();
        (batch.command_buffer_count, batch.p_command_buffers) = in_arena(arena, buffer);
        (batch.wait_semaphore_count, batch.p_wait_semaphores) =
            in_arena(arena, wait.map(|(semaphore, _)| semaphore));
        (batch.signal_semaphore_count, batch.p_signal_semaphores) =
            in_arena(arena, signal.map(|(semaphore, _)| semaphore));
        batch.p_wait_dst_stage_mask = arena.alloc(vk::PipelineStageFlags::ALL_COMMANDS);
        if wait.or(signal).is_some() {
            let values = arena.alloc(vk::TimelineSemaphoreSubmitInfo::default());
            (
                values.wait_semaphore_value_count,
                values.p_wait_semaphore_values,
            ) = in_arena(arena, wait.map(|(_, value)| value));
            (
                values.signal_semaphore_value_count,
                values.p_signal_semaphore_values,
            ) = in_arena(arena, signal.map(|(_, value)| value));
            batch.p_next = std::ptr::from_ref(values).cast();
        }
        batch
    }
}

fn semaphore_info<'a>((semaphore, value): Signal) -> vk::SemaphoreSubmitInfo<'a> {
    vk::SemaphoreSubmitInfo::default()
        .semaphore(semaphore)
        .value(value)
        .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
}

fn buffer_info<'a>(buffer: vk::CommandBuffer) -> vk::CommandBufferSubmitInfo<'a> {
    vk::CommandBufferSubmitInfo::default().command_buffer(buffer)
}

impl SubmitBatch for vk::SubmitInfo2<'_> {
    unsafe fn chain(&self) -> Chain<'_> {
        // SAFETY: the caller's batch is valid, and so is its chain
        // (VUID-VkSubmitInfo2-pNext-pNext).
        unsafe { Chain::new(self.p_next) }
    }

    unsafe fn buffers(&self) -> impl ExactSizeIterator<Item = vk::CommandBuffer> {
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo2-pCommandBufferInfos-parameter).
        unsafe { raw::slice(self.p_command_buffer_infos, self.command_buffer_info_count) }
            .iter()
            .map(|info| info.command_buffer)
    }

    unsafe fn is_protected(&self) -> bool {
        self.flags.contains(vk::SubmitFlags::PROTECTED)
    }

    unsafe fn waits(&self) -> impl Iterator<Item = Signal> {
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo2-pWaitSemaphoreInfos-parameter).
        unsafe { raw::slice(self.p_wait_semaphore_infos, self.wait_semaphore_info_count) }
            .iter()
            .map(|info| (info.semaphore, info.value))
    }

    unsafe fn signals(&self) -> impl Iterator<Item = Signal> {
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo2-pSignalSemaphoreInfos-parameter).
        unsafe {
            raw::slice(
                self.p_signal_semaphore_infos,
                self.signal_semaphore_info_count,
            )
        }
        .iter()
        .map(|info| (info.semaphore, info.value))
    }

    unsafe fn extended(
        &self,
        arena: &Bump,
        inserts: &[Insert],
        signal: Option<Signal>,
    ) -> Option<Self> {
        let mut batch = *self;
        let count = self.signal_semaphore_info_count;
        // SAFETY: the caller's batch is valid, so each array has the length that its count gives
        // (VUID-VkSubmitInfo2-pCommandBufferInfos-parameter and -pSignalSemaphoreInfos-parameter).
        // Entries are copied whole, so they keep their own chains and device masks.
        let (buffers, signals) = unsafe {
            (
                raw::slice(self.p_command_buffer_infos, self.command_buffer_info_count),
                raw::slice(self.p_signal_semaphore_infos, count),
            )
        };
        let buffers = interleave(arena, buffers, inserts, buffer_info);
        batch.command_buffer_info_count = buffers.len() as u32;
        batch.p_command_buffer_infos = buffers.as_ptr();
        if let Some(signal) = signal {
            batch.p_signal_semaphore_infos =
                append(arena, signals, count, semaphore_info(signal)).as_ptr();
            batch.signal_semaphore_info_count = count + 1;
        }
        Some(batch)
    }

    fn own(
        arena: &Bump,
        wait: Option<Signal>,
        buffer: Option<vk::CommandBuffer>,
        signal: Option<Signal>,
    ) -> Self {
        let mut batch = Self::default();
        (
            batch.command_buffer_info_count,
            batch.p_command_buffer_infos,
        ) = in_arena(arena, buffer.map(buffer_info));
        (
            batch.wait_semaphore_info_count,
            batch.p_wait_semaphore_infos,
        ) = in_arena(arena, wait.map(semaphore_info));
        (
            batch.signal_semaphore_info_count,
            batch.p_signal_semaphore_infos,
        ) = in_arena(arena, signal.map(semaphore_info));
        batch
    }
}
