/*
 * From a code object to its function's number. The number is kept in the code object itself,
 * since its address will be reused. Names are copied at first sight. Needs the GIL.
 */
#ifndef MPYPROF_CODE_NAMES_H
#define MPYPROF_CODE_NAMES_H

#include "pyhooks/cpython.h"

extern HIDDEN ssize_t code_names_index;

/* Claims a slot in this interpreter's code objects. */
bool code_names_start(void);
/* Keeps any pending exception. `globals` may be NULL for those of the running frame. */
uint32_t code_names_learn(py_object *code, py_object *globals);

/* 0 for code that has not been learnt. Higher bits of the slot are code_names.c's own. */
ALWAYS_INLINE uint32_t code_names_known(py_object *code)
{
    void *value = NULL;
    if (UNLIKELY(!py.layout.code_extra)) {
        void *fetched = NULL;
        py._PyCode_GetExtra(code, code_names_index, &fetched);
        value = fetched;
    } else {
        const struct py_code_extra *extra =
            CPYTHON_FIELD(struct py_code_extra *, code, py.layout.code_extra);
        if (LIKELY(extra && code_names_index < extra->size))
            value = extra->values[code_names_index];
    }
    return (uint32_t)(uintptr_t)value;
}

#endif
