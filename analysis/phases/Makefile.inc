libreaders_la_SOURCES += \
	%D%/call_lines.c \
	%D%/growth.c \
	%D%/idle_threads.c \
	%D%/loop_times.c \
	%D%/main_loop.c \
	%D%/nested_loops.c \
	%D%/phases.c \
	%D%/recurrence.c \
	%D%/share_shifts.c \
	%D%/slowdown.c \
	%D%/start_up.c \
	%D%/step_costs.c \
	%D%/step_times.c \
	%D%/training.c
