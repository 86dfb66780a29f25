#include "format/block.h"

#include "common/compiler.h"
#include "common/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low bytes must come first");

enum third { THIRD_SAME, THIRD_SEEN, THIRD_HALF, THIRD_WHOLE };

/*
 * Quick calls all get these lengths, though some could be shorter: a word then holds the whole
 * record, and the processor can guess where the next begins.
 */
enum { QUICK_LENGTHS = 2 | 1 << 3, QUICK_BYTES = 6, QUICK_SEEN = QUICK_LENGTHS | THIRD_SEEN << 6 };

#define QUICK_HEAD UINT64_C(0xffff00) /* its duration */

struct history {
    uint64_t second[2]; /* by class */
    uint64_t third[2];  /* by class */
    uint64_t seen[256];
};

static unsigned slot_of(uint64_t third)
{
    return (unsigned)(third * HASH_MULTIPLIER >> 56);
}

/* Returns one less than the number of bytes that the word needs. */
static unsigned length_of(uint64_t word)
{
    return (unsigned)(63 - __builtin_clzll(word | 1)) / 8;
}

static uint8_t *put(uint8_t *cursor, uint64_t word, unsigned bytes)
{
    memcpy(cursor, &word, sizeof word);
    return cursor + bytes;
}

/*
 * Records are read word by word, since a wider copy of words that have just been stored would
 * stall.
 */
static void *word_of(const struct spool_record *record, int index)
{
    return (uint64_t *)record + index;
}

static uint64_t load(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint8_t *pack(uint8_t *cursor, const struct spool_record *record, struct history *last)
{
    uint64_t head = record->head;
    uint64_t second = load(word_of(record, 1));
    uint64_t third = load(word_of(record, 2));
    bool class = head & RECORD_CALL;
    uint64_t step = second - last->second[class];
    uint8_t *lengths = cursor;
    cursor = put(put(cursor + 1, head, length_of(head) + 1), step, length_of(step) + 1);
    enum third form = THIRD_SAME;
    if (third != last->third[class]) {
        unsigned slot = slot_of(third);
        if (last->seen[slot] == third) {
            form = THIRD_SEEN;
            cursor = put(cursor, slot, 1);
        } else {
            form = third >> 32 ? THIRD_WHOLE : THIRD_HALF;
            cursor = put(cursor, third, form == THIRD_HALF ? 4 : 8);
        }
        last->third[class] = last->seen[slot] = third;
    }
    last->second[class] = second;
    *lengths = (uint8_t)(length_of(head) | length_of(step) << 3 | form << 6);
    return cursor;
}

void block_pack_some(struct block *block, const struct spool_record *records, size_t count)
{
    const struct spool_record *record = records;
    const struct spool_record *end = records + count;
    struct history last = {0};
    uint8_t *cursor = block->packed;
    while (record < end) {
        cursor = pack(cursor, record++, &last);
        uint64_t ticks = last.second[true];
        uint64_t third = last.third[true];
        for (; record < end; record++) {
            uint64_t head = record->head;
            uint64_t step = load(word_of(record, 1)) - ticks;
            uint64_t next = load(word_of(record, 2));
            if (UNLIKELY(((head ^ RECORD_CALL) & ~QUICK_HEAD) | step >> 16))
                break;
            uint64_t whole = QUICK_LENGTHS | head << 8 | step << 32;
            uint64_t slot = slot_of(next);
            if (next == third)
                cursor = put(cursor, whole, QUICK_BYTES);
            else if (LIKELY(last.seen[slot] == next))
                cursor = put(cursor, whole | QUICK_SEEN | slot << 48, QUICK_BYTES + 1);
            else
                break;
            ticks += step;
            third = next;
        }
        last.second[true] = ticks;
        last.third[true] = third;
    }
    block->header.size_bytes = (uint32_t)(cursor - block->packed);
}

void block_pack(struct block *block, const struct spool_record *records)
{
    block_pack_some(block, records, SPOOL_BUFFER_RECORDS);
}

static uint64_t take(const uint8_t **cursor, size_t length)
{
    static const uint64_t masks[] = {UINT64_MAX >> 56, UINT64_MAX >> 48, UINT64_MAX >> 40,
                                     UINT64_MAX >> 32, UINT64_MAX >> 24, UINT64_MAX >> 16,
                                     UINT64_MAX >> 8,  UINT64_MAX};
    uint64_t word = load(*cursor) & masks[length];
    *cursor += length + 1;
    return word;
}

static const uint8_t *unpack(const uint8_t *cursor, struct spool_record *record,
                             struct history *last)
{
    size_t lengths = *cursor++;
    size_t form = lengths >> 6;
    record->head = take(&cursor, lengths & 7);
    bool class = record->head & RECORD_CALL;
    last->second[class] += take(&cursor, lengths >> 3 & 7);
    put(word_of(record, 1), last->second[class], 0);
    uint64_t third = last->third[class];
    if (form == THIRD_SEEN) {
        third = last->seen[*cursor++];
    } else if (form != THIRD_SAME) {
        third = take(&cursor, form == THIRD_HALF ? 3 : 7);
        last->seen[slot_of(third)] = third;
    }
    last->third[class] = third;
    put(word_of(record, 2), third, 0);
    return cursor;
}

bool block_unpack_some(const struct block *block, struct spool_record *records, size_t *count)
{
    struct spool_record *record = records;
    struct spool_record *end = records + SPOOL_BUFFER_RECORDS;
    struct history last = {0};
    const uint8_t *cursor = block->packed;
    const uint8_t *packed_end = block->packed + block->header.size_bytes;
    while (record < end && cursor < packed_end) {
        cursor = unpack(cursor, record++, &last);
        uint64_t ticks = last.second[true];
        uint64_t third = last.third[true];
        for (; record < end && cursor < packed_end; record++) {
            uint64_t whole = load(cursor);
            if ((uint16_t)whole == (RECORD_CALL << 8 | QUICK_SEEN)) {
                third = last.seen[(uint8_t)(whole >> 48)];
                cursor += QUICK_BYTES + 1;
            } else if (LIKELY((uint16_t)whole == (RECORD_CALL << 8 | QUICK_LENGTHS))) {
                cursor += QUICK_BYTES;
            } else {
                break;
            }
            record->head = (uint32_t)whole >> 8;
            put(word_of(record, 1), ticks += (uint16_t)(whole >> 32), 0);
            put(word_of(record, 2), third, 0);
        }
        last.second[true] = ticks;
        last.third[true] = third;
    }
    *count = (size_t)(record - records);
    return cursor == packed_end && (record == end || (block->header.track & BLOCK_THINNED));
}

bool block_unpack(const struct block *block, struct spool_record *records)
{
    size_t count = 0;
    return block_unpack_some(block, records, &count) && count == SPOOL_BUFFER_RECORDS;
}

bool block_read_header(int file, uint64_t offset, uint64_t end, struct block_header *header)
{
    if (offset + sizeof *header > end || !file_read_at(file, header, sizeof *header, offset))
        return false;
    bool is_long_enough =
        header->size_bytes >= 3 * SPOOL_BUFFER_RECORDS || (header->track & BLOCK_THINNED);
    bool fits_block = header->size_bytes <= sizeof(struct block) - sizeof *header;
    bool fits_file = header->size_bytes <= end - offset - sizeof *header;
    return is_long_enough && fits_block && fits_file;
}

int64_t block_read_generation(int file, uint64_t offset, uint64_t end)
{
    struct block_header header;
    if (!block_read_header(file, offset, end, &header) || header.track != BLOCK_OF_GENERATION)
        return 0;
    return header.first_record;
}
