/* This module finds the sizes of at::Tensor arguments, through libtorch's stable C interface. */
#pragma once

#include <stdint.h>

enum tensors_form { NO_TENSOR, ONE_TENSOR, TENSOR_LIST, TENSOR_LISTS };

/* Returns the name of a function that the library lacks, or NULL. */
const char *tensors_find_functions(void *library);
/* Returns -1 if any tensor's size is not known, as for a sparse one. */
int64_t tensors_bytes(const void *argument, enum tensors_form form);
