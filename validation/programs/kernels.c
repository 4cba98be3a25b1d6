// Runs compute shaders that it gets as real programs do. Each argument is one step:
//
//   file=PATH            runs the module in that file
//   array=LIBRARY:NAME   loads the library, runs a patched copy of that array, and unloads the library
//   name=TEXT            gives the next module that debug name
//   groups=N             runs the latest kernel again, with that many groups
//   rounds=N             sets the specialization constant of the kernels that follow
//   modules=N            makes and destroys that many variants of the latest module
//   remake=N             makes the latest module and its pipeline that many times, and prints the time
//   wait                 prints WAITING, and waits for a character or the end of its input
//   kill                 waits for its results to be written, and then dies of SIGKILL

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

enum { HEADER_WORDS = 5, GENERATOR_WORD = 2, MOST_WORDS = 1 << 20, CALLS = 6 };

static VkInstance instance;
static VkDevice device;
static VkPipelineLayout layout;
static VkDescriptorSet set;
static VkCommandBuffer commands;
static VkPipeline pipeline;
static uint32_t code[MOST_WORDS], rounds = 7;
static size_t code_bytes;
static const char *next_name;

static void check(int is_good, const char *what) {
    if (!is_good) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

#define VK(call) check((call) >= VK_SUCCESS, #call)

static void make_device(void) {
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkInstanceCreateInfo instance_info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .enabledExtensionCount = 1,
        .ppEnabledExtensionNames = &extension,
    };
    VK(vkCreateInstance(&instance_info, NULL, &instance));
    uint32_t count = 1;
    VkPhysicalDevice physical;
    VK(vkEnumeratePhysicalDevices(instance, &count, &physical));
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
    VK(vkCreateDevice(physical, &device_info, NULL, &device));

    VkCommandPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
    };
    VkCommandBufferAllocateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandBufferCount = 1,
    };
    VK(vkCreateCommandPool(device, &pool_info, NULL, &buffer_info.commandPool));
    VK(vkAllocateCommandBuffers(device, &buffer_info, &commands));
}

static VkBuffer make_buffer(void) {
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = 1 << 16,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkBuffer buffer;
    VK(vkCreateBuffer(device, &info, NULL, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkMemoryAllocateInfo memory_info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .allocationSize = needs.size,
        .memoryTypeIndex = (uint32_t)__builtin_ctz(needs.memoryTypeBits),
    };
    VkDeviceMemory memory;
    VK(vkAllocateMemory(device, &memory_info, NULL, &memory));
    VK(vkBindBufferMemory(device, buffer, memory, 0));
    return buffer;
}

static void bind_buffer(VkBuffer buffer) {
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set_layout_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = 1,
        .pBindings = &binding,
    };
    VkDescriptorSetLayout set_layout;
    VK(vkCreateDescriptorSetLayout(device, &set_layout_info, NULL, &set_layout));
    VkPipelineLayoutCreateInfo layout_info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &set_layout,
    };
    VK(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));
    VkDescriptorPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = 1,
        .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){type, 1},
    };
    VkDescriptorSetAllocateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorSetCount = 1,
        .pSetLayouts = &set_layout,
    };
    VK(vkCreateDescriptorPool(device, &pool_info, NULL, &set_info.descriptorPool));
    VK(vkAllocateDescriptorSets(device, &set_info, &set));
    VkWriteDescriptorSet write = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = set,
        .descriptorCount = 1,
        .descriptorType = type,
        .pBufferInfo = &(VkDescriptorBufferInfo){buffer, 0, VK_WHOLE_SIZE},
    };
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
}

static void begin(void) {
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkBeginCommandBuffer(commands, &info));
}

static void submit_and_wait(void) {
    VK(vkEndCommandBuffer(commands));
    VkSubmitInfo batch = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &commands,
    };
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VK(vkQueueSubmit(queue, 1, &batch, VK_NULL_HANDLE));
    VK(vkQueueWaitIdle(queue));
}

