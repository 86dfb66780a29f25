/*
 * This module holds one of sys.monitoring's tool ids out of the program's sight. When the program
 * names that id, it is given up first, and a free one is taken afterwards. All functions need the
 * GIL.
 */
#pragma once

#include "pyhooks/cpython.h"

struct monitoring_tool {
    bool (*set_up)(int id);
    void (*tear_down)(int id);        /* while the id is still in use */
    void (*after_release)(int id);    /* once it is free */
    void (*set_running)(bool has_id); /* when no id is left, and when there is one again */
    void (*before_sharing)(void);     /* another tool has taken an id, and has yet to use it */
};

/* Returns false if no id is free. */
bool monitoring_ids_start(py_object *module, const struct monitoring_tool *tool);
/* Whether another tool has an id. */
bool monitoring_ids_are_shared(void);
/*
 * These two go around any use of the id, and they nest. The first returns the id, or -1 if there is
 * none.
 */
int monitoring_ids_lock(void);
void monitoring_ids_unlock(void);
