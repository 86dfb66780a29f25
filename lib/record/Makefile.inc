librecorder_la_SOURCES += %D%/async_tracks.c %D%/block_counts.c %D%/budget.c %D%/call_tree.c %D%/counters.c \
	%D%/counted_calls.c %D%/filter_use.c %D%/gil_waits.c %D%/long_calls.c %D%/unseen_calls.c %D%/windows.c \
	%D%/functions.c %D%/line_times.c %D%/memory_lines.c %D%/path_budget.c %D%/pause.c %D%/recorder.c %D%/regions.c \
	%D%/source.c %D%/source_text.c %D%/span.c %D%/stack_switch.c \
	%D%/subscriptions.c %D%/timeline.c %D%/tracks.c
librecorder_la_SOURCES += %D%/family_memory.c %D%/off_core.c %D%/recorder_locks.c %D%/thread_growth.c \
	%D%/distributions.c %D%/own_packages.c %D%/unfilled_blocks.c %D%/heartbeat.c
librecorder_la_SOURCES += %D%/task_log.c
librecorder_la_SOURCES += %D%/endings.c
librecorder_la_SOURCES += %D%/episode.c
