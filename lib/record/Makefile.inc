librecorder_la_SOURCES += \
	%D%/async_tracks.c \
	%D%/endings.c \
	%D%/episode.c \
	%D%/gil_waits.c \
	%D%/heartbeat.c \
	%D%/long_stretches.c \
	%D%/pause.c \
	%D%/recorder.c \
	%D%/recorder_locks.c \
	%D%/regions.c \
	%D%/source.c \
	%D%/span.c \
	%D%/subscriptions.c \
	%D%/task_log.c

include %D%/budget/Makefile.inc
include %D%/names/Makefile.inc
include %D%/tracks/Makefile.inc
