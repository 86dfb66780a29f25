libpreload_la_SOURCES += %D%/accesses.c %D%/callers.c %D%/file_names.c %D%/wrappers.c
EXTRA_DIST += %D%/functions.def
