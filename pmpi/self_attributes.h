/*
 * This module follows the attributes that the program keeps on MPI_COMM_SELF. MPI_Finalize begins
 * by deleting them, and their callbacks may communicate. A rank that waited for the others before
 * those callbacks could wait for ever, so the wrapper of MPI_Finalize deletes the attributes
 * itself, in MPI's order. Any thread may call.
 */
#pragma once

#include "pmpi/abi.h"

/* The wrappers of MPI_Comm_set_attr, MPI_Attr_put, MPI_Comm_delete_attr and MPI_Attr_delete. */
int self_attributes_set(MPI_Comm comm, int keyval, void *value) PER_ABI(self_attributes_set);
int self_attributes_put(MPI_Comm comm, int keyval, void *value) PER_ABI(self_attributes_put);
int self_attributes_delete(MPI_Comm comm, int keyval) PER_ABI(self_attributes_delete);
int self_attributes_remove(MPI_Comm comm, int keyval) PER_ABI(self_attributes_remove);

/* Returns false if the program may have further attributes, whose callbacks have yet to run. */
bool self_attributes_delete_all(void) PER_ABI(self_attributes_delete_all);
