#include "collector/huffman.h"

#include "common/array.h"

#include <stdlib.h>
#include <string.h>

enum { SYMBOL_BITS = 9, SYMBOL_MASK = (1 << SYMBOL_BITS) - 1 };

static int ascending(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/*
 * A leaf is its count above its symbol, and they ascend. `shift` evens the counts out, which makes
 * the tree shallower. Returns its depth.
 */
static unsigned find_lengths(uint8_t *lengths, const uint32_t *leaves, unsigned count,
                             unsigned shift)
{
    uint32_t weights[2 * HUFFMAN_MOST_SYMBOLS] = {0};
    uint16_t parents[2 * HUFFMAN_MOST_SYMBOLS] = {0};
    uint8_t depths[2 * HUFFMAN_MOST_SYMBOLS] = {0};
    unsigned root = 2 * count - 2, deepest = 0;
    for (unsigned i = 0; i < count; i++)
        weights[i] = (leaves[i] >> SYMBOL_BITS >> shift) + !!shift;
    for (unsigned made = count, leaf = 0, branch = count; made <= root; made++) {
        for (int side = 0; side < 2; side++) {
            bool takes_leaf = leaf < count && (branch == made || weights[leaf] <= weights[branch]);
            unsigned child = takes_leaf ? leaf++ : branch++;
            weights[made] += weights[child];
            parents[child] = (uint16_t)made;
        }
    }
    for (unsigned i = root; i-- > 0;) {
        depths[i] = depths[parents[i]] + 1;
        deepest = depths[i] > deepest ? depths[i] : deepest;
    }
    for (unsigned i = 0; i < count; i++)
        lengths[leaves[i] & SYMBOL_MASK] = depths[i];
    return deepest;
}

static uint16_t reversed(unsigned word, unsigned length)
{
    word = (word & 0x5555) << 1 | (word >> 1 & 0x5555);
    word = (word & 0x3333) << 2 | (word >> 2 & 0x3333);
    word = (word & 0x0f0f) << 4 | (word >> 4 & 0x0f0f);
    return (uint16_t)(__builtin_bswap16((uint16_t)word) >> (16 - length));
}

uint32_t huffman_build(struct huffman_code *code, unsigned symbol_count, unsigned most_bits)
{
    uint32_t leaves[HUFFMAN_MOST_SYMBOLS], bits = 0;
    unsigned count = 0, next[HUFFMAN_MOST_BITS + 2] = {0};
    /* A complete code has two words at least. */
    for (unsigned symbol = symbol_count; symbol-- > 0;)
        if (code->counts[symbol] || count + symbol < 2)
            leaves[count++] = code->counts[symbol] << SYMBOL_BITS | symbol;
    qsort(leaves, count, sizeof *leaves, ascending);
    memset(code->lengths, 0, sizeof code->lengths);
    for (unsigned shift = 0; find_lengths(code->lengths, leaves, count, shift) > most_bits;)
        shift++;
    for (unsigned i = 0; i < count; i++)
        next[code->lengths[leaves[i] & SYMBOL_MASK] + 1]++;
    for (unsigned length = 2; length <= most_bits; length++)
        next[length] = (next[length - 1] + next[length]) << 1;
    for (unsigned symbol = 0; symbol < symbol_count; symbol++) {
        unsigned length = code->lengths[symbol];
        code->words[symbol] = length ? reversed(next[length]++, length) : 0;
        bits += code->counts[symbol] * length;
    }
    return bits;
}
