/* For programs that want their own numbers from the Tickline layer.
 *
 * Look each function up with vkGetDeviceProcAddr, under its type's name less "PFN_". Without the layer that gives NULL.
 * There is nothing to link or to enable. No function waits for the GPU or the disk, and any thread may call them. */
#ifndef TICKLINE_H
#define TICKLINE_H

#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A frame whose work on this device has all finished. */
typedef struct TicklineFrame {
    uint64_t index;
    /* The time for which its command buffers ran, summed over the device's queues. */
    uint64_t gpuNanoseconds;
    /* 0 if it had no render pass. */
    uint64_t longestPassNanoseconds;
    /* The pass's debug name, or else the label around it: UTF-8, always terminated. */
    char longestPassName[64];
} TicklineFrame;

typedef enum TicklineState {
    TICKLINE_STATE_WAITING = 0,   /* No capture has started yet. */
    TICKLINE_STATE_STARTING = 1,  /* One starts with the next frame. */
    TICKLINE_STATE_CAPTURING = 2,
    TICKLINE_STATE_STOPPING = 3,  /* It takes no new frames, and waits for those that are on the GPU. */
    TICKLINE_STATE_STOPPED = 4,   /* Its file is finished. Another can be started. */
    TICKLINE_STATE_MAX_ENUM = 0x7FFFFFFF
} TicklineState;

/* Of the process's latest capture. */
typedef struct TicklineCaptureStatus {
    uint64_t frames;
    uint64_t bytes;
    TicklineState state;
} TicklineCaptureStatus;

/* Returns VK_FALSE until a frame has finished. Once this has been looked up, the device's frames are measured whether
 * or not a capture is running. */
typedef VkBool32(VKAPI_PTR *PFN_vkGetNewestFrameTICKLINE)(VkDevice device, TicklineFrame *pFrame);

typedef void(VKAPI_PTR *PFN_vkGetCaptureStatusTICKLINE)(VkDevice device, TicklineCaptureStatus *pStatus);

/* Starts a capture in a new file, with the next whole frame. Does nothing if one is running. */
typedef void(VKAPI_PTR *PFN_vkStartCaptureTICKLINE)(VkDevice device);

/* The file is finished once the state is TICKLINE_STATE_STOPPED. */
typedef void(VKAPI_PTR *PFN_vkStopCaptureTICKLINE)(VkDevice device);

/* With --ring, writes it to a file, which goes on for --after. Otherwise it does nothing. */
typedef void(VKAPI_PTR *PFN_vkSaveRingTICKLINE)(VkDevice device);

#ifdef __cplusplus
}
#endif

#endif
