libcommon_la_SOURCES += %D%/block.c %D%/kinds.c %D%/time_cells.c
# These need HDF5.
trace_format_sources = %D%/trace_file.c %D%/trace_schema.c
EXTRA_DIST += %D%/kinds.def %D%/trace_tables.def
