#include "collector/deflate.h"

#include "collector/huffman.h"
#include "common/hash.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 16384, /* with smaller ones, noise would grow by more than HDF5 allows for */
    HASH_BITS = 12,
    SHORTEST_MATCH = 4,
    /* Of a sample of 256 bytes, noise has about 162 values. */
    SAMPLE_STRIDE = 63,
    FEW_VALUES = 100,
    NOISY_VALUES = 148,
    /* The format's. */
    LONGEST_MATCH = 258,
    WINDOW_BYTES = 32768,
    END_OF_BLOCK = 256,
    DISTANCE_SYMBOLS = 30,
    STORED_HEADER_BYTES = 5,
    ZLIB_FRAME_BYTES = 6,
    ZLIB_NO_MEMORY = -4,
    ZLIB_NO_ROOM = -5,
};

/* A length or a distance, as a symbol and the bits that follow it. */
struct amount {
    uint16_t symbol, extra, extra_bits;
};

/* Literals, and then a match. */
struct sequence {
    uint16_t literals, match_bytes;
    struct amount length, distance;
};

struct encoder {
    const uint8_t *source;
    uint32_t seen[1 << HASH_BITS]; /* where in the source some bytes last stood */
    /* Of one block. */
    struct sequence sequences[BLOCK_BYTES / SHORTEST_MATCH], *last_sequence;
    uint32_t matched; /* where its last match ends */
    struct huffman_code symbols, distances, lengths;
};

struct bits {
    uint8_t *cursor;
    uint64_t held;
    unsigned count;
};

ALWAYS_INLINE void hold(struct bits *bits, uint64_t value, unsigned count)
{
    bits->held |= value << bits->count;
    bits->count += count;
}

ALWAYS_INLINE void hold_word(struct bits *bits, const struct huffman_code *code, unsigned symbol)
{
    hold(bits, code->words[symbol], code->lengths[symbol]);
}

/* After at most 56 bits. It touches 8 bytes. */
ALWAYS_INLINE void flush(struct bits *bits)
{
    memcpy(bits->cursor, &bits->held, sizeof bits->held);
    bits->cursor += bits->count / 8;
    bits->held >>= bits->count & 56;
    bits->count &= 7;
}

static void end_byte(struct bits *bits)
{
    for (unsigned done = 0; done < bits->count; done += 8)
        *bits->cursor++ = (uint8_t)(bits->held >> done);
    bits->held = bits->count = 0;
}

/* Each doubling of `value` has 2^`split` symbols. */
ALWAYS_INLINE struct amount amount_of(unsigned value, unsigned split, unsigned first_symbol)
{
    unsigned extra_bits = 31 - (unsigned)__builtin_clz(value | 1u << split) - split;
    return (struct amount){(uint16_t)(first_symbol + (extra_bits << split) + (value >> extra_bits)),
                           (uint16_t)(value & ((1u << extra_bits) - 1)), (uint16_t)extra_bits};
}

ALWAYS_INLINE uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

ALWAYS_INLINE uint32_t *place_of(struct encoder *encoder, uint32_t at, unsigned ignored_bits)
{
    return &encoder->seen[(word_at(encoder->source + at) << ignored_bits) * HASH_MULTIPLIER >>
                          (64 - HASH_BITS)];
}

/* Among a sample of a block's bytes. */
static unsigned count_values(const uint8_t *bytes, size_t size_bytes)
{
    bool occurs[UINT8_MAX + 1] = {false};
    unsigned values = 0;
    for (size_t i = 0; i < size_bytes; i += SAMPLE_STRIDE) {
        values += !occurs[bytes[i]];
        occurs[bytes[i]] = true;
    }
    return values;
}

/* How many bytes from `at` on, and before `end`, equal those at `earlier`. It may fall short. */
ALWAYS_INLINE uint32_t match_length(const uint8_t *at, const uint8_t *earlier, const uint8_t *end)
{
    enum { LONG_BYTES = 256 };
    size_t length = 0, room = (size_t)(end - at);
    for (; length + sizeof(uint64_t) <= room; length += sizeof(uint64_t)) {
        uint64_t difference = word_at(at + length) ^ word_at(earlier + length);
        if (difference)
            return (uint32_t)length + (uint32_t)__builtin_ctzll(difference) / 8;
        if (UNLIKELY(length == LONG_BYTES) && memcmp(at, earlier, room) == 0)
            return (uint32_t)room;
    }
    return (uint32_t)length;
}

ALWAYS_INLINE void count_literals(struct encoder *encoder, uint32_t from, uint32_t to)
{
    const uint8_t *source = encoder->source;
    for (; from < to; from++)
        encoder->symbols.counts[source[from]]++;
}

