#include "pmpi/self_attributes.h"

#include "common/array.h"
#include "common/file.h"
#include "common/scoped_lock.h"
#include "common/text.h"
#include "lib/loader/loaded_objects.h"
#include "lib/process/guard.h"
#include "pmpi/call.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(int) keyvals; /* in the order in which they were set */
static bool lost_some;

static void forget(int keyval)
{
    SCOPED_LOCK(&lock);
    size_t kept = 0;
    FOR_EACH (other, keyvals)
        if (*other != keyval)
            keyvals.items[kept++] = *other;
    keyvals.count = kept;
}

static void remember(int keyval)
{
    GUARD_SCOPE();
    forget(keyval);
    SCOPED_LOCK(&lock);
    lost_some |= !ARRAY_PUSH(keyvals, keyval);
}

/* MPI-IO keeps an attribute on MPI_COMM_SELF too, which must stay until the trace is written. */
static int set_through(enum wrapped wrapped, MPI_Comm comm, int keyval, void *value)
{
    int result = ((int (*)(MPI_Comm, int, void *))dispatch_next[wrapped])(comm, keyval, value);
    if (result == MPI_SUCCESS && comm == pmpi.self && !call_is_nested())
        remember(keyval);
    return result;
}

static int delete_through(enum wrapped wrapped, MPI_Comm comm, int keyval)
{
    int result = ((int (*)(MPI_Comm, int))dispatch_next[wrapped])(comm, keyval);
    if (result == MPI_SUCCESS && comm == pmpi.self)
        forget(keyval);
    return result;
}

int self_attributes_set(MPI_Comm comm, int keyval, void *value)
{
    return set_through(WRAPPED_MPI_Comm_set_attr, comm, keyval, value);
}

int self_attributes_put(MPI_Comm comm, int keyval, void *value)
{
    return set_through(WRAPPED_MPI_Attr_put, comm, keyval, value);
}

int self_attributes_delete(MPI_Comm comm, int keyval)
{
    return delete_through(WRAPPED_MPI_Comm_delete_attr, comm, keyval);
}

int self_attributes_remove(MPI_Comm comm, int keyval)
{
    return delete_through(WRAPPED_MPI_Attr_delete, comm, keyval);
}

static bool take_latest(int *keyval)
{
    SCOPED_LOCK(&lock);
    if (!keyvals.count)
        return false;
    *keyval = keyvals.items[--keyvals.count];
    return true;
}

/* Fortran's bindings set attributes through the insides of the MPI library, which we do not see. */
static bool look_for_fortran(struct import *import, void *found)
{
    if (text_starts_with(import->name, "mpi_comm_set_attr") ||
        text_starts_with(import->name, "mpi_attr_put"))
        *(bool *)found = true;
    return false;
}

static void look_at_imports(struct link_map *object, void *found)
{
    if (!text_starts_with(path_base(object->l_name), "libmpi"))
        loaded_objects_rebind(object, look_for_fortran, found);
}

bool self_attributes_delete_all(void)
{
    for (int keyval; take_latest(&keyval);)
        if (self_attributes_delete(pmpi.self, keyval) != MPI_SUCCESS)
            return false;
    GUARD_SCOPE();
    bool fortran_sets_some = false;
    loaded_objects_each(look_at_imports, &fortran_sets_some);
    return !fortran_sets_some && !lost_some;
}
