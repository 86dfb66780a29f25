/* Growable arrays. Zero-initialise one, and free its `items`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity; \
    }

/* Makes room for `more` further items. False when out of memory. */
#define ARRAY_RESERVE(array, more) \
    ((array).count + (more) <= (array).capacity || \
     array_reserve(&(array).items, &(array).capacity, (array).count + (more), \
                   sizeof(__typeof__(*(array).items))))

/* False when out of memory. */
#define ARRAY_PUSH(array, ...) \
    (ARRAY_RESERVE(array, 1) && ((array).items[(array).count++] = (__VA_ARGS__), true))

bool array_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_bytes);
