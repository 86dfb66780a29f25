librecorder_la_SOURCES += %D%/command.c %D%/installation.c %D%/loaded_objects.c \
	%D%/private_namespace.c

pkglib_LTLIBRARIES += thread-calls.la
thread_calls_la_SOURCES = %D%/thread_calls.c
# Its libc must come straight after it in the namespace's search order, and libpthread not at all.
thread_calls_la_LDFLAGS = $(module_ldflags) -Wl,--no-as-needed,-lc,--as-needed

empty_libraries = empty-libpthread.so empty-librt.so
empty_librarydir = $(moduledir)
empty_library_DATA = $(empty_libraries)
CLEANFILES += $(empty_libraries)
$(empty_libraries):
	$(AM_V_GEN)$(CC) -shared -nostdlib -o $@ -x c /dev/null \
	-Wl,-soname,$(if $(findstring pthread,$@),libpthread.so.0,librt.so.1)
