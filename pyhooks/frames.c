#include "pyhooks/frames.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

/* A reader of a code object's line table, which lists ranges of instructions in order. */
struct line_ranges {
    const uint8_t *cursor;
    const uint8_t *end;
    int line;       /* of the latest range */
    int end_offset; /* of the latest range */
    int pending_lines;
};

/*
 * In 3.9 an entry has the bytes that the current line still covers, and then how far the next line
 * is from it.
 */
static void next_of_3_9(struct line_ranges *table)
{
    table->line += table->pending_lines;
    if (table->cursor + 2 <= table->end) {
        table->end_offset += table->cursor[0];
        table->pending_lines = (int)(int8_t)table->cursor[1];
    } else {
        table->end_offset = INT_MAX;
        table->pending_lines = 0;
    }
    table->cursor += 2;
}

/*
 * In 3.10 an entry has a range's bytes, and then how far its line is from the last, or -128 if it
 * has no line.
 */
static void next_of_3_10(struct line_ranges *table)
{
    table->end_offset += table->cursor[0];
    if ((int8_t)table->cursor[1] != -128)
        table->line += (int8_t)table->cursor[1];
    table->cursor += 2;
}

/*
 * From 3.11 on, a byte with its top bit set gives a form and a length, and the form says what
 * follows.
 */
static void next_of_3_11(struct line_ranges *table)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    int form = *table->cursor >> 3 & 15;
    table->end_offset += 2 * ((*table->cursor++ & 7) + 1);
    if (form == NO_COLUMNS || form == LONG) {
        unsigned value = 0;
        bool more = true;
        for (int shift = 0; more && shift < 32 && table->cursor < table->end; shift += 6) {
            more = *table->cursor & 64;
            value |= (unsigned)(*table->cursor++ & 63) << shift;
        }
        table->line += value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
    } else if (form >= ONE_LINE && form < NO_COLUMNS) {
        table->line += form - ONE_LINE;
    }
    while (table->cursor < table->end && !(*table->cursor & 128))
        table->cursor++;
}

static struct line_ranges first_range(py_object *code)
{
    py_object *bytes = CPYTHON_FIELD(py_object *, code, py.layout.code_line_table);
    const uint8_t *start = &CPYTHON_MEMBER(uint8_t, bytes, PY_BYTES_DATA);
    return (struct line_ranges){.cursor = start,
                                .end = start + frames_line_table_bytes(code),
                                .line = frames_first_line(code)};
}

/* Returns false, and has done nothing, once the range holds `offset` or is the last. */
static bool step_towards(struct line_ranges *table, int offset)
{
    if (table->end_offset > offset || (table->cursor >= table->end && py.layout.minor != 9))
        return false;
    if (py.layout.minor == 9)
        next_of_3_9(table);
    else if (py.layout.minor == 10)
        next_of_3_10(table);
    else
        next_of_3_11(table);
    return true;
}

static int line_from(struct line_ranges table, int offset)
{
    while (step_towards(&table, offset))
        continue;
    return table.line;
}

int frames_line(py_object *code, int offset)
{
    return line_from(first_range(code), offset);
}

enum { INDEX_STEP_BYTES = 128 };

/* The reader's state at every so many bytes of the table. */
struct line_index {
    size_t count;
    struct line_ranges states[];
};

size_t frames_line_index_bytes(py_object *code)
{
    return sizeof(struct line_index) +
           (frames_line_table_bytes(code) / INDEX_STEP_BYTES + 2) * sizeof(struct line_ranges);
}

int frames_line_by_index(py_object *code, int offset, struct line_index *index)
{
    if (!index->count) {
        struct line_ranges table = first_range(code);
        index->states[index->count++] = table;
        while (step_towards(&table, INT_MAX - 1))
            if (table.cursor - index->states[index->count - 1].cursor >= INDEX_STEP_BYTES)
                index->states[index->count++] = table;
    }
    size_t low = 0;
    for (size_t high = index->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (index->states[middle].end_offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return line_from(index->states[low], offset);
}

int frames_first_line(py_object *code)
{
    return CPYTHON_FIELD(int, code, py.layout.code_first_line);
}

int frames_last_line(py_object *code)
{
    struct line_ranges table = first_range(code);
    int highest = table.line;
    while (step_towards(&table, INT_MAX - 1))
        highest = MAX(table.line, highest);
    return highest;
}

uint32_t frames_line_table_bytes(py_object *code)
{
    return (uint32_t)CPYTHON_MEMBER(
        ssize_t, CPYTHON_FIELD(py_object *, code, py.layout.code_line_table), PY_OBJECT_SIZE);
}

static size_t encode(uint32_t point, char bytes[4])
{
    /* Python keeps a byte that it could not decode as a lone surrogate. */
    if (point < 0x80 || (point >= 0xdc80 && point < 0xdd00)) {
        bytes[0] = (char)point;
        return 1;
    }
    size_t length = 4;
    if (point < 0x800)
        length = 2;
    else if (point < 0x10000)
        length = 3;
    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(0xf00 >> length | point);
    return length;
}

static uint32_t code_point_at(const void *data, size_t width, size_t index)
{
    if (width == 1)
        return ((const uint8_t *)data)[index];
    if (width == 2)
        return ((const uint16_t *)data)[index];
    return ((const uint32_t *)data)[index];
}

static void copy_text(py_object *object, char *text, size_t size)
{
    uint32_t state =
        CPYTHON_MEMBER(uint32_t, object, PY_TEXT_STATE) >> cpython_text_state_shift(&py.layout);
    size_t header_bytes = py.layout.wide_bytes;
    if ((state & PY_TEXT_COMPACT) && (state & PY_TEXT_ASCII))
        header_bytes = py.layout.ascii_bytes;
    const void *data = (char *)object + header_bytes;
    if (!(state & PY_TEXT_COMPACT))
        data = *(void *const *)data;
    size_t length = (size_t)CPYTHON_MEMBER(ssize_t, object, PY_OBJECT_SIZE);
    if (data && (state & PY_TEXT_ASCII) && length + 4 < size) {
        *(char *)mempcpy(text, data, length) = '\0';
        return;
    }
    size_t used = 0;
    size_t width = state & PY_TEXT_WIDTH;
    for (size_t i = 0; data && i < length && used + 4 < size; i++)
        used += encode(code_point_at(data, width, i), text + used);
    text[used] = '\0';
}

void frames_copy_file(py_object *code, char *text, size_t size)
{
    copy_text(CPYTHON_FIELD(py_object *, code, py.layout.code_file), text, size);
}

void frames_copy_name(py_object *code, char *text, size_t size)
{
    copy_text(CPYTHON_FIELD(py_object *, code, py.layout.code_name), text, size);
}
