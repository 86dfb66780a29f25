/* Walking and ordering the arrays of common/array.h. */
#ifndef MPYPROF_LISTS_H
#define MPYPROF_LISTS_H

#include "common/array.h"

#include <stdlib.h>

/* `item` points to each in turn. */
#define FOR_EACH(item, array) \
    for (__auto_type(item) = (array).items; (item) < (array).items + (array).count; (item)++)

/* An empty array's `items` is NULL, which qsort may not be given. */
#define SORT(array, compare) \
    ((array).count \
         ? qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare) \
         : (void)0)

/* For a comparison function: -1, 0 or 1 as `a` is less, equal or greater. Chain keys with ?:. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
