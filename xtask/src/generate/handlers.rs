//! The commands that the layer handles by hand. Each entry covers the command's aliases too.
//!
//! A handler is a function in `layer/src/hooks`. It gets the state of the first parameter, then a
//! way to call down, then the parameters named here.

/// The layer's type for the state that a handler gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    CommandBuffer,
    DeviceEntry,
    InstanceEntry,
}

#[derive(Clone, Copy)]
pub struct Handler {
    pub owner: Owner,
    /// As Rust would write it. Parameters in brackets before it are those that the handler may
    /// replace in calling down. It may end in `unless` and a shortcut, as `layer/src/loader/dispatch.rs` explains.
    pub call: &'static str,
}

const RECORDING: &[(&str, &str)] = &[
    ("vkBeginCommandBuffer", "buffers::begin(pBeginInfo)"),
    ("vkEndCommandBuffer", "buffers::end()"),
    ("vkResetCommandBuffer", "buffers::reset()"),
    (
        "vkCmdExecuteCommands",
        "buffers::execute(commandBufferCount, pCommandBuffers)",
    ),
    (
        "vkCmdBeginRenderPass",
        "passes::begin(pRenderPassBegin, contents)",
    ),
    (
        "vkCmdBeginRenderPass2",
        "passes::begin2(pRenderPassBegin, pSubpassBeginInfo)",
    ),
    ("vkCmdNextSubpass", "passes::next_subpass(contents)"),
    (
        "vkCmdNextSubpass2",
        "passes::next_subpass2(pSubpassBeginInfo)",
    ),
    ("vkCmdEndRenderPass", "passes::end()"),
    ("vkCmdEndRenderPass2", "passes::end()"),
    (
        "vkCmdBeginRendering",
        "passes::begin_rendering(pRenderingInfo)",
    ),
    ("vkCmdEndRendering", "passes::end()"),
    ("vkCmdEndRendering2KHR", "passes::end()"),
    ("vkCmdBeginPerTileExecutionQCOM", "passes::begin_per_tile()"),
    ("vkCmdEndPerTileExecutionQCOM", "passes::end_per_tile()"),
    ("vkCmdBeginDebugUtilsLabelEXT", "labels::begin(pLabelInfo)"),
    ("vkCmdEndDebugUtilsLabelEXT", "labels::end()"),
    (
        "vkCmdDebugMarkerBeginEXT",
        "labels::begin_marker(pMarkerInfo)",
    ),
    ("vkCmdDebugMarkerEndEXT", "labels::end()"),
    (
        "vkCmdInsertDebugUtilsLabelEXT",
        "labels::insert(pLabelInfo)",
    ),
    (
        "vkCmdDebugMarkerInsertEXT",
        "labels::insert_marker(pMarkerInfo)",
    ),
    (
        "vkCmdBindPipeline",
        "pipelines::bind(pipelineBindPoint, pipeline) unless ignores_pipelines()",
    ),
    (
        "vkCmdBindShadersEXT",
        "pipelines::bind_shaders(stageCount, pStages, pShaders)",
    ),
    (
        "vkCmdBindPipelineShaderGroupNV",
        "pipelines::bind(pipelineBindPoint, pipeline) unless ignores_pipelines()",
    ),
    ("vkCmdBeginQuery", "queries::begin(queryPool)"),
    ("vkCmdBeginQueryIndexedEXT", "queries::begin(queryPool)"),
    ("vkCmdEndQuery", "queries::end(queryPool)"),
    ("vkCmdEndQueryIndexedEXT", "queries::end(queryPool)"),
];

