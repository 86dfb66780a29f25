bin_PROGRAMS += mpyprof-diff
mpyprof_diff_SOURCES = %D%/changes.c %D%/main.c %D%/scaling.c
mpyprof_diff_LDADD = $(tools_libraries)
