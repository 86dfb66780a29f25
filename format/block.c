#include "format/block.h"

#include "common/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's low bytes must come first");

enum third { THIRD_SAME, THIRD_SEEN, THIRD_HALF, THIRD_WHOLE };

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

void block_pack(struct block *block, const struct spool_record *records)
{
    struct history last = {0};
    uint8_t *cursor = block->packed;
    for (int i = 0; i < SPOOL_BUFFER_RECORDS; i++) {
        uint64_t words[3];
        memcpy(words, &records[i], sizeof words);
        bool class = words[0] & RECORD_CALL;
        uint64_t step = words[1] - last.second[class];
        unsigned first = length_of(words[0]), second = length_of(step);
        uint8_t *lengths = cursor;
        cursor = put(put(cursor + 1, words[0], first + 1), step, second + 1);
        enum third third = THIRD_SAME;
        if (words[2] != last.third[class]) {
            unsigned slot = slot_of(words[2]);
            third = last.seen[slot] == words[2] ? THIRD_SEEN
                    : words[2] >> 32            ? THIRD_WHOLE
                                                : THIRD_HALF;
            cursor = third == THIRD_SEEN ? put(cursor, slot, 1)
                                         : put(cursor, words[2], third == THIRD_HALF ? 4 : 8);
            last.third[class] = last.seen[slot] = words[2];
        }
        last.second[class] = words[1];
        *lengths = (uint8_t)(first | second << 3 | third << 6);
    }
    block->header.size_bytes = (uint32_t)(cursor - block->packed);
}

static uint64_t take(const uint8_t **cursor, unsigned bytes)
{
    uint64_t word;
    memcpy(&word, *cursor, sizeof word);
    *cursor += bytes;
    return word & UINT64_MAX >> (64 - 8 * bytes);
}

bool block_unpack(const struct block *block, struct spool_record *records)
{
    struct history last = {0};
    const uint8_t *cursor = block->packed;
    for (int i = 0; i < SPOOL_BUFFER_RECORDS; i++) {
        unsigned lengths = *cursor++, third = lengths >> 6;
        uint64_t words[3] = {take(&cursor, (lengths & 7) + 1)};
        bool class = words[0] & RECORD_CALL;
        words[1] = last.second[class] += take(&cursor, (lengths >> 3 & 7) + 1);
        if (third != THIRD_SAME) {
            uint64_t word = third == THIRD_SEEN ? last.seen[*cursor++]
                                                : take(&cursor, third == THIRD_HALF ? 4 : 8);
            last.third[class] = last.seen[slot_of(word)] = word;
        }
        words[2] = last.third[class];
        memcpy(&records[i], words, sizeof words);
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
