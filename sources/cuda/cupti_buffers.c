#include "sources/cuda/cupti_buffers.h"

#include "lib/process/guard.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

/* A kernel's record is the largest, and has about this size. The spare bytes allow for growth. */
enum { RECORD_BYTES = 256, SPARE_BYTES = 1024 };
/* Without a buffer, CUPTI drops records and counts them. */
enum { MOST_LENT_BYTES = 64 << 20 };
/* A kernel that never ends holds back the others in its buffer, so even a fast GPU gets few. */
enum { MOST_USUAL_RECORDS = 32 };
/*
 * Beyond their usual size, buffers grow by one record for every so many buffers that CUPTI holds,
 * to save memory.
 */
enum { BUFFERS_PER_EXTRA_RECORD = 512 };

static atomic_size_t usual_records = 1;
static atomic_size_t lent_buffers;
static atomic_size_t lent_bytes;
static atomic_size_t returned_records; /* in this period; small records are undercounted */

void cupti_buffers_request(uint8_t **buffer, size_t *size_bytes, size_t *most_records)
{
    GUARD_SCOPE();
    *most_records = usual_records + lent_buffers / BUFFERS_PER_EXTRA_RECORD;
    size_t wanted_bytes = *most_records * RECORD_BYTES + SPARE_BYTES;
    *buffer = NULL;
    if (lent_bytes < MOST_LENT_BYTES)
        *buffer = malloc(wanted_bytes);
    *size_bytes = 0;
    if (!*buffer)
        return;
    *size_bytes = wanted_bytes;
    lent_buffers++;
    lent_bytes += wanted_bytes;
}

void cupti_buffers_release(uint8_t *buffer, size_t size_bytes, size_t used_bytes)
{
    if (!buffer)
        return;
    GUARD_SCOPE();
    free(buffer);
    lent_buffers--;
    lent_bytes -= size_bytes;
    returned_records += (used_bytes + RECORD_BYTES - 1) / RECORD_BYTES;
}

void cupti_buffers_end_period(void)
{
    size_t records = atomic_exchange(&returned_records, 0);
    /* One burst of short kernels says little about those that follow it. */
    if (records > 2 * usual_records)
        records = 2 * usual_records;
    if (records > MOST_USUAL_RECORDS)
        records = MOST_USUAL_RECORDS;
    usual_records = MAX(records, 1);
}
