/* Captures three frames by itself and prints the newest one's GPU time.
 *
 *     cc -I control/include control/examples/own_numbers.c -lvulkan && tickline run --wait -- ./a.out
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <tickline.h>

#define LOOK_UP(device, name) PFN_##name name = (PFN_##name)vkGetDeviceProcAddr(device, #name)

static void check(VkResult result) {
    if (result < 0) {
        fprintf(stderr, "Vulkan failed with %d\n", result);
        exit(1);
    }
}

static VkDevice create_device(VkInstance instance) {
    uint32_t count = 1;
    VkPhysicalDevice physical;
    check(vkEnumeratePhysicalDevices(instance, &count, &physical));
    float priority = 1;
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
    VkDevice device;
    check(vkCreateDevice(physical, &info, NULL, &device));
    return device;
}

/* Without a surface, each submit is a frame. */
static void run_frames(VkDevice device, int frames) {
    VkCommandPool pool;
    check(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO}, NULL, &pool));
    VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
    VkCommandBuffer commands;
    check(vkAllocateCommandBuffers(device, &one, &commands));
    check(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 0, NULL);
    check(vkEndCommandBuffer(commands));

    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkSubmitInfo batch = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    for (int frame = 0; frame < frames; frame++) {
        check(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE));
        check(vkQueueWaitIdle(queue));
    }
    vkDestroyCommandPool(device, pool, NULL);
}

int main(void) {
    VkInstance instance;
    check(vkCreateInstance(&(VkInstanceCreateInfo){.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO}, NULL, &instance));
    VkDevice device = create_device(instance);
    LOOK_UP(device, vkGetNewestFrameTICKLINE);
    LOOK_UP(device, vkGetCaptureStatusTICKLINE);
    LOOK_UP(device, vkStartCaptureTICKLINE);
    LOOK_UP(device, vkStopCaptureTICKLINE);

    if (vkGetNewestFrameTICKLINE == NULL) {
        puts("no Tickline");
    } else {
        vkStartCaptureTICKLINE(device);
        run_frames(device, 3);
        vkStopCaptureTICKLINE(device);

        /* A game would look once a frame, and not wait. */
        TicklineCaptureStatus status;
        TicklineFrame frame;
        do {
            thrd_sleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
            vkGetCaptureStatusTICKLINE(device, &status);
        } while (status.state != TICKLINE_STATE_STOPPED || !vkGetNewestFrameTICKLINE(device, &frame) || frame.index < 2);
        printf("captured %" PRIu64 " frames in %" PRIu64 " bytes\n", status.frames, status.bytes);
        printf("frame %" PRIu64 " took %" PRIu64 " ns\n", frame.index, frame.gpuNanoseconds);
    }
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
    return 0;
}
