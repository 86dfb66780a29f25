/* This module provides growable arrays. Zero-initialise an array, and free its `items`. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#define ARRAY(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count; \
        size_t capacity; \
    }

/* Makes room for `more` further items. Returns false when out of memory. */
#define ARRAY_RESERVE(array, more) \
    ((array).count + (more) <= (array).capacity || \
     array_reserve(&(array).items, &(array).capacity, (array).count + (more), \
                   sizeof(__typeof__(*(array).items))))

/* Appends an item. Returns false when out of memory. */
#define ARRAY_PUSH(array, ...) \
    (ARRAY_RESERVE(array, 1) && ((array).items[(array).count++] = (__VA_ARGS__), true))

/* Loops over the array, with `item` pointing to each item in turn. */
#define FOR_EACH(item, array) \
    for (__auto_type(item) = (array).items; (item) < (array).items + (array).count; (item)++)

/* An empty array's `items` is NULL, which qsort may not be given. */
#define SORT(array, compare) \
    ((array).count \
         ? qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare) \
         : (void)0)

/* For a comparison function: -1, 0 or 1 as `a` is less, equal or greater. Chain keys with ?:. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

bool array_reserve(void *items_address, size_t *capacity, size_t wanted, size_t item_bytes);
