#include "format/block.h"

#include "common/compiler.h"
#include "common/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low bytes must come first");

enum third { THIRD_SAME, THIRD_SEEN, THIRD_HALF, THIRD_WHOLE };

/*
 * Quick calls all get these lengths, though some could be shorter: a word then holds the whole
 * record, and the processor can guess where the next begins.
 */
enum { USUAL_LENGTHS = 2 | 1 << 3 | THIRD_SEEN << 6, USUAL_BYTES = 7 };

struct history {
    uint64_t second[2], third[2]; /* by class */
    uint64_t seen[256];
};

static unsigned slot_of(uint64_t third)
{
    return (unsigned)(third * HASH_MULTIPLIER >> 56);
}

/* Its bytes less one. */
static unsigned length_of(uint64_t word)
{
    return (unsigned)(63 - __builtin_clzll(word | 1)) / 8;
}

static uint8_t *put(uint8_t *cursor, uint64_t word, unsigned bytes)
{
    memcpy(cursor, &word, sizeof word);
    return cursor + bytes;
}

/* Word by word: a wider copy of words that have just been stored would stall on them. */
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

void block_pack(struct block *block, const struct spool_record *records)
{
    struct history last = {0};
    uint8_t *cursor = block->packed;
    for (const struct spool_record *record = records; record < records + SPOOL_BUFFER_RECORDS;
         record++) {
        uint64_t head = record->head, second = load(word_of(record, 1)),
                 third = load(word_of(record, 2));
        bool class = head & RECORD_CALL;
        uint64_t step = second - last.second[class];
        last.second[class] = second;
        uint64_t slot = slot_of(third);
        if (LIKELY(!(head >> 24 | step >> 16) && last.seen[slot] == third)) {
            cursor = put(cursor, USUAL_LENGTHS | head << 8 | step << 32 | slot << 48, USUAL_BYTES);
            last.third[class] = third;
            continue;
        }
        uint8_t *place = cursor;
        unsigned lengths = length_of(head) | length_of(step) << 3;
        cursor = put(put(cursor + 1, head, length_of(head) + 1), step, length_of(step) + 1);
        if (third != last.third[class]) {
            last.third[class] = third;
            if (last.seen[slot] == third) {
                lengths |= THIRD_SEEN << 6;
                *cursor++ = (uint8_t)slot;
            } else {
                lengths |= (third >> 32 ? THIRD_WHOLE : THIRD_HALF) << 6;
                cursor = put(cursor, last.seen[slot] = third, third >> 32 ? 8 : 4);
            }
        }
        *place = (uint8_t)lengths;
    }
    block->header.size_bytes = (uint32_t)(cursor - block->packed);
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

bool block_unpack(const struct block *block, struct spool_record *records)
{
    struct history last = {0};
    const uint8_t *cursor = block->packed;
    for (struct spool_record *record = records; record < records + SPOOL_BUFFER_RECORDS; record++) {
        uint64_t whole = load(cursor);
        if (LIKELY((uint8_t)whole == USUAL_LENGTHS)) {
            bool class = (record->head = (uint32_t)whole >> 8) & RECORD_CALL;
            put(word_of(record, 1), last.second[class] += (uint16_t)(whole >> 32), 0);
            put(word_of(record, 2), last.third[class] = last.seen[(uint8_t)(whole >> 48)], 0);
            cursor += USUAL_BYTES;
            continue;
        }
        size_t lengths = *cursor++, form = lengths >> 6;
        uint64_t head = record->head = take(&cursor, lengths & 7);
        bool class = head & RECORD_CALL;
        put(word_of(record, 1), last.second[class] += take(&cursor, lengths >> 3 & 7), 0);
        uint64_t third = last.third[class];
        if (form == THIRD_SEEN) {
            third = last.seen[*cursor++];
        } else if (form != THIRD_SAME) {
            third = take(&cursor, form == THIRD_HALF ? 3 : 7);
            last.seen[slot_of(third)] = third;
        }
        put(word_of(record, 2), last.third[class] = third, 0);
    }
    return cursor == block->packed + block->header.size_bytes;
}

bool block_read_header(int file, uint64_t offset, uint64_t end, struct block_header *header)
{
    return offset + sizeof *header <= end && file_read_at(file, header, sizeof *header, offset) &&
           header->size_bytes >= 3 * SPOOL_BUFFER_RECORDS &&
           header->size_bytes <= sizeof(struct block) - sizeof *header &&
           header->size_bytes <= end - offset - sizeof *header;
}