/// These are timed like any other action, and their handlers get that action as a last argument.
const TIMED_WITH_DETAIL: &[(&str, &str)] = &[
    (
        "vkCmdPipelineBarrier",
        "barriers::classic([srcStageMask, dstStageMask], (pMemoryBarriers, memoryBarrierCount), (pBufferMemoryBarriers, bufferMemoryBarrierCount), (pImageMemoryBarriers, imageMemoryBarrierCount))",
    ),
    (
        "vkCmdWaitEvents",
        "barriers::classic([srcStageMask, dstStageMask], (pMemoryBarriers, memoryBarrierCount), (pBufferMemoryBarriers, bufferMemoryBarrierCount), (pImageMemoryBarriers, imageMemoryBarrierCount))",
    ),
    (
        "vkCmdPipelineBarrier2",
        "barriers::dependencies(1, pDependencyInfo)",
    ),
    (
        "vkCmdWaitEvents2",
        "barriers::dependencies(eventCount, pDependencyInfos)",
    ),
    (
        "vkCmdCopyBuffer",
        "copies::classic(srcBuffer, dstBuffer, (pRegions, regionCount))",
    ),
    (
        "vkCmdCopyImage",
        "copies::classic(srcImage, dstImage, (pRegions, regionCount))",
    ),
    (
        "vkCmdCopyBufferToImage",
        "copies::classic(srcBuffer, dstImage, (pRegions, regionCount))",
    ),
    (
        "vkCmdCopyImageToBuffer",
        "copies::classic(srcImage, dstBuffer, (pRegions, regionCount))",
    ),
    ("vkCmdCopyBuffer2", "copies::buffer(pCopyBufferInfo)"),
    ("vkCmdCopyImage2", "copies::image(pCopyImageInfo)"),
    (
        "vkCmdCopyBufferToImage2",
        "copies::buffer_to_image(pCopyBufferToImageInfo)",
    ),
    (
        "vkCmdCopyImageToBuffer2",
        "copies::image_to_buffer(pCopyImageToBufferInfo)",
    ),
    ("vkCmdUpdateBuffer", "copies::update(dstBuffer, dataSize)"),
    (
        "vkCmdExecuteGeneratedCommandsEXT",
        "generated_commands::execute(pGeneratedCommandsInfo)",
    ),
    (
        "vkCmdExecuteGeneratedCommandsNV",
        "generated_commands::execute_nv(pGeneratedCommandsInfo)",
    ),
];

const INPUTS_IN_RECORDING: &[(&str, &str)] = &[
    (
        "vkCmdBindDescriptorSets",
        "descriptors::bind(pipelineBindPoint, firstSet, (pDescriptorSets, descriptorSetCount), (pDynamicOffsets, dynamicOffsetCount))",
    ),
    (
        "vkCmdBindDescriptorSets2",
        "descriptors::bind2(pBindDescriptorSetsInfo)",
    ),
    (
        "vkCmdPushDescriptorSet",
        "descriptors::push(pipelineBindPoint, (layout, set), descriptorWriteCount, pDescriptorWrites)",
    ),
    (
        "vkCmdPushDescriptorSet2",
        "descriptors::push2(pPushDescriptorSetInfo)",
    ),
    (
        "vkCmdPushDescriptorSetWithTemplate",
        "descriptors::push_by_template(descriptorUpdateTemplate, (layout, set), pData)",
    ),
    (
        "vkCmdPushDescriptorSetWithTemplate2",
        "descriptors::push_by_template2(pPushDescriptorSetWithTemplateInfo)",
    ),
    (
        "vkCmdPushConstants",
        "descriptors::push_constants(offset, size, pValues)",
    ),
    (
        "vkCmdPushConstants2",
        "descriptors::push_constants2(pPushConstantsInfo)",
    ),
    (
        "vkCmdSetScissor",
        "dynamic_state::set_scissors(Some(firstScissor), scissorCount, pScissors)",
    ),
    (
        "vkCmdSetScissorWithCount",
        "dynamic_state::set_scissors(None, scissorCount, pScissors)",
    ),
    (
        "vkCmdSetColorBlendEnableEXT",
        "dynamic_state::set_blend_enables(firstAttachment, attachmentCount, pColorBlendEnables)",
    ),
];

