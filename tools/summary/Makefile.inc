# The report shows these too.
libtools_a_SOURCES += %D%/cores.c %D%/pools.c
libtools_a_SOURCES += %D%/files.c %D%/flops.c %D%/functions.c %D%/gpu.c %D%/json.c \
	%D%/json_findings.c %D%/lines.c %D%/memory.c %D%/messages.c %D%/named_sums.c %D%/notes.c %D%/phases.c \
	%D%/programs.c %D%/ranks.c %D%/ledger.c %D%/slow_lines.c \
	%D%/samples.c %D%/summary.c %D%/text.c %D%/torch.c %D%/user_lines.c %D%/waits.c \
	%D%/what_if.c

bin_PROGRAMS += mpyprof-summary
mpyprof_summary_SOURCES = %D%/launch.c %D%/main.c pmpi/mpi_library.c tools/check_facts.c
mpyprof_summary_CFLAGS = $(AM_CFLAGS)
mpyprof_summary_LDADD = $(summary_rank_objects) $(tools_libraries)
EXTRA_mpyprof_summary_DEPENDENCIES = $(summary_rank_objects)

include %D%/findings/Makefile.inc
