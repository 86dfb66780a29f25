#include "pyhooks/c_calls.h"

#include "lib/record/names/functions.h"
#include "lib/settings/filter.h"
#include "lib/settings/settings.h"

#include <dlfcn.h>

bool c_calls_are_on;
_Atomic uint64_t c_calls_cache[1 << CALLEE_CACHE_BITS];

static struct map callees; /* by identity, under the functions' lock */

static const struct py_method *ignored;
static size_t ignored_count;

void c_calls_ignore(const struct py_method *methods, size_t count)
{
    ignored = methods;
    ignored_count = count;
}

void c_calls_start(void)
{
    c_calls_are_on = settings.c_calls && (settings.mode & MODE_TRACE) && py.known;
    if (c_calls_are_on)
        callable_types_search();
}

enum caller c_calls_caller(py_object *code)
{
    uint32_t info = code_names_info(code, NULL);
    if (!(info & CODE_FILTERED))
        return CALLER_TRACED;
    if (settings_have_selection() && !(info & CODE_OURS))
        return CALLER_FILTERED;
    return CALLER_HIDDEN;
}

/* A bound method is named after its object's class, which may only have inherited it. */
static py_object *find_descriptor(py_object *builtin, const struct py_method *method)
{
    py_object *self = CPYTHON_MEMBER(py_object *, builtin, PY_BUILTIN_SELF);
    py_object *classes = NULL;
    if (self)
        classes = py.PyObject_GetAttrString(CPYTHON_TYPE(self), "__mro__");
    py_object *found = NULL;
    for (ssize_t i = 0; classes && !found && i < py.PyTuple_Size(classes); i++) {
        py_object *attribute =
            py.PyObject_GetAttrString(py.PyTuple_GetItem(classes, i), method->name);
        py_object *callable = attribute;
        if (attribute && CPYTHON_TYPE(attribute) == py.descriptor_type &&
            c_calls_method(&callable) == method)
            found = attribute;
        else
            cpython_succeeded(attribute);
    }
    cpython_succeeded(classes);
    return found;
}

static void find_module(py_object *callable, char *module, size_t size)
{
    if (cpython_text_attribute(callable, "__module__", module, size))
        return;
    py_object *owner = py.PyObject_GetAttrString(callable, "__objclass__");
    py.PyErr_Clear();
    if (!owner && CPYTHON_TYPE(callable) == py.builtin_type) {
        owner = CPYTHON_MEMBER(py_object *, callable, PY_BUILTIN_SELF);
        py.Py_IncRef(owner);
    }
    cpython_text_attribute(owner ? owner : CPYTHON_TYPE(callable), "__module__", module, size);
    py.Py_DecRef(owner);
}

/* Returns the library that holds a function, so that a filter's groups can tell whose it is. */
static const char *library_of(const void *address)
{
    Dl_info own;
    Dl_info interpreters;
    bool apart = dladdr(address, &own) && dladdr((void *)py.Py_IncRef, &interpreters) &&
                 own.dli_fbase != interpreters.dli_fbase;
    return apart ? own.dli_fname : "<frozen builtins>";
}

static uint32_t describe(py_object *callable, const void *address)
{
    py_object *unwrapped = callable;
    const struct py_method *method = c_calls_method(&unwrapped);
    if ((uintptr_t)method - (uintptr_t)ignored < ignored_count * sizeof *ignored)
        return 0;
    py_object *descriptor = NULL;
    if (method && CPYTHON_TYPE(callable) != py.descriptor_type)
        descriptor = find_descriptor(callable, method);
    py_object *named = descriptor ? descriptor : callable;
    char name[SPOOL_NAME_BYTES];
    char module[256];
    if (!cpython_text_attribute(named, "__qualname__", name, sizeof name) &&
        !cpython_text_attribute(named, "__name__", name, sizeof name))
        TEXT_SET(name, "%s", CPYTHON_MEMBER(const char *, CPYTHON_TYPE(named), PY_TYPE_NAME));
    find_module(named, module, sizeof module);
    py.Py_DecRef(descriptor);
    struct filter_subject subject = {name, module, library_of(address)};
    if (filter_matches(settings.exclude, &subject))
        return 0;
    uint32_t callee = functions_intern(FUNCTION_C, name, "", 0, module);
    if (settings_select(&subject))
        callee |= CALLEE_SELECTED;
    return callee;
}

uint32_t c_calls_register(const void *identity, py_object *callable, const void *address)
{
    functions_lock();
    uint32_t callee = (uint32_t)map_get(&callees, (uintptr_t)identity);
    functions_unlock();
    if (!callee) {
        struct cpython_error error = cpython_set_error_aside();
        callee = CALLEE_KNOWN | describe(callable, address);
        functions_lock();
        bool kept = identity && callees.count < SPOOL_MAX_FUNCTIONS &&
                    map_put(&callees, (uintptr_t)identity, callee);
        functions_unlock();
        /* The callable is kept alive, or another one could come to have its address. */
        if (kept && identity == callable)
            py.Py_IncRef(callable);
        cpython_put_error_back(error);
        if (!kept)
            return callee;
    }
    atomic_store_explicit(c_calls_slot(identity), c_calls_tag(identity) | callee,
                          memory_order_relaxed);
    return callee;
}

void c_calls_exit_callee(uint32_t callee, const void *key)
{
    struct track *track = recorder_current_track;
    if (!track)
        return;
    struct spool_frame *frame = call_tree_find(track, callee & SPOOL_FUNCTION_MASK);
    while (frame && frame->key != (uintptr_t)key) {
        if (frame == track->frames)
            return;
        frame--;
    }
    if (frame)
        call_tree_end(track, frame);
}
