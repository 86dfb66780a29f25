/* tests/programs/python_layout.c checks every row against that version's own headers. */
#include "pyhooks/cpython.h"

static const struct cpython_layout layouts[] = {
    {9, .code_extra = 144, .code_flags = 36, .frame_code = 32, .frame_globals = 48,
     .thread_profiler = 56},
    {10, .code_extra = 144, .code_flags = 36, .frame_code = 32, .frame_globals = 48,
     .thread_profiler = 56},
    {11, .code_extra = 176, .code_flags = 48, .frame_code = 32, .frame_globals = 8,
     .frame_owner = 69, .thread_profiler = 64},
    {12, .code_extra = 184, .function_vectorcall = 48},
    {13, .code_extra = 192, .function_vectorcall = 48},
    {14, .code_extra = 200, .function_vectorcall = 48},
    {14, .free_threaded = true, .code_extra = 216, .function_vectorcall = 64},
    {15, .code_extra = 200, .function_vectorcall = 48},
};

const struct cpython_layout *cpython_layout_of(int minor, bool free_threaded)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded)
            return &layouts[i];
    return NULL;
}
