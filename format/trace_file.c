#include "format/trace_file.h"

#include <string.h>

hid_t trace_file_access(void)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* From the 1.8 format on, HDF5 guards its own structures with checksums. */
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST);
    /* A trace is complete before it has its name, so a lock could only get in the way. */
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
    H5Pset_file_locking(access, false, true);
#endif
    return access;
}

hid_t trace_file_text_type(size_t size_bytes)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size_bytes);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

hid_t trace_file_integer_type(size_t size_bytes)
{
    switch (size_bytes) {
    case 1:
        return H5Tcopy(H5T_NATIVE_INT8);
    case 2:
        return H5Tcopy(H5T_NATIVE_INT16);
    case 4:
        return H5Tcopy(H5T_NATIVE_INT32);
    default:
        return H5Tcopy(H5T_NATIVE_INT64);
    }
}

static hid_t type_of(const struct fact_schema *fact, size_t text_bytes)
{
    if (fact->type == FACT_TEXT)
        return trace_file_text_type(text_bytes ? text_bytes : 1);
    if (fact->type == FACT_REAL)
        return H5Tcopy(H5T_NATIVE_DOUBLE);
    return H5Tcopy(H5T_NATIVE_INT64);
}

bool trace_file_write_facts(hid_t file, const struct trace_facts *facts)
{
    bool written = true;
    hid_t scalar = H5Screate(H5S_SCALAR);
    for (const struct fact_schema *fact = trace_fact_schema;
         fact < trace_fact_schema + trace_fact_count; fact++) {
        const char *value = (const char *)facts + fact->offset;
        hid_t type = type_of(fact, strnlen(value, fact->size));
        hid_t attribute = H5Acreate2(file, fact->name, type, scalar, H5P_DEFAULT, H5P_DEFAULT);
        written &= H5Awrite(attribute, type, value) >= 0;
        H5Aclose(attribute);
        H5Tclose(type);
    }
    H5Sclose(scalar);
    return written;
}

bool trace_file_read_facts(hid_t file, struct trace_facts *facts)
{
    memset(facts, 0, sizeof *facts);
    for (const struct fact_schema *fact = trace_fact_schema;
         fact < trace_fact_schema + trace_fact_count; fact++) {
        hid_t attribute = H5Aopen(file, fact->name, H5P_DEFAULT);
        hid_t space = H5Aget_space(attribute);
        hid_t type = type_of(fact, fact->size - 1);
        if (H5Sget_simple_extent_npoints(space) == 1)
            H5Aread(attribute, type, (char *)facts + fact->offset);
        H5Tclose(type);
        H5Sclose(space);
        H5Aclose(attribute);
    }
    return strcmp(facts->format, TRACE_FORMAT_NAME) == 0;
}
