// Creates pipelines in the less usual ways. It needs the headers of Vulkan 1.4.
//
//   creation run FILE            runs a kernel, with its constants 0 and 1 set to 8 and 4
//   creation linked VERTEX GEOMETRY FRAGMENT
//                                draws with a pipeline that links a library and has a stage of its own
//   creation libraries VERTEX GEOMETRY FRAGMENT [optimised]
//                                draws with a pipeline that links two libraries
//   creation subgroups FILE      runs a kernel once with subgroups of 32, and twice with 64
//   creation binaries FILE FILE  stores the kernels as binaries, and runs them 3 and 4 times; then loads
//                                those, and runs them once and twice
//   creation batch FILE FILE [feedback]
//                                makes both kernels in one call, and runs the second twice
//   creation cached FILE         says whether the driver's own cache has a kernel, and runs it
//   creation own_cache FILE      makes a kernel twice through a VkPipelineCache, and runs each

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

enum { MOST_BYTES = 1 << 20, MOST_EXTENSIONS = 512 };

static VkDevice device;
static VkPipelineLayout layout;
static VkPipelineCache cache;
static VkCommandBuffer commands;

static void check(int is_good, const char *what) {
    if (!is_good) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

#define VK(call) check((call) == VK_SUCCESS, #call)
#define FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define STRUCT(type, tag, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})

static int has_extension(VkPhysicalDevice physical, const char *name) {
    static VkExtensionProperties all[MOST_EXTENSIONS];
    uint32_t count = MOST_EXTENSIONS;
    VK(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, all));
    while (count > 0 && strcmp(all[count - 1].extensionName, name) != 0) {
        count--;
    }
    return count > 0;
}

