bin_PROGRAMS += mpyprof-merge
mpyprof_merge_SOURCES = %D%/functions.c %D%/inputs.c %D%/main.c %D%/members.c \
	%D%/tables.c
mpyprof_merge_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
mpyprof_merge_LDADD = $(tools_libraries)