static VkShaderModule make_module(void) {
    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = code_bytes,
        .pCode = code,
    };
    VkShaderModule module;
    VK(vkCreateShaderModule(device, &info, NULL, &module));
    if (next_name) {
        VkDebugUtilsObjectNameInfoEXT name = {
            .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
            .objectType = VK_OBJECT_TYPE_SHADER_MODULE,
            .objectHandle = (uint64_t)module,
            .pObjectName = next_name,
        };
        PFN_vkVoidFunction set_name = vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT");
        VK(((PFN_vkSetDebugUtilsObjectNameEXT)set_name)(device, &name));
        next_name = NULL;
    }
    return module;
}

static void make_pipeline(void) {
    vkDestroyPipeline(device, pipeline, NULL);
    VkSpecializationMapEntry entry = {3, 0, sizeof rounds};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {
            .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .module = make_module(),
            .pName = "main",
            .pSpecializationInfo = &(VkSpecializationInfo){1, &entry, sizeof rounds, &rounds},
        },
        .layout = layout,
    };
    VK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(device, info.stage.module, NULL);
}

static void dispatch(uint32_t groups) {
    for (int call = 0; call < CALLS; call++) {
        begin();
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
        vkCmdDispatch(commands, groups, 1, 1);
        submit_and_wait();
    }
}

static void run_file(const char *path) {
    FILE *file = fopen(path, "rb");
    check(file != NULL, path);
    code_bytes = fread(code, 1, sizeof code, file);
    fclose(file);
    make_pipeline();
    dispatch(1);
}

// The copy gets one more capability, as inference engines add those that the device has.
static void run_array(char *place) {
    void *library = dlopen(strsep(&place, ":"), RTLD_NOW);
    check(library != NULL, "dlopen");
    char length_name[256];
    snprintf(length_name, sizeof length_name, "%s_bytes", place);
    const uint32_t *array = dlsym(library, place), *bytes = dlsym(library, length_name);
    check(array && bytes, place);
    const uint32_t matrix_capability[] = {2 << 16 | 17, 0};
    memcpy(code, array, 4 * HEADER_WORDS);
    memcpy(code + HEADER_WORDS, matrix_capability, sizeof matrix_capability);
    memcpy(code + HEADER_WORDS + 2, array + HEADER_WORDS, *bytes - 4 * HEADER_WORDS);
    code_bytes = *bytes + sizeof matrix_capability;
    make_pipeline();
    dlclose(library);
    dispatch(1);
}

static void churn_modules(uint32_t count) {
    for (uint32_t index = 0; index < count; index++) {
        code[GENERATOR_WORD]++;
        vkDestroyShaderModule(device, make_module(), NULL);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("PEAK_KB %ld\n", usage.ru_maxrss);
}

static void remake(uint32_t count) {
    clock_t start = clock();
    for (uint32_t index = 0; index < count; index++) {
        code[GENERATOR_WORD]++;
        make_pipeline();
    }
    printf("REMAKE_US %.1f\n", 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / count);
}

int main(int count, char **arguments) {
    make_device();
    VkBuffer buffer = make_buffer();
    bind_buffer(buffer);
    begin();
    vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 0);
    submit_and_wait();
    for (int index = 1; index < count; index++) {
        char *value = arguments[index];
        const char *step = strsep(&value, "=");
        uint32_t number = value ? (uint32_t)atoi(value) : 0;
        if (!strcmp(step, "file")) {
            run_file(value);
        } else if (!strcmp(step, "array")) {
            run_array(value);
        } else if (!strcmp(step, "name")) {
            next_name = value;
        } else if (!strcmp(step, "groups")) {
            dispatch(number);
        } else if (!strcmp(step, "rounds")) {
            rounds = number;
        } else if (!strcmp(step, "modules")) {
            churn_modules(number);
        } else if (!strcmp(step, "remake")) {
            remake(number);
        } else if (!strcmp(step, "wait")) {
            puts("WAITING");
            fflush(stdout);
            getchar();
        } else {
            check(!strcmp(step, "kill"), step);
            sleep(2);
            raise(SIGKILL);
        }
    }
    return 0;
}
