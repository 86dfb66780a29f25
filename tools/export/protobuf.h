/* This module encodes one protocol-buffer message at a time. */
#pragma once

#include <stdint.h>
#include <string.h>

/*
 * A length is written before it is known, so it always takes two bytes. A message's size must fit
 * in those two bytes.
 */
enum { PROTOBUF_BYTES = (1 << 14) - 1, PROTOBUF_TEXT_BYTES = 4200 };
enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2 };

/* A message has room for three texts of the longest kind. */
struct protobuf {
    size_t size;
    uint8_t bytes[PROTOBUF_BYTES];
};

static inline void protobuf_varint(struct protobuf *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        message->bytes[message->size++] = (uint8_t)(value | 0x80);
    message->bytes[message->size++] = (uint8_t)value;
}

static inline void protobuf_number(struct protobuf *message, unsigned field, int64_t value)
{
    protobuf_varint(message, field << 3 | WIRE_VARINT);
    protobuf_varint(message, (uint64_t)value);
}

static inline void protobuf_fixed(struct protobuf *message, unsigned field, uint64_t value)
{
    protobuf_varint(message, field << 3 | WIRE_FIXED64);
    for (int shift = 0; shift < 64; shift += 8)
        message->bytes[message->size++] = (uint8_t)(value >> shift);
}

static inline void protobuf_text(struct protobuf *message, unsigned field, const char *text)
{
    size_t length = strlen(text);
    if (length > PROTOBUF_TEXT_BYTES)
        length = PROTOBUF_TEXT_BYTES;
    protobuf_varint(message, field << 3 | WIRE_BYTES);
    protobuf_varint(message, length);
    memcpy(message->bytes + message->size, text, length);
    message->size += length;
}

/* Begins an inner message, and returns what protobuf_close needs. */
static inline size_t protobuf_open(struct protobuf *message, unsigned field)
{
    protobuf_varint(message, field << 3 | WIRE_BYTES);
    return message->size += 2;
}

static inline void protobuf_close(struct protobuf *message, size_t start)
{
    size_t length = message->size - start;
    message->bytes[start - 2] = (uint8_t)(length | 0x80);
    message->bytes[start - 1] = (uint8_t)(length >> 7);
}
