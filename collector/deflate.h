/*
 * This module compresses columns with HDF5's own deflate filter, which any HDF5 reads, but several
 * times as fast as zlib would. HDF5 does not let that filter be replaced, so this module stands in
 * for the function of zlib that the filter calls, and hands the work to ISA-L. A build without
 * ISA-L leaves the work to zlib.
 */
#pragma once

#include <hdf5.h>

/* Adds the filter to the properties with which a dataset is created. */
void deflate_add_filter(hid_t creation);
