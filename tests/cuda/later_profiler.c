/* This profiler takes CUPTI in the order in which Kineto does, with a clock of its own. */
#include "double.h"
#include "records.h"

#include <stdlib.h>

enum { TICKS_PER_NS = 3, BUFFER_BYTES = 1 << 20 };

static uint8_t *own_buffer;
int foreign_buffers;
int kernels;
uint64_t start_ticks;
uint64_t end_ticks;

uint64_t read_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) * TICKS_PER_NS;
}

static void request(uint8_t **buffer, size_t *size, size_t *most_records)
{
    own_buffer = malloc(BUFFER_BYTES);
    *buffer = own_buffer;
    *size = BUFFER_BYTES;
    *most_records = 0;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    foreign_buffers += buffer != own_buffer;
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        kernels++;
        start_ticks = ((kernel_record *)record)->start;
        end_ticks = ((kernel_record *)record)->end;
    }
}

int begin_session(void)
{
    return cuptiActivityRegisterTimestampCallback(read_ticks) ||
           cuptiActivityRegisterCallbacks(request, complete) ||
           cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

int end_session(void)
{
    return cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
           cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* The times of markers are not converted, so CUPTI must get the clock. */
int enable_markers(void)
{
    return cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MARKER);
}