/* Counts the symbols up to the last match too. Returns the extra bits of all matches. */
static uint32_t find_matches(struct encoder *encoder, uint32_t start, uint32_t end,
                             unsigned ignored_bits)
{
    const uint8_t *source = encoder->source;
    struct sequence *sequence = encoder->sequences;
    uint32_t at = start, done = start, extra_bits = 0;
    while (at + 2 * sizeof(uint64_t) <= end) {
        uint32_t *place = place_of(encoder, at, ignored_bits), distance = at - *place;
        uint64_t difference = word_at(source + at) ^ word_at(source + *place);
        *place = at;
        if ((difference << ignored_bits) | (distance - 1) / WINDOW_BYTES) {
            at += 1 + (at - done) / 16; /* ever faster through noise */
            continue;
        }
        for (uint32_t i = 1; i < SHORTEST_MATCH; i++)
            *place_of(encoder, at + i, ignored_bits) = at + i;
        uint32_t length = match_length(source + at, source + at - distance, source + end);
        count_literals(encoder, done, at);
        for (uint32_t piece; length >= SHORTEST_MATCH; length -= piece, done = at += piece) {
            piece = length < LONGEST_MATCH ? length : LONGEST_MATCH;
            *sequence = (struct sequence){(uint16_t)(at - done), (uint16_t)piece,
                                          piece == LONGEST_MATCH
                                              ? (struct amount){HUFFMAN_MOST_SYMBOLS - 1}
                                              : amount_of(piece - 3, 2, END_OF_BLOCK + 1),
                                          amount_of(distance - 1, 1, 0)};
            encoder->symbols.counts[sequence->length.symbol]++;
            encoder->distances.counts[sequence->distance.symbol]++;
            extra_bits += sequence->length.extra_bits + sequence->distance.extra_bits;
            sequence++;
        }
    }
    encoder->matched = done;
    encoder->last_sequence = sequence;
    return extra_bits;
}

static const uint8_t order_of_lengths[] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                           11, 4,  12, 3, 13, 2, 14, 1, 15};

/* Returns the bits that the block takes with these codes, but for the extra ones. */
static uint32_t build_codes(struct encoder *encoder)
{
    uint32_t bits = huffman_build(&encoder->symbols, HUFFMAN_MOST_SYMBOLS, HUFFMAN_MOST_BITS) +
                    huffman_build(&encoder->distances, DISTANCE_SYMBOLS, HUFFMAN_MOST_BITS);
    for (int i = 0; i < HUFFMAN_MOST_SYMBOLS; i++)
        encoder->lengths.counts[encoder->symbols.lengths[i]]++;
    for (int i = 0; i < DISTANCE_SYMBOLS; i++)
        encoder->lengths.counts[encoder->distances.lengths[i]]++;
    return 17 + 3 * sizeof order_of_lengths + bits +
           huffman_build(&encoder->lengths, sizeof order_of_lengths, 7);
}

static void put_codes(struct bits *bits, const struct encoder *encoder)
{
    hold(bits, HUFFMAN_MOST_SYMBOLS - 257, 5);
    hold(bits, DISTANCE_SYMBOLS - 1, 5);
    hold(bits, sizeof order_of_lengths - 4, 4);
    for (size_t i = 0; i < sizeof order_of_lengths; i++) {
        hold(bits, encoder->lengths.lengths[order_of_lengths[i]], 3);
        flush(bits);
    }
    for (int i = 0; i < HUFFMAN_MOST_SYMBOLS + DISTANCE_SYMBOLS; i++) {
        hold_word(bits, &encoder->lengths,
                  i < HUFFMAN_MOST_SYMBOLS ? encoder->symbols.lengths[i]
                                           : encoder->distances.lengths[i - HUFFMAN_MOST_SYMBOLS]);
        flush(bits);
    }
}

ALWAYS_INLINE void put_literals(struct bits *bits, const struct huffman_code *code,
                                const uint8_t *byte, const uint8_t *end)
{
    for (; end - byte >= 3; byte += 3) {
        hold_word(bits, code, byte[0]);
        hold_word(bits, code, byte[1]);
        hold_word(bits, code, byte[2]);
        flush(bits);
    }
    for (; byte < end; byte++)
        hold_word(bits, code, *byte);
    flush(bits);
}

static struct bits put_symbols(struct bits bits, const struct encoder *encoder, const uint8_t *byte,
                               const uint8_t *end)
{
    for (const struct sequence *next = encoder->sequences; next < encoder->last_sequence; next++) {
        put_literals(&bits, &encoder->symbols, byte, byte + next->literals);
        byte += next->literals + next->match_bytes;
        hold_word(&bits, &encoder->symbols, next->length.symbol);
        hold(&bits, next->length.extra, next->length.extra_bits);
        hold_word(&bits, &encoder->distances, next->distance.symbol);
        hold(&bits, next->distance.extra, next->distance.extra_bits);
        flush(&bits);
    }
    put_literals(&bits, &encoder->symbols, byte, end);
    hold_word(&bits, &encoder->symbols, END_OF_BLOCK);
    flush(&bits);
    return bits;
}

