/*
 * This module reads this thread's Python frames and their code straight from memory, with no GIL,
 * allocation or reference counting. A running frame keeps its code alive, and the fields read never
 * change.
 */
#pragma once

#include "pyhooks/cpython.h"

struct place {
    void *frame;
    py_object *code;
    int offset; /* of the running instruction, in bytes */
};

ALWAYS_INLINE int frames_offset(const void *frame, py_object *code)
{
    const struct cpython_layout *layout = &py.layout;
    if (layout->minor < 11)
        return CPYTHON_FIELD(int, frame, layout->frame_instruction) * (layout->minor == 10 ? 2 : 1);
    const char *first = (const char *)code + layout->code_instructions;
    if (UNLIKELY(layout->code_copies))
        first = CPYTHON_FIELD(struct py_code_extra *, code, layout->code_copies)
                    ->values[CPYTHON_FIELD(int32_t, frame, layout->frame_copy)];
    return (int)(CPYTHON_FIELD(const char *, frame, layout->frame_instruction) - first);
}

/* Returns false while the frame is being set up, and for a generator that has yet to run. */
ALWAYS_INLINE bool frames_has_begun(py_object *code, int offset)
{
    int first_offset = 0;
    if (py.layout.minor >= 11)
        first_offset = 2 * CPYTHON_FIELD(int, code, py.layout.code_first_traced);
    return offset >= first_offset;
}

ALWAYS_INLINE void *frames_previous(const void *frame)
{
    return CPYTHON_FIELD(void *, frame, py.layout.frame_previous);
}

ALWAYS_INLINE int frames_owner(const void *frame)
{
    if (py.layout.frame_owner)
        return CPYTHON_FIELD(int8_t, frame, py.layout.frame_owner);
    return PY_FRAME_OWNED_BY_GENERATOR;
}

/* Returns NULL for a frame of the interpreter's own. */
ALWAYS_INLINE py_object *frames_code(const void *frame)
{
    /* From 3.14 on, the low bits say how the reference is counted. */
    py_object *code =
        (py_object *)(CPYTHON_FIELD(uintptr_t, frame, py.layout.frame_code) & ~(uintptr_t)3);
    if (frames_owner(frame) <= PY_FRAME_OWNED_BY_OBJECT &&
        LIKELY(CPYTHON_TYPE(code) == py.code_type))
        return code;
    return NULL;
}

/* Finds the first frame from `frame` outwards that runs the program's code. */
ALWAYS_INLINE bool frames_from(void *frame, struct place *place)
{
    for (; frame; frame = frames_previous(frame)) {
        py_object *code = frames_code(frame);
        if (!code)
            continue;
        *place = (struct place){frame, code, frames_offset(frame, code)};
        if (frames_owner(frame) == PY_FRAME_OWNED_BY_GENERATOR ||
            frames_has_begun(code, place->offset))
            return true;
    }
    return false;
}

/* The frame that a thread's state points to, or NULL. */
ALWAYS_INLINE void *frames_current(const void *thread)
{
    void *frame = CPYTHON_FIELD(void *, thread, py.layout.thread_frame);
    if ((py.layout.minor == 11 || py.layout.minor == 12) && frame)
        frame = CPYTHON_FIELD(void *, frame, py.layout.c_frame_current);
    return frame;
}

/* Returns false if this thread runs no Python, or the version is not known. */
ALWAYS_INLINE bool frames_innermost(struct place *place)
{
    if (!py.known || !py.Py_IsInitialized())
        return false;
    void *thread = py.PyGILState_GetThisThreadState();
    return thread && frames_from(frames_current(thread), place);
}

ALWAYS_INLINE bool frames_caller(struct place *place)
{
    return frames_from(frames_previous(place->frame), place);
}

int frames_line(py_object *code, int offset);
/*
 * frames_line_by_index answers as frames_line does, with the help of an index. The index takes
 * frames_line_index_bytes, starts as zeros, and is filled at its first use.
 */
struct line_index;
size_t frames_line_index_bytes(py_object *code);
int frames_line_by_index(py_object *code, int offset, struct line_index *index);
int frames_first_line(py_object *code);
int frames_last_line(py_object *code);
uint32_t frames_line_table_bytes(py_object *code);
/* Copies the file's name as UTF-8, or as the bytes that it had if it was not UTF-8. */
void frames_copy_file(py_object *code, char *text, size_t size);
/* Before 3.11 the name is not qualified. */
void frames_copy_name(py_object *code, char *text, size_t size);
