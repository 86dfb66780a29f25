librecorder_la_SOURCES += \
	%D%/block_counts.c \
	%D%/call_tree.c \
	%D%/counters.c \
	%D%/line_times.c \
	%D%/path_budget.c \
	%D%/stack_switch.c \
	%D%/timeline.c \
	%D%/tracks.c
