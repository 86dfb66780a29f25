librecorder_la_SOURCES += %D%/communicators.c %D%/operations.c %D%/repeated_calls.c \
	%D%/requests.c %D%/skipped.c %D%/traffic.c
