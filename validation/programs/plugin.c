// A program that uses Vulkan only in the constructor and the destructor of a plugin, and so while it
// holds the dynamic loader's lock. Compiled with -DPLUGIN, this file is the plugin.

#ifdef PLUGIN

#include <stdlib.h>
#include <vulkan/vulkan.h>

static VkInstance instance;
static VkDevice device;

static void check(VkResult result) {
    if (result < VK_SUCCESS) {
        abort();
    }
}

static void run_one_barrier(void) {
    VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandPool pool;
    check(vkCreateCommandPool(device, &pool_info, NULL, &pool));
    VkCommandBufferAllocateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool,
        .commandBufferCount = 1,
    };
    VkCommandBuffer buffer;
    check(vkAllocateCommandBuffers(device, &buffer_info, &buffer));
    VkCommandBufferBeginInfo begin_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(buffer, &begin_info));
    VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(buffer, all, all, 0, 0, NULL, 0, NULL, 0, NULL);
    check(vkEndCommandBuffer(buffer));

    VkSubmitInfo batch = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &buffer,
    };
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    check(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
    vkDestroyCommandPool(device, pool, NULL);
}

__attribute__((constructor)) static void load(void) {
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    check(vkCreateInstance(&instance_info, NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice physical;
    check(vkEnumeratePhysicalDevices(instance, &count, &physical));
    float priority = 1;
    VkDeviceQueueCreateInfo queue_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueCount = 1,
        .pQueuePriorities = &priority,
    };
    VkDeviceCreateInfo device_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue_info,
    };
    check(vkCreateDevice(physical, &device_info, NULL, &device));
    run_one_barrier();
}

__attribute__((destructor)) static void unload(void) {
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

#else

#include <dlfcn.h>

int main(void) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    return plugin ? dlclose(plugin) : 1;
}

#endif