const INPUTS_OF_DEVICE: &[(&str, &str)] = &[
    (
        "vkGetDeviceBufferMemoryRequirements",
        "[pInfo] resources::get_buffer_requirements(pInfo)",
    ),
    (
        "vkDestroyDescriptorSetLayout",
        "descriptors::destroy_layout(descriptorSetLayout)",
    ),
    (
        "vkDestroyPipelineLayout",
        "descriptors::destroy_pipeline_layout(pipelineLayout)",
    ),
    (
        "vkAllocateDescriptorSets",
        "descriptors::allocate(pAllocateInfo, pDescriptorSets)",
    ),
    (
        "vkFreeDescriptorSets",
        "descriptors::free(descriptorPool, descriptorSetCount, pDescriptorSets)",
    ),
    (
        "vkResetDescriptorPool",
        "descriptors::empty_pool(descriptorPool)",
    ),
    (
        "vkDestroyDescriptorPool",
        "descriptors::empty_pool(descriptorPool)",
    ),
];

const DEVICE: &[(&str, &str)] = &[
    (
        "vkGetDeviceQueue",
        "submits::get_queue(queueFamilyIndex, queueIndex, pQueue)",
    ),
    (
        "vkGetDeviceQueue2",
        "submits::get_queue2(pQueueInfo, pQueue)",
    ),
    (
        "vkQueueSubmit",
        "[submitCount, pSubmits, fence] submits::submit(queue, submitCount, pSubmits, fence)",
    ),
    (
        "vkQueueSubmit2",
        "[submitCount, pSubmits, fence] submits::submit(queue, submitCount, pSubmits, fence)",
    ),
    (
        "vkCreateSemaphore",
        "submits::create_semaphore(pCreateInfo, pSemaphore)",
    ),
    (
        "vkDestroySemaphore",
        "submits::destroy_semaphore(semaphore)",
    ),
    (
        "vkCreateGraphicsPipelines",
        "[createInfoCount, pCreateInfos] pipelines::create(pipelineCache, createInfoCount, pCreateInfos, pPipelines)",
    ),
    (
        "vkCreateComputePipelines",
        "[createInfoCount, pCreateInfos] pipelines::create(pipelineCache, createInfoCount, pCreateInfos, pPipelines)",
    ),
    (
        "vkAllocateMemory",
        "memory::allocate(pAllocateInfo, pMemory)",
    ),
    ("vkFreeMemory", "resources::destroy(memory)"),
    (
        "vkBindBufferMemory",
        "memory::bind(buffer, memory, memoryOffset)",
    ),
    (
        "vkBindImageMemory",
        "memory::bind(image, memory, memoryOffset)",
    ),
    (
        "vkBindBufferMemory2",
        "memory::bind_buffers(bindInfoCount, pBindInfos)",
    ),
    (
        "vkBindImageMemory2",
        "memory::bind_images(bindInfoCount, pBindInfos)",
    ),
    (
        "vkCreateBuffer",
        "[pCreateInfo] resources::create_buffer(pCreateInfo, pBuffer)",
    ),
    ("vkDestroyBuffer", "resources::destroy(buffer)"),
    (
        "vkCreateDescriptorSetLayout",
        "descriptors::create_layout(pCreateInfo, pSetLayout)",
    ),
    (
        "vkCreateDescriptorUpdateTemplate",
        "descriptors::create_template(pCreateInfo, pDescriptorUpdateTemplate)",
    ),
    (
        "vkDestroyDescriptorUpdateTemplate",
        "descriptors::destroy_template(descriptorUpdateTemplate)",
    ),
    (
        "vkUpdateDescriptorSets",
        "descriptors::update((pDescriptorWrites, descriptorWriteCount), (pDescriptorCopies, descriptorCopyCount))",
    ),
    (
        "vkUpdateDescriptorSetWithTemplate",
        "descriptors::update_by_template(descriptorSet, descriptorUpdateTemplate, pData)",
    ),
    (
        "vkCreateImage",
        "[pCreateInfo] resources::create_image(pCreateInfo, pImage)",
    ),
    (
        "vkGetDeviceImageMemoryRequirements",
        "[pInfo] resources::get_image_requirements(pInfo)",
    ),
    ("vkDestroyImage", "resources::destroy(image)"),
    (
        "vkCreateImageView",
        "[pCreateInfo] resources::create_view(pCreateInfo, pView)",
    ),
    ("vkDestroyImageView", "resources::destroy(imageView)"),
    (
        "vkCreateFramebuffer",
        "resources::create_framebuffer(pCreateInfo, pFramebuffer)",
    ),
    ("vkDestroyFramebuffer", "resources::destroy(framebuffer)"),
    ("vkGetFenceStatus", "waits::poll_fence()"),
    ("vkGetEventStatus", "waits::poll()"),
    ("vkGetSemaphoreCounterValue", "waits::poll()"),
    (
        "vkCreateCommandPool",
        "buffers::create_pool(pCreateInfo, pCommandPool)",
    ),
    ("vkDestroyCommandPool", "buffers::destroy_pool(commandPool)"),
    ("vkResetCommandPool", "buffers::reset_pool(commandPool)"),
    (
        "vkAllocateCommandBuffers",
        "buffers::allocate(pAllocateInfo, pCommandBuffers)",
    ),
    (
        "vkFreeCommandBuffers",
        "buffers::free(commandPool, commandBufferCount, pCommandBuffers)",
    ),
    (
        "vkCreateRenderPass",
        "passes::create(pCreateInfo, pRenderPass)",
    ),
    (
        "vkCreateRenderPass2",
        "passes::create2(pCreateInfo, pRenderPass)",
    ),
    ("vkDestroyRenderPass", "passes::destroy(renderPass)"),
    (
        "vkCreateShaderModule",
        "pipelines::create_module(pCreateInfo, pShaderModule)",
    ),
    (
        "vkDestroyShaderModule",
        "pipelines::destroy_module(shaderModule)",
    ),
    (
        "vkGetShaderModuleIdentifierEXT",
        "pipelines::identify_module(shaderModule, pIdentifier)",
    ),
    (
        "vkGetShaderModuleCreateInfoIdentifierEXT",
        "pipelines::identify_code(pCreateInfo, pIdentifier)",
    ),
    (
        "vkCreateRayTracingPipelinesKHR",
        "[pCreateInfos] pipelines::create_ray_tracing(deferredOperation, pipelineCache, createInfoCount, pCreateInfos, pPipelines)",
    ),
    (
        "vkCreateRayTracingPipelinesNV",
        "[pCreateInfos] pipelines::create_ray_tracing_nv(pipelineCache, createInfoCount, pCreateInfos, pPipelines)",
    ),
    (
        "vkDeferredOperationJoinKHR",
        "pipelines::finish_deferred(operation)",
    ),
    (
        "vkGetDeferredOperationResultKHR",
        "pipelines::finish_deferred(operation)",
    ),
    (
        "vkDestroyDeferredOperationKHR",
        "pipelines::destroy_deferred(operation)",
    ),
    ("vkDestroyPipeline", "pipelines::destroy(pipeline)"),
    (
        "vkCreatePipelineLayout",
        "descriptors::create_pipeline_layout(pCreateInfo, pPipelineLayout)",
    ),
    (
        "vkCreateShadersEXT",
        "pipelines::create_shaders(createInfoCount, pCreateInfos, pShaders)",
    ),
    ("vkDestroyShaderEXT", "pipelines::destroy_shader(shader)"),
    (
        "vkCreateQueryPool",
        "queries::create_pool(pCreateInfo, pQueryPool)",
    ),
    ("vkDestroyQueryPool", "queries::destroy_pool(queryPool)"),
    (
        "vkAcquireProfilingLockKHR",
        "queries::acquire_profiling_lock()",
    ),
    (
        "vkReleaseProfilingLockKHR",
        "queries::release_profiling_lock()",
    ),
    ("vkSetDebugUtilsObjectNameEXT", "names::set(pNameInfo)"),
    (
        "vkDebugMarkerSetObjectNameEXT",
        "names::set_by_marker(pNameInfo)",
    ),
    (
        "vkQueueBeginDebugUtilsLabelEXT",
        "labels::begin_on_queue(queue, pLabelInfo)",
    ),
    (
        "vkQueueEndDebugUtilsLabelEXT",
        "labels::end_on_queue(queue)",
    ),
    (
        "vkQueueBindSparse",
        "frames::bind_sparse(bindInfoCount, pBindInfo)",
    ),
    (
        "vkQueuePresentKHR",
        "[pPresentInfo] frames::present(queue, pPresentInfo)",
    ),
    (
        "vkCreateSwapchainKHR",
        "[pCreateInfo] frames::create_swapchain(pCreateInfo, pSwapchain)",
    ),
    (
        "vkGetSwapchainImagesKHR",
        "frames::get_swapchain_images(swapchain, pSwapchainImageCount, pSwapchainImages)",
    ),
    (
        "vkDestroySwapchainKHR",
        "frames::destroy_swapchain(swapchain)",
    ),
    (
        "vkQueueInsertDebugUtilsLabelEXT",
        "labels::insert_on_queue(pLabelInfo)",
    ),
    ("vkAcquireNextImageKHR", "waits::acquire()"),
    ("vkAcquireNextImage2KHR", "waits::acquire()"),
    ("vkWaitForFences", "waits::for_fences()"),
    ("vkWaitSemaphores", "waits::for_semaphores()"),
    ("vkQueueWaitIdle", "waits::for_queue()"),
    ("vkDeviceWaitIdle", "waits::for_device()"),
    ("vkWaitForPresentKHR", "waits::for_present()"),
    ("vkWaitForPresent2KHR", "waits::for_present()"),
    ("vkGetQueryPoolResults", "waits::for_queries()"),
];

