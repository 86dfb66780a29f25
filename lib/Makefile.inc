librecorder_la_CPPFLAGS = $(AM_CPPFLAGS) $(PAPI_CPPFLAGS) $(LIBUNWIND_CPPFLAGS) $(VALGRIND_CFLAGS) \
	-DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"' \
	-DLIBDIR_TO_BINDIR='"$(call relative,$(libdir),$(bindir))"' \
	-DBINDIR_TO_LIBDIR='"$(call relative,$(bindir),$(libdir))"'
librecorder_la_SOURCES = %D%/annotations.c %D%/async_tracks.c %D%/block_counts.c \
	%D%/call_tree.c %D%/census.c %D%/checkpoint.c %D%/clock.c %D%/clock_alignment.c \
	%D%/clock_anchors.c %D%/command.c %D%/counters.c %D%/emulated_source.c %D%/ending.c %D%/feed.c \
	%D%/filter.c %D%/functions.c %D%/guard.c %D%/installation.c %D%/job.c %D%/lanes.c \
	%D%/launcher.c %D%/line_times.c %D%/loaded_objects.c %D%/metrics.c %D%/papi_source.c \
	%D%/pause.c %D%/private_namespace.c %D%/process_facts.c %D%/recorder.c %D%/regions.c \
	%D%/roll_call.c %D%/roofline_probe.c %D%/safekeeping.c %D%/setting_types.c %D%/settings.c \
	%D%/source.c %D%/source_text.c %D%/span.c %D%/spool.c %D%/spool_folder.c %D%/timeline.c \
	%D%/traffic.c
include_HEADERS = %D%/mpyprof.h

pkglib_LTLIBRARIES += thread-keys.la
thread_keys_la_SOURCES = %D%/thread_keys.c
thread_keys_la_LDFLAGS = $(module_ldflags)

include %D%/kernels/Makefile.inc
include %D%/sampler/Makefile.inc
