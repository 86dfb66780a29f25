#include "sources/torch/tensors.h"

#include "sources/torch/call.h"

#include <dlfcn.h>

/* The getters return 0 on success. */
#define FUNCTIONS(X) \
    X(int32_t, get_numel, (const void *, int64_t *)) \
    X(int32_t, get_dtype, (const void *, int32_t *)) \
    X(int32_t, get_layout, (const void *, int32_t *)) \
    X(int32_t, layout_strided, (void)) \
    X(size_t, dtype_element_size, (int32_t))

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARED(result, name, parameters) static result(*name) parameters;
FUNCTIONS(DECLARED)

const char *tensors_find_functions(void *library)
{
#define FOUND(result, name, parameters) \
    if (!((name) = (__typeof__(name))dlsym(library, "aoti_torch_" #name))) \
        return "aoti_torch_" #name;
    FUNCTIONS(FOUND)
    return NULL;
}

static int64_t tensor_bytes(const void *tensor)
{
    int64_t elements = 0;
    int32_t type;
    int32_t layout;
    if (get_numel(tensor, &elements))
        return -1;
    if (!elements)
        return 0;
    if (get_layout(tensor, &layout) || layout != layout_strided() || get_dtype(tensor, &type))
        return -1;
    return elements * (int64_t)dtype_element_size(type);
}

static int64_t list_bytes(const struct torch_vector *list)
{
    int64_t bytes = 0;
    for (const char *tensor = list->begin; tensor < list->end; tensor += sizeof(void *))
        bytes = count_sum(bytes, tensor_bytes(tensor));
    return bytes;
}

int64_t tensors_bytes(const void *argument, enum tensors_form form)
{
    if (form == NO_TENSOR)
        return 0;
    if (form == ONE_TENSOR)
        return tensor_bytes(argument);
    if (form == TENSOR_LIST)
        return list_bytes(argument);
    const struct torch_vector *lists = argument;
    int64_t bytes = 0;
    for (const char *list = lists->begin; list < lists->end; list += sizeof *lists)
        bytes = count_sum(bytes, list_bytes((const struct torch_vector *)list));
    return bytes;
}