// It enables whichever of the extensions below the driver has.
static void make_device(void) {
    VkApplicationInfo *application = STRUCT(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    VkInstance instance;
    VK(vkCreateInstance(STRUCT(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application), NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice physical;
    VK(vkEnumeratePhysicalDevices(instance, &count, &physical));

    struct {
        const char *name;
        void *features;
    } wanted[] = {
        {"VK_KHR_pipeline_library", NULL},
        {"VK_EXT_graphics_pipeline_library", STRUCT(VkPhysicalDeviceGraphicsPipelineLibraryFeaturesEXT,
            PHYSICAL_DEVICE_GRAPHICS_PIPELINE_LIBRARY_FEATURES_EXT, .graphicsPipelineLibrary = VK_TRUE)},
        {"VK_KHR_maintenance5", STRUCT(VkPhysicalDeviceMaintenance5Features,
            PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES, .maintenance5 = VK_TRUE)},
        {"VK_KHR_pipeline_binary", STRUCT(VkPhysicalDevicePipelineBinaryFeaturesKHR,
            PHYSICAL_DEVICE_PIPELINE_BINARY_FEATURES_KHR, .pipelineBinaries = VK_TRUE)},
        {"VK_EXT_mesh_shader", STRUCT(VkPhysicalDeviceMeshShaderFeaturesEXT,
            PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT, .meshShader = VK_TRUE)},
    };
    void *chain = STRUCT(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
        .dynamicRendering = VK_TRUE, .maintenance4 = VK_TRUE, .subgroupSizeControl = VK_TRUE,
        .pipelineCreationCacheControl = VK_TRUE);
    const char *names[sizeof wanted / sizeof *wanted];
    uint32_t name_count = 0;
    for (size_t index = 0; index < sizeof wanted / sizeof *wanted; index++) {
        if (has_extension(physical, wanted[index].name)) {
            names[name_count++] = wanted[index].name;
            if (wanted[index].features) {
                ((VkBaseOutStructure *)wanted[index].features)->pNext = chain;
                chain = wanted[index].features;
            }
        }
    }
    VkDeviceCreateInfo *info = STRUCT(VkDeviceCreateInfo, DEVICE_CREATE_INFO,
        .pNext = chain,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = STRUCT(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
            .queueCount = 1, .pQueuePriorities = &(float){1}),
        .enabledExtensionCount = name_count,
        .ppEnabledExtensionNames = names,
        .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.geometryShader = VK_TRUE});
    VK(vkCreateDevice(physical, info, NULL, &device));

    VkCommandPool pool;
    VK(vkCreateCommandPool(device, STRUCT(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT), NULL, &pool));
    VK(vkAllocateCommandBuffers(device, STRUCT(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool, .commandBufferCount = 1), &commands));
    VK(vkCreatePipelineLayout(device, STRUCT(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO), NULL, &layout));
    VK(vkCreatePipelineCache(device, STRUCT(VkPipelineCacheCreateInfo, PIPELINE_CACHE_CREATE_INFO), NULL, &cache));
}

static VkPipelineShaderStageCreateInfo load_stage(VkShaderStageFlagBits stage, const char *path) {
    static uint32_t code[MOST_BYTES / 4];
    FILE *file = fopen(path, "rb");
    check(file != NULL, path);
    size_t size = fread(code, 1, sizeof code, file);
    fclose(file);
    VkShaderModule module;
    VK(vkCreateShaderModule(device, STRUCT(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO,
        .codeSize = size, .pCode = code), NULL, &module));
    return *STRUCT(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage = stage, .module = module, .pName = "main");
}

static VkComputePipelineCreateInfo kernel_info(const char *path) {
    return *STRUCT(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
        .stage = load_stage(VK_SHADER_STAGE_COMPUTE_BIT, path), .layout = layout);
}

static VkPipeline make_kernel(VkPipelineCache own_cache, VkComputePipelineCreateInfo info) {
    VkPipeline pipeline;
    VK(vkCreateComputePipelines(device, own_cache, 1, &info, NULL, &pipeline));
    return pipeline;
}

// Submits that many draws or dispatches, one by one.
static void use(VkPipelineBindPoint point, VkPipeline pipeline, int times) {
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    while (times-- > 0) {
        VK(vkBeginCommandBuffer(commands, STRUCT(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
        vkCmdBindPipeline(commands, point, pipeline);
        if (point == VK_PIPELINE_BIND_POINT_COMPUTE) {
            vkCmdDispatch(commands, 1, 1, 1);
        } else {
            vkCmdBeginRendering(commands, STRUCT(VkRenderingInfo, RENDERING_INFO, .renderArea.extent = {8, 8}, .layerCount = 1));
            vkCmdDraw(commands, 3, 1, 0, 0);
            vkCmdEndRendering(commands);
        }
        VK(vkEndCommandBuffer(commands));
        VK(vkQueueSubmit(queue, 1, STRUCT(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), NULL));
        VK(vkQueueWaitIdle(queue));
    }
}

static void dispatch(VkPipeline pipeline, int times) {
    use(VK_PIPELINE_BIND_POINT_COMPUTE, pipeline, times);
}

static void run(char **files) {
    VkComputePipelineCreateInfo info = kernel_info(files[0]);
    VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}};
    info.stage.pSpecializationInfo = &(VkSpecializationInfo){2, entries, 8, (uint32_t[]){8, 4}};
    dispatch(make_kernel(NULL, info), 1);
}

static const VkGraphicsPipelineLibraryFlagsEXT
    FRONT = VK_GRAPHICS_PIPELINE_LIBRARY_VERTEX_INPUT_INTERFACE_BIT_EXT | VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT,
    BACK = VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT | VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_OUTPUT_INTERFACE_BIT_EXT;
static const VkPipelineCreateFlags LIBRARY =
    VK_PIPELINE_CREATE_LIBRARY_BIT_KHR | VK_PIPELINE_CREATE_RETAIN_LINK_TIME_OPTIMIZATION_INFO_BIT_EXT;

// `subsets` is FRONT, BACK or 0. The list of libraries ends in a null handle.
static VkPipeline make_graphics(char **files, VkGraphicsPipelineLibraryFlagsEXT subsets, VkPipelineCreateFlags flags,
                                const VkPipeline *libraries) {
    VkPipelineShaderStageCreateInfo stages[] = {
        load_stage(VK_SHADER_STAGE_VERTEX_BIT, files[0]),
        load_stage(VK_SHADER_STAGE_GEOMETRY_BIT, files[1]),
        load_stage(VK_SHADER_STAGE_FRAGMENT_BIT, files[2]),
    };
    VkPipelineLibraryCreateInfoKHR *list = STRUCT(VkPipelineLibraryCreateInfoKHR, PIPELINE_LIBRARY_CREATE_INFO_KHR, .pLibraries = libraries);
    while (libraries[list->libraryCount]) {
        list->libraryCount++;
    }
    void *own = STRUCT(VkGraphicsPipelineLibraryCreateInfoEXT, GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT, .pNext = list, .flags = subsets);
    VkGraphicsPipelineCreateInfo *info = STRUCT(VkGraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO,
        .pNext = subsets ? own : list,
        .flags = flags,
        .stageCount = subsets == FRONT ? 2 : subsets == BACK,
        .pStages = subsets == FRONT ? stages : stages + 2,
        .pVertexInputState = STRUCT(VkPipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
        .pInputAssemblyState = STRUCT(VkPipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        .pViewportState = STRUCT(VkPipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO,
            .viewportCount = 1, .pViewports = &(VkViewport){0, 0, 8, 8, 0, 1},
            .scissorCount = 1, .pScissors = &(VkRect2D){.extent = {8, 8}}),
        .pRasterizationState = STRUCT(VkPipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1),
        .pMultisampleState = STRUCT(VkPipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
            .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT),
        .pDepthStencilState = STRUCT(VkPipelineDepthStencilStateCreateInfo, PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO),
        .layout = layout);
    VkPipeline pipeline;
    VK(vkCreateGraphicsPipelines(device, cache, 1, info, NULL, &pipeline));
    return pipeline;
}

static void linked(char **files) {
    VkPipeline front[] = {make_graphics(files, FRONT, LIBRARY, (VkPipeline[]){NULL}), NULL};
    use(VK_PIPELINE_BIND_POINT_GRAPHICS, make_graphics(files, BACK, 0, front), 1);
}

static void libraries(char **files) {
    VkPipeline both[] = {
        make_graphics(files, FRONT, LIBRARY, (VkPipeline[]){NULL}),
        make_graphics(files, BACK, LIBRARY, (VkPipeline[]){NULL}),
        NULL,
    };
    VkPipelineCreateFlags flags = files[3] ? VK_PIPELINE_CREATE_LINK_TIME_OPTIMIZATION_BIT_EXT : 0;
    use(VK_PIPELINE_BIND_POINT_GRAPHICS, make_graphics(files, 0, flags, both), 1);
}

static void subgroups(char **files) {
    for (int times = 1; times <= 2; times++) {
        VkComputePipelineCreateInfo info = kernel_info(files[0]);
        info.stage.pNext = STRUCT(VkPipelineShaderStageRequiredSubgroupSizeCreateInfo,
            PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, .requiredSubgroupSize = 32 * times);
        dispatch(make_kernel(NULL, info), times);
    }
}

static VkPipelineBinaryKHR make_binary(const VkPipelineBinaryCreateInfoKHR *info) {
    VkPipelineBinaryKHR binary;
    VK(FUNCTION(vkCreatePipelineBinariesKHR)(device, info, NULL, STRUCT(VkPipelineBinaryHandlesInfoKHR,
        PIPELINE_BINARY_HANDLES_INFO_KHR, .pipelineBinaryCount = 1, .pPipelineBinaries = &binary)));
    return binary;
}

// Prints each binary's key and size, as a program would store them.
static void binaries(char **files) {
    static char bytes[2][MOST_BYTES];
    VkPipelineBinaryKeyKHR keys[2];
    VkPipelineBinaryDataKHR data[2];
    VkComputePipelineCreateInfo infos[2];
    for (int index = 0; index < 2; index++) {
        infos[index] = kernel_info(files[index]);
        infos[index].pNext = STRUCT(VkPipelineCreateFlags2CreateInfo, PIPELINE_CREATE_FLAGS_2_CREATE_INFO,
            .flags = VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR);
        VkPipeline original = make_kernel(NULL, infos[index]);
        VkPipelineBinaryKHR binary = make_binary(STRUCT(VkPipelineBinaryCreateInfoKHR, PIPELINE_BINARY_CREATE_INFO_KHR, .pipeline = original));
        keys[index] = *STRUCT(VkPipelineBinaryKeyKHR, PIPELINE_BINARY_KEY_KHR);
        data[index] = (VkPipelineBinaryDataKHR){MOST_BYTES, bytes[index]};
        VK(FUNCTION(vkGetPipelineBinaryDataKHR)(device, STRUCT(VkPipelineBinaryDataInfoKHR, PIPELINE_BINARY_DATA_INFO_KHR,
            .pipelineBinary = binary), &keys[index], &data[index].dataSize, bytes[index]));
        printf("STORED %zu ", data[index].dataSize);
        for (uint32_t at = 0; at < keys[index].keySize; at++) {
            printf("%02x", keys[index].key[at]);
        }
        printf("\n");
        dispatch(original, 3 + index);
    }
    for (int index = 0; index < 2; index++) {
        VkPipelineBinaryKHR binary = make_binary(STRUCT(VkPipelineBinaryCreateInfoKHR, PIPELINE_BINARY_CREATE_INFO_KHR,
            .pKeysAndDataInfo = &(VkPipelineBinaryKeysAndDataKHR){1, &keys[index], &data[index]}));
        infos[index].stage.module = NULL;
        infos[index].pNext = STRUCT(VkPipelineBinaryInfoKHR, PIPELINE_BINARY_INFO_KHR, .binaryCount = 1, .pPipelineBinaries = &binary);
        VkPipeline loaded = make_kernel(NULL, infos[index]);
        FUNCTION(vkDestroyPipelineBinaryKHR)(device, binary, NULL);
        dispatch(loaded, 1 + index);
    }
}

static void batch(char **files) {
    VkComputePipelineCreateInfo infos[2];
    VkPipelineCreationFeedback feedback[2] = {0};
    VkPipelineCreationFeedbackCreateInfo requests[2];
    for (int index = 0; index < 2; index++) {
        requests[index] = *STRUCT(VkPipelineCreationFeedbackCreateInfo, PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
            .pPipelineCreationFeedback = &feedback[index]);
        infos[index] = kernel_info(files[index]);
        infos[index].pNext = files[2] ? &requests[index] : NULL;
    }
    VkPipeline pipelines[2];
    VK(vkCreateComputePipelines(device, NULL, 2, infos, NULL, pipelines));
    for (int index = 0; index < 2; index++) {
        printf("DRIVER_NS %" PRIu64 "\n", feedback[index].duration);
        dispatch(pipelines[index], 1 + index);
    }
}

static void cached(char **files) {
    VkComputePipelineCreateInfo info = kernel_info(files[0]);
    info.flags = VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;
    VkPipeline pipeline;
    VkResult result = vkCreateComputePipelines(device, NULL, 1, &info, NULL, &pipeline);
    printf("CACHED %s\n", result == VK_SUCCESS ? "yes" : "no");
    dispatch(result == VK_SUCCESS ? pipeline : make_kernel(NULL, kernel_info(files[0])), 1);
}

static void own_cache(char **files) {
    for (int time = 0; time < 2; time++) {
        dispatch(make_kernel(cache, kernel_info(files[0])), 1);
    }
}

int main(int count, char **arguments) {
    struct {
        const char *name;
        void (*function)(char **files);
    } modes[] = {
        {"run", run}, {"linked", linked}, {"libraries", libraries}, {"subgroups", subgroups},
        {"binaries", binaries}, {"batch", batch}, {"cached", cached}, {"own_cache", own_cache},
    };
    for (size_t index = 0; count > 2 && index < sizeof modes / sizeof *modes; index++) {
        if (strcmp(arguments[1], modes[index].name) == 0) {
            make_device();
            modes[index].function(arguments + 2);
            return 0;
        }
    }
    check(0, "reading the arguments");
}
