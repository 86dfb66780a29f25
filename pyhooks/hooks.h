/*
 * This header declares the hooks into the interpreter, and the parts that they share. Each function
 * needs the GIL and may leave an error set.
 */
#pragma once

#include "lib/record/recorder.h"
#include "pyhooks/code_names.h"

/*
 * Chooses and installs the hooks, once for an interpreter. It returns false if calls cannot be
 * recorded.
 */
bool hooks_install(void);
/* This is called at the end of an interpreter. */
void hooks_forget(void);
/* Between episodes the hooks are out of the interpreter. */
void hooks_rest(void);
void hooks_wake(void);
/* Has all code registered anew, so that it loses its marks. It is called while the hooks rest. */
void hooks_forget_code(void);
/* Keeps the library code that this thread is running out of the trace from now on. */
void hooks_hide_running_libraries(void);
/* This is called with the GIL, after a pause has begun or ended. */
void hooks_follow_pause(void);
/* This thread has gone from one greenlet to another. */
void hooks_switch_stack(const void *from, const void *to);
/*
 * Has some thread call `function` soon, with the GIL. The caller needs no GIL. It returns false if
 * that cannot be done.
 */
bool hooks_call_soon(int (*function)(void *));
/* The hook has had to stop for another tool, or runs again. */
void hooks_set_running(bool running);

/* This hook serves 3.12 and later, known or not, since it needs nothing but public functions. */
bool monitoring_hook_install(void);
void monitoring_hook_listen(bool on);
void monitoring_hook_restart_events(void);
/* This hook serves 3.9 to 3.11. */
bool frame_hook_install(void);
void frame_hook_listen(bool on);
/*
 * Records one thread's C calls on 3.9 to 3.11, and its Python calls too if another tool has the
 * frame hook.
 */
bool profile_hook_install(void *thread, bool with_python_calls);
/* Turns one thread's line events on or off, on 3.9 to 3.11. It returns whether they were on. */
bool trace_hook_set(void *thread, bool on);
HIDDEN py_profiler c_call_hook;
HIDDEN py_profiler trace_hook;
void gc_hook_install(void);
/* Hooks the import of extension modules, and looks at those already loaded. */
void extensions_follow(void);
void termination_follow(void);
#define GREENLETS_MODULE "greenlet._greenlet"
/* Follows switches from now on if `module`, which may be NULL, is GREENLETS_MODULE. */
void greenlets_look_at(py_object *module);
bool greenlets_are_in_use(void);
/* Keeps the text of code that has no file. It is only for a known version. */
void generated_code_follow(void);
/*
 * The first is called after record_function's __enter__, which is `method`, and the second before
 * its __exit__.
 */
void torch_ranges_open(py_object *method, py_object *range);
void torch_ranges_close(struct track *track);
/* This must be called before the main script runs. */
void kernprof_start(void);
/* Fills in the sampler's part of `interpreter`. */
void sampled_frames_start(void);

/* The slow paths, for code that is not filtered. `key` tells the call from others as it ends. */
void hooks_enter_slowly(struct track *track, py_object *code, uint32_t info, const void *key,
                        void *resumed_frame, bool resumes);
/* `result` is what the call returned, or NULL. A frame of NULL is the innermost. */
void hooks_exit_slowly(struct track *track, py_object *code, uint32_t info, void *own_frame,
                       py_object *result);
/* Continues a call that began in a pause. `frame` may be NULL. */
void hooks_continue(struct track *track, py_object *code, uint32_t info, const void *key,
                    void *frame, int64_t since_ticks);

/*
 * These two serve the hooks that are told the code as its frame runs. Both return whether the code
 * is filtered.
 */
bool hooks_enter(py_object *code, bool resumes);
bool hooks_exit(py_object *code, py_object *result);
/* Returns 0, as a trace function does. */
int hooks_line(py_object *code, int line);
