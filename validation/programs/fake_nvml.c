/* As much of NVML as Tickline reads, for one GPU that is too hot. */
#include <string.h>

struct PciInfo {
    char legacy_bus_id[16];
    unsigned domain, bus, device, pci_device_id, subsystem_id;
    char bus_id[32];
};

enum { SUCCESS = 0, CLOCK_GRAPHICS = 0, SOFTWARE_THERMAL_SLOWDOWN = 0x20, NVIDIA = 0x10de };

static int the_gpu;

int nvmlInit_v2(void) { return SUCCESS; }

int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 1;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = &the_gpu;
    return SUCCESS;
}

int nvmlDeviceGetPciInfo_v3(void *device, struct PciInfo *info) {
    *info = (struct PciInfo){.pci_device_id = NVIDIA};
    strcpy(info->bus_id, "00000000:03:00.0");
    return SUCCESS;
}

int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *mhz) {
    *mhz = clock == CLOCK_GRAPHICS ? 1500 : 9000;
    return SUCCESS;
}

int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *degrees) {
    *degrees = 91;
    return SUCCESS;
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) {
    *milliwatts = 250000;
    return SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *reasons) {
    *reasons = SOFTWARE_THERMAL_SLOWDOWN;
    return SUCCESS;
}
