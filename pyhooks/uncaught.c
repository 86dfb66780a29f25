#include "pyhooks/uncaught.h"

#include "common/secrets.h"
#include "common/text.h"
#include "lib/record/endings.h"
#include "pyhooks/call_sites.h"

#include <string.h>

enum { LONGEST_MESSAGE_BYTES = 1024 };

/* A new reference or NULL. Neither a NULL object nor a missing attribute leaves an error set. */
static py_object *attribute_of(py_object *object, const char *name)
{
    py_object *attribute = cpython_attribute(object, name);
    py.PyErr_Clear();
    return attribute;
}

/*
 * Returns the innermost line of the program's own in a traceback. Failing that, it returns the
 * innermost line if `takes_library`, and otherwise 0.
 */
static uint32_t raising_site(py_object *traceback, bool takes_library)
{
    py_object *chosen = NULL;
    int line = 0;
    bool is_own = false;
    py.Py_IncRef(traceback);
    while (traceback && traceback != py.none) {
        py_object *frame = attribute_of(traceback, "tb_frame");
        py_object *code = attribute_of(frame, "f_code");
        bool is_library = !code || call_sites_is_library(code);
        if (code && (!is_library || (takes_library && !is_own))) {
            py.Py_DecRef(chosen);
            py.Py_IncRef(code);
            chosen = code;
            line = (int)cpython_integer_attribute(traceback, "tb_lineno");
            is_own = !is_library;
        }
        py_object *next = attribute_of(traceback, "tb_next");
        py.Py_DecRef(code);
        py.Py_DecRef(frame);
        py.Py_DecRef(traceback);
        traceback = next;
    }
    py.Py_DecRef(traceback);
    uint32_t site = 0;
    if (chosen)
        site = call_sites_line(chosen, line);
    py.Py_DecRef(chosen);
    return site;
}

/*
 * Copies the first argument that is a text, or else the first that is a number. To spell any other
 * would run the program's code.
 */
static void copy_message(py_object *arguments, char *message, size_t size)
{
    bool is_tuple = CPYTHON_TYPE(arguments) == py.tuple_type;
    ssize_t count = is_tuple ? py.PyTuple_Size(arguments) : 1;
    for (ssize_t i = 0; i < count; i++) {
        py_object *argument = is_tuple ? py.PyTuple_GetItem(arguments, i) : arguments;
        py_object *type = CPYTHON_TYPE(argument);
        if (type == py.text_type) {
            py.Py_IncRef(argument);
            cpython_take_text(argument, message, size);
            return;
        }
        if ((type == py.integer_type || type == py.boolean_type) && !message[0])
            text_format(message, size, "%ld", py.PyLong_AsLong(argument));
        py.PyErr_Clear();
    }
}

static void note(py_object *type, py_object *value, py_object *traceback)
{
    char message[LONGEST_MESSAGE_BYTES] = "";
    py_object *arguments = NULL;
    if (value && CPYTHON_TYPE(value) == type)
        value = arguments = attribute_of(value, "args");
    if (value)
        copy_message(value, message, sizeof message);
    py.Py_DecRef(arguments);
    if (cpython_type_is(type, "SystemExit") && (!message[0] || strcmp(message, "0") == 0)) {
        endings_note_script_end(raising_site(traceback, false), NULL);
        return;
    }
    struct uncaught_exception exception = {0};
    secrets_mask(message);
    TEXT_SET(exception.type, "%s", CPYTHON_MEMBER(const char *, type, PY_TYPE_NAME));
    TEXT_SET(exception.message, "%.*s", (int)strcspn(message, "\n"), message);
    endings_note_script_end(raising_site(traceback, true), &exception);
}

void uncaught_note_exception(py_object *exception)
{
    struct cpython_error error = cpython_set_error_aside();
    py_object *traceback = attribute_of(exception, "__traceback__");
    note(CPYTHON_TYPE(exception), exception, traceback);
    py.Py_DecRef(traceback);
    cpython_put_error_back(error);
}

void uncaught_note_error(const struct cpython_error *error)
{
    note(error->type, error->value, error->traceback);
}
