#include "pyhooks/taps.h"

#include "common/text.h"

#include <string.h>

/* What follows the object's header. */
struct tap_object {
    const struct tap *tap;
    py_object *target;
    py_object *weak_references;
};

/* CPython's PyMemberDef, PyType_Slot and PyType_Spec, and their numbers, from its stable ABI. */
struct py_member {
    const char *name;
    int type;
    ssize_t offset;
    int flags;
    const char *text;
};

enum { MEMBER_OF_SIZE = 19, MEMBER_IS_READ_ONLY = 1 };

struct py_slot {
    int number;
    void *function;
};

struct py_type_spec {
    const char *name;
    int basic_bytes;
    int item_bytes;
    unsigned flags;
    struct py_slot *slots;
};

enum {
    SLOT_CALL = 50,
    SLOT_DEALLOCATE = 52,
    SLOT_BIND = 54,
    SLOT_GET_ATTRIBUTE = 58,
    SLOT_REPR = 66,
    SLOT_SET_ATTRIBUTE = 69,
    SLOT_MEMBERS = 72,
};

/* With these flags a tap is called as a method without a bound object being made first. */
enum { TYPE_IS_IMMUTABLE = 1 << 8, TYPE_IS_METHOD_DESCRIPTOR = 1 << 17 };

static py_object *tap_type;

static struct tap_object *fields_of(py_object *self)
{
    return &CPYTHON_MEMBER(struct tap_object, self, 0);
}

static py_object *call(py_object *self, py_object *arguments, py_object *keywords)
{
    const struct tap_object *fields = fields_of(self);
    if (!fields->tap->handle)
        return py.PyObject_Call(fields->target, arguments, keywords);
    return fields->tap->handle(fields->tap, fields->target, arguments, keywords);
}

static void deallocate(py_object *self)
{
    py_object *type = CPYTHON_TYPE(self);
    if (fields_of(self)->weak_references)
        py.PyObject_ClearWeakRefs(self);
    py.Py_DecRef(fields_of(self)->target);
    py.PyObject_Free(self);
    py.Py_DecRef(type);
}

static py_object *bind(py_object *self, py_object *instance, py_object *owner)
{
    (void)owner;
    if (instance && instance != py.none)
        return py.PyMethod_New(self, instance);
    py.Py_IncRef(self);
    return self;
}

/* A function is pickled by its name, under which the tap is now found. */
static PY_BUILTIN(reduce_to_name)
{
    return py.PyObject_GetAttrString(self, "__qualname__");
}

static py_object *get_attribute(py_object *self, py_object *name)
{
    static struct py_method reduce = {
        .name = "__reduce_ex__", .function = reduce_to_name, .flags = PY_METHOD_FASTCALL};
    const struct tap_object *fields = fields_of(self);
    if (py.PyUnicode_CompareWithASCIIString(name, reduce.name) == 0 &&
        cpython_type_is(CPYTHON_TYPE(fields->target), "function"))
        return py.PyCMethod_New(&reduce, fields->target, NULL, NULL);
    py_object *value = py.PyObject_GetAttr(fields->target, name);
    for (size_t i = 0; value && i < COUNT_OF(fields->tap->methods); i++) {
        const struct tapped_method *method = &fields->tap->methods[i];
        if (!method->name || py.PyUnicode_CompareWithASCIIString(name, method->name) != 0)
            continue;
        py_object *tapped = taps_wrap(method->tap, value);
        if (tapped) {
            py.Py_DecRef(value);
            return tapped;
        }
    }
    return value;
}

static int set_attribute(py_object *self, py_object *name, py_object *value)
{
    return py.PyObject_SetAttr(fields_of(self)->target, name, value);
}

static py_object *represent(py_object *self)
{
    return py.PyObject_Repr(fields_of(self)->target);
}

static py_object *make_type(void)
{
    /* A function can be referred to weakly, so a tap must be too. */
    static struct py_member members[2] = {
        {.name = "__weaklistoffset__", .type = MEMBER_OF_SIZE, .flags = MEMBER_IS_READ_ONLY}};
    members[0].offset =
        (ssize_t)(py.layout.object_bytes + offsetof(struct tap_object, weak_references));
    static struct py_slot slots[] = {
        {SLOT_MEMBERS, members},
        {SLOT_CALL, (void *)call},
        {SLOT_DEALLOCATE, (void *)deallocate},
        {SLOT_BIND, (void *)bind},
        {SLOT_GET_ATTRIBUTE, (void *)get_attribute},
        {SLOT_SET_ATTRIBUTE, (void *)set_attribute},
        {SLOT_REPR, (void *)represent},
        {0, NULL},
    };
    struct py_type_spec spec = {
        .name = "mpyprof.tap",
        .basic_bytes = (int)(py.layout.object_bytes + sizeof(struct tap_object)),
        .flags = TYPE_IS_IMMUTABLE | TYPE_IS_METHOD_DESCRIPTOR,
        .slots = slots,
    };
    py_object *type = py.PyType_FromSpec(&spec);
    /* Python code must not make a tap, which would have no target. */
    if (type)
        CPYTHON_MEMBER(void *, type, PY_TYPE_NEW) = NULL;
    return type;
}

py_object *taps_wrap(const struct tap *tap, py_object *target)
{
    if (!tap_type)
        tap_type = make_type();
    py_object *self = NULL;
    if (tap_type)
        self = py.PyType_GenericAlloc(tap_type, 0);
    if (!self) {
        py.PyErr_Clear();
        return NULL;
    }
    py.Py_IncRef(target);
    *fields_of(self) = (struct tap_object){.tap = tap, .target = target};
    return self;
}

static py_object *wrap_function(const struct tap *tap, py_object *function)
{
    if (!function || !cpython_type_is(CPYTHON_TYPE(function), "function"))
        return NULL;
    return taps_wrap(tap, function);
}

static void install_in_class(const struct tap *tap, py_object *owner, const char *name)
{
    py_object *method = py.PyObject_GetAttrString(owner, name);
    py_object *tapped = wrap_function(tap, method);
    if (tapped)
        py.PyObject_SetAttrString(owner, name, tapped);
    py.Py_DecRef(tapped);
    py.Py_DecRef(method);
}

void taps_install(const struct tap *tap, py_object *globals, const char *name)
{
    const char *dot = strchr(name, '.');
    char first[64];
    TEXT_SET(first, "%.*s", (int)strcspn(name, "."), name);
    py_object *found = py.PyDict_GetItemString(globals, first);
    py_object *tapped = NULL;
    if (!dot)
        tapped = wrap_function(tap, found);
    else if (found)
        install_in_class(tap, found, dot + 1);
    if (tapped)
        py.PyDict_SetItemString(globals, name, tapped);
    py.Py_DecRef(tapped);
    py.PyErr_Clear();
}

void taps_forget(void)
{
    tap_type = NULL;
}
