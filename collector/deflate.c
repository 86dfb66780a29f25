#include "collector/deflate.h"

#include "common/compiler.h"
#include "config.h"

enum { LEVEL = 1 };

void deflate_add_filter(hid_t creation)
{
    H5Pset_deflate(creation, LEVEL);
}

#ifdef HAVE_ISAL

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

enum { ZLIB_OK = 0, ZLIB_NO_MEMORY = -4, ZLIB_NO_ROOM = -5 };

/* An encoder is too large for the stack of the program's thread. */
struct encoder {
    struct isal_zstream stream;
    _Alignas(max_align_t) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

EXPORTED int compress2(uint8_t *output, unsigned long *output_bytes, const uint8_t *input,
                       unsigned long input_bytes, int level)
{
    (void)level;
    if (input_bytes > UINT32_MAX || *output_bytes > UINT32_MAX)
        return ZLIB_NO_ROOM;
    struct encoder *encoder = malloc(sizeof *encoder);
    if (!encoder)
        return ZLIB_NO_MEMORY;
    struct isal_zstream *stream = &encoder->stream;
    isal_deflate_stateless_init(stream);
    stream->level = LEVEL;
    stream->level_buf = encoder->tables;
    stream->level_buf_size = sizeof encoder->tables;
    stream->gzip_flag = IGZIP_ZLIB;
    stream->end_of_stream = true;
    stream->next_in = (uint8_t *)input;
    stream->avail_in = (uint32_t)input_bytes;
    stream->next_out = output;
    stream->avail_out = (uint32_t)*output_bytes;
    bool fits = isal_deflate_stateless(stream) == COMP_OK;
    if (fits)
        *output_bytes = stream->total_out;
    free(encoder);
    return fits ? ZLIB_OK : ZLIB_NO_ROOM;
}

#endif
