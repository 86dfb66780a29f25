librecorder_la_CPPFLAGS = $(AM_CPPFLAGS) $(PAPI_CPPFLAGS) $(VALGRIND_CFLAGS) \
	-DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"' \
	-DLIBDIR_TO_BINDIR='"$(call relative,$(libdir),$(bindir))"' \
	-DBINDIR_TO_LIBDIR='"$(call relative,$(bindir),$(libdir))"'
librecorder_la_SOURCES = %D%/annotations.c
include_HEADERS = %D%/mpyprof.h

# Each may include only those before it.
include %D%/settings/Makefile.inc
include %D%/process/Makefile.inc
include %D%/loader/Makefile.inc
include %D%/counters/Makefile.inc
include %D%/spool/Makefile.inc
include %D%/record/Makefile.inc
include %D%/communication/Makefile.inc
include %D%/job/Makefile.inc