/* False if the block is better stored as it is. */
static bool prepare_block(struct encoder *encoder, uint32_t start, uint32_t end)
{
    uint32_t size_bytes = end - start, values = count_values(encoder->source + start, size_bytes);
    encoder->symbols = encoder->distances = encoder->lengths = (struct huffman_code){0};
    /* Fewer values get shorter words, and then only a match of 8 bytes pays. */
    uint32_t bits = find_matches(encoder, start, end, values < FEW_VALUES ? 0 : 32);
    if (values >= NOISY_VALUES && encoder->matched == start)
        return false;
    count_literals(encoder, encoder->matched, end);
    encoder->symbols.counts[END_OF_BLOCK] = 1;
    bits += build_codes(encoder);
    /* What it has to save also keeps `flush` within the stream. */
    return bits / 8 + size_bytes / 64 + sizeof(uint64_t) < size_bytes;
}

static void put_block(struct bits *bits, struct encoder *encoder, uint32_t start, uint32_t end,
                      bool is_last)
{
    uint32_t size_bytes = end - start;
    bool is_stored = !prepare_block(encoder, start, end);
    hold(bits, is_last | (is_stored ? 0u : 2u) << 1, 3);
    if (is_stored) {
        end_byte(bits);
        hold(bits, size_bytes | ~size_bytes << 16, 32);
        end_byte(bits);
        bits->cursor = mempcpy(bits->cursor, encoder->source + start, size_bytes);
    } else {
        put_codes(bits, encoder);
        *bits = put_symbols(*bits, encoder, encoder->source + start, encoder->source + end);
    }
}

/* Adler-32, with sums for each of 16 byte positions, over as many rows as those can hold. */
static uint32_t checksum(const uint8_t *bytes, size_t size_bytes)
{
    enum { MODULUS = 65521, LANES = 8, ROW_BYTES = 2 * LANES, ROWS = 22 };
    typedef uint16_t lanes __attribute__((vector_size(ROW_BYTES)));
    uint64_t low = 1, high = 0;
    for (; size_bytes >= (size_t)ROWS * ROW_BYTES; size_bytes -= (size_t)ROWS * ROW_BYTES) {
        lanes even = {0}, odd = {0}, even_sums = {0}, odd_sums = {0}, row;
        for (int i = 0; i < ROWS; i++, bytes += ROW_BYTES) {
            memcpy(&row, bytes, ROW_BYTES);
            even_sums += even += row & UINT8_MAX;
            odd_sums += odd += row >> 8;
        }
        uint32_t sum = 0, weighted = 0;
        for (uint32_t i = 0; i < LANES; i++) {
            sum += even[i] + odd[i];
            weighted += ROW_BYTES * (uint32_t)(even_sums[i] + odd_sums[i]) - 2 * i * even[i] -
                        (2 * i + 1) * odd[i];
        }
        high = (high + low * ROWS * ROW_BYTES + weighted) % MODULUS;
        low = (low + sum) % MODULUS;
    }
    while (size_bytes--)
        high += low += *bytes++;
    return (uint32_t)(high % MODULUS << 16 | low % MODULUS);
}

size_t deflate_chunk_rows(size_t rows)
{
    return rows < BLOCK_BYTES ? rows : rows / BLOCK_BYTES * BLOCK_BYTES;
}

int compress2(uint8_t *stream, unsigned long *size_bytes, const uint8_t *source,
              unsigned long source_bytes, int level)
{
    (void)level;
    size_t blocks = source_bytes ? (source_bytes - 1) / BLOCK_BYTES + 1 : 1;
    if (source_bytes > INT32_MAX ||
        *size_bytes < source_bytes + blocks * STORED_HEADER_BYTES + ZLIB_FRAME_BYTES)
        return ZLIB_NO_ROOM;
    struct encoder *encoder = malloc(sizeof *encoder);
    if (!encoder)
        return ZLIB_NO_MEMORY;
    encoder->source = source;
    memset(encoder->seen, 0, sizeof encoder->seen);
    struct bits bits = {stream};
    hold(&bits, 0x0178, 16);
    end_byte(&bits);
    for (uint32_t start = 0; blocks--; start += BLOCK_BYTES)
        put_block(&bits, encoder, start, blocks ? start + BLOCK_BYTES : (uint32_t)source_bytes,
                  !blocks);
    free(encoder);
    end_byte(&bits);
    hold(&bits, __builtin_bswap32(checksum(source, source_bytes)), 32);
    end_byte(&bits);
    *size_bytes = (unsigned long)(bits.cursor - stream);
    return 0;
}
