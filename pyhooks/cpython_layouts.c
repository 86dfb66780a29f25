/*
 * This file is the table of offsets in each known version of CPython.
 * tests/programs/python_layout.c checks every row against that version's own headers.
 */
#include "pyhooks/cpython.h"

/* clang-format off */
#define OBJECTS(header, ascii, wide) .object_bytes = (header), .ascii_bytes = (ascii), .wide_bytes = (wide)
#define CODE(extra, flags, name, file, first_line, line_table) \
    .code_extra = (extra), .code_flags = (flags), .code_name = (name), .code_file = (file), \
    .code_first_line = (first_line), .code_line_table = (line_table)
#define BYTECODE(first_traced, instructions) \
    .code_first_traced = (first_traced), .code_instructions = (instructions)
#define CONTENTS(bytecode, constants, names) \
    .code_bytecode = (bytecode), .code_constants = (constants), .code_names = (names)
#define FRAME(code, previous, globals, instruction, owner) \
    .frame_code = (code), .frame_previous = (previous), .frame_globals = (globals), \
    .frame_instruction = (instruction), .frame_owner = (owner)
#define THREAD(frame, descriptor, profiler, tracer) \
    .thread_frame = (frame), .thread_descriptor = (descriptor), \
    .thread_profiler = (profiler), .thread_tracer = (tracer)

static const struct cpython_layout layouts[] = {
    {9,  OBJECTS(16, 48, 72), CODE(144, 36, 112, 104, 40, 120),
         CONTENTS(48, 56, 64),
         FRAME(32, 24, 48, 104, 0), THREAD(24, 176, 56, 64), .frame_line = 108},
    {10, OBJECTS(16, 48, 72), CODE(144, 36, 112, 104, 40, 120),
         CONTENTS(48, 56, 64),
         FRAME(32, 24, 48, 96, 0), THREAD(24, 176, 56, 64), .frame_line = 100},
    {11, OBJECTS(16, 48, 72), CODE(176, 48, 128, 112, 72, 136), BYTECODE(168, 184),
         CONTENTS(0, 24, 32),
         FRAME(32, 48, 8, 56, 69), THREAD(56, 152, 64, 72), .frame_line = 40,
         .c_frame_current = 8, .frame_is_entry = 68},
    {12, OBJECTS(16, 40, 56), CODE(184, 48, 128, 112, 68, 136), BYTECODE(176, 192),
         CONTENTS(0, 24, 32),
         FRAME(0, 8, 24, 56, 70), THREAD(56, 136, 0, 0)},
    {13, OBJECTS(16, 40, 56), CODE(192, 48, 128, 112, 68, 136), BYTECODE(184, 200),
         CONTENTS(0, 24, 32),
         FRAME(0, 8, 24, 56, 70), THREAD(72, 152, 0, 0)},
    {13, OBJECTS(32, 56, 72), CODE(208, 64, 144, 128, 84, 152), BYTECODE(200, 216),
         CONTENTS(0, 40, 48),
         FRAME(0, 8, 24, 56, 70), THREAD(72, 152, 0, 0), .free_threaded = true},
    {14, OBJECTS(16, 40, 56), CODE(200, 48, 128, 112, 68, 136), BYTECODE(192, 208),
         CONTENTS(0, 24, 32),
         FRAME(0, 8, 24, 56, 74), THREAD(72, 152, 0, 0)},
    {14, OBJECTS(32, 56, 72), CODE(216, 64, 144, 128, 84, 152), BYTECODE(208, 232),
         CONTENTS(0, 40, 48),
         FRAME(0, 8, 24, 56, 78), THREAD(72, 152, 0, 0),
         .free_threaded = true, .code_copies = 224, .frame_copy = 72},
    {15, OBJECTS(16, 40, 56), CODE(200, 48, 128, 112, 68, 136), BYTECODE(192, 208),
         CONTENTS(0, 24, 32),
         FRAME(0, 8, 24, 56, 74), THREAD(72, 176, 0, 0)},
    {15, OBJECTS(32, 56, 72), CODE(216, 64, 144, 128, 84, 152), BYTECODE(208, 232),
         CONTENTS(0, 40, 48),
         FRAME(0, 8, 24, 56, 78), THREAD(72, 176, 0, 0),
         .free_threaded = true, .code_copies = 224, .frame_copy = 72},
};
/* clang-format on */

const struct cpython_layout *cpython_layout_of(int minor, bool free_threaded)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
