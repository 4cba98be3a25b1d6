// Exits with 0 if the system lets a thread sample its own stack, and with 1 if not.

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000,
        .sample_type = PERF_SAMPLE_STACK_USER,
        .sample_stack_user = 4096,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) < 0;
}
