/* Canonical Huffman codes, as deflate has them (RFC 1951, 3.2.2). */
#pragma once

#include <stdint.h>

enum { HUFFMAN_MOST_SYMBOLS = 286, HUFFMAN_MOST_BITS = 15 };

struct huffman_code {
    uint32_t counts[HUFFMAN_MOST_SYMBOLS]; /* how often each symbol occurs: below 2^23 in all */
    uint16_t words[HUFFMAN_MOST_SYMBOLS];  /* the first bit lowest */
    uint8_t lengths[HUFFMAN_MOST_SYMBOLS]; /* 0 for a symbol that has no word */
};

/* Makes a complete code from the counts, and returns the bits that those symbols take in it. */
uint32_t huffman_build(struct huffman_code *code, unsigned symbol_count, unsigned most_bits);
