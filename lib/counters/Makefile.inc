librecorder_la_SOURCES += %D%/emulated_events.c %D%/papi_events.c %D%/roofline_probe.c \
	%D%/thread_sets.c
