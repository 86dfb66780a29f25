librecorder_la_SOURCES += %D%/command.c %D%/installation.c %D%/loaded_objects.c \
	%D%/private_namespace.c

pkglib_LTLIBRARIES += thread-keys.la
thread_keys_la_SOURCES = %D%/thread_keys.c
thread_keys_la_LDFLAGS = $(module_ldflags)
