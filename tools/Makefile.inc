# What the commands that read a trace share.
noinst_LIBRARIES = libtools.a
libtools_a_SOURCES = %D%/cli.c %D%/input.c %D%/json.c %D%/unfinished_runs.c %D%/output.c \
	%D%/family_text.c %D%/stack_text.c \
	%D%/progress.c %D%/scratch.c %D%/sheet.c %D%/snapshot.c %D%/table.c %D%/wait_for_text.c %D%/wording.c
libtools_a_CFLAGS = $(READER_CFLAGS)
libtools_a_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
tools_libraries = libtools.a libreaders.la librecorder.la

bin_PROGRAMS = mpyprof-run mpyprof-recover mpyprof-top
if HAVE_LIBDW
bin_PROGRAMS += mpyprof-symbols
endif
# Started by the library, and not by users.
module_PROGRAMS = mpyprof-keeper

mpyprof_run_SOURCES = %D%/check_facts.c %D%/cli.c %D%/run.c %D%/run_check.c \
	%D%/run_emulated.c %D%/run_library.c
mpyprof_run_LDADD = librecorder.la libcommon.la

mpyprof_recover_SOURCES = %D%/recover.c
mpyprof_recover_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
mpyprof_recover_LDADD = $(tools_libraries)

mpyprof_top_SOURCES = %D%/top.c
mpyprof_top_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
mpyprof_top_LDADD = $(tools_libraries)

mpyprof_symbols_SOURCES = %D%/cli.c %D%/symbols.c $(symbols_sources)
mpyprof_symbols_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS) $(LIBDW_CFLAGS)
mpyprof_symbols_LDADD = libreaders.la $(LIBDW_LIBS)

mpyprof_keeper_SOURCES = %D%/keeper.c $(folding_sources)
mpyprof_keeper_CFLAGS = $(READER_CFLAGS)
mpyprof_keeper_LDADD = librecorder.la libcommon.la -lm

include %D%/page/Makefile.inc
include %D%/anonymize/Makefile.inc
include %D%/diff/Makefile.inc
include %D%/export/Makefile.inc
include %D%/merge/Makefile.inc
include %D%/report/Makefile.inc
include %D%/summary/Makefile.inc
