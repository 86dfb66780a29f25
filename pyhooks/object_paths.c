#include "pyhooks/object_paths.h"

#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct object_path object_path_parse(const char *text)
{
    if (!text)
        return (struct object_path){.origin = PATH_ABSENT};
    struct object_path path = {.origin = text[0] == 'r' ? PATH_FROM_RESULT : PATH_FROM_ARGUMENT,
                               .argument = text[0] - '0'};
    for (const char *at = text + 1; *at && path.count < OBJECT_PATH_STEPS;) {
        char word[64];
        TEXT_SET(word, "%.*s", (int)strcspn(at + 1, ".[]()"), at + 1);
        py_object *key;
        if (isdigit((unsigned char)word[0]))
            key = py.Py_BuildValue("l", strtol(word, NULL, 10));
        else
            key = py.PyUnicode_InternFromString(word);
        if (!key)
            path.origin = PATH_ABSENT;
        path.steps[path.count++] = (struct path_step){.sign = *at, .key = key};
        at += 1 + strcspn(at + 1, ".[(");
    }
    py.PyErr_Clear();
    return path;
}

static py_object *take_step(py_object *object, const struct path_step *step)
{
    if (step->sign == '.')
        return py.PyObject_GetAttr(object, step->key);
    if (step->sign == '[')
        return py.PyObject_GetItem(object, step->key);
    return py.PyObject_CallNoArgs(object);
}

py_object *object_path_follow(const struct object_path *path, py_object *arguments,
                              py_object *result)
{
    py_object *object = NULL;
    if (path->origin == PATH_FROM_RESULT)
        object = result;
    else if (path->origin == PATH_FROM_ARGUMENT && arguments &&
             path->argument < py.PyTuple_Size(arguments))
        object = py.PyTuple_GetItem(arguments, path->argument);
    if (!object)
        return NULL;
    py.Py_IncRef(object);
    for (int i = 0; object && i < path->count; i++) {
        py_object *next = take_step(object, &path->steps[i]);
        if (!next)
            py.PyErr_Clear();
        py.Py_DecRef(object);
        object = next;
    }
    return object;
}