const INSTANCE: &[(&str, &str)] = &[
    (
        "vkGetPhysicalDeviceToolProperties",
        "tooling::list(pToolCount, pToolProperties)",
    ),
    (
        "vkEnumerateDeviceExtensionProperties",
        "frame_boundary::list_extensions(physicalDevice, pLayerName, pPropertyCount, pProperties)",
    ),
    (
        "vkGetPhysicalDeviceFeatures2",
        "frame_boundary::get_features(pFeatures)",
    ),
];

const TABLES: &[(&[(&str, &str)], Owner)] = &[
    (RECORDING, Owner::CommandBuffer),
    (TIMED_WITH_DETAIL, Owner::CommandBuffer),
    (INPUTS_IN_RECORDING, Owner::CommandBuffer),
    (DEVICE, Owner::DeviceEntry),
    (INPUTS_OF_DEVICE, Owner::DeviceEntry),
    (INSTANCE, Owner::InstanceEntry),
];

pub fn named_commands() -> impl Iterator<Item = &'static str> {
    TABLES
        .iter()
        .flat_map(|(table, _)| table.iter().map(|&(name, _)| name))
}

pub fn find(command: &str) -> Option<Handler> {
    if command.starts_with("vkCreate") && command.contains("Surface") {
        return Some(Handler {
            owner: Owner::InstanceEntry,
            call: "frames::create_surface()",
        });
    }
    TABLES.iter().find_map(|&(table, owner)| {
        table
            .iter()
            .find(|&&(name, _)| name == command)
            .map(|&(_, call)| Handler { owner, call })
    })
}

/// Whether its handler does without a span of the command's own.
pub fn is_untimed(command: &str) -> bool {
    RECORDING.iter().any(|&(name, _)| name == command)
}

pub fn is_about_inputs(command: &str) -> bool {
    INPUTS_IN_RECORDING
        .iter()
        .chain(INPUTS_OF_DEVICE)
        .any(|&(name, _)| name == command)
}
