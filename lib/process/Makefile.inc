librecorder_la_SOURCES += %D%/clock.c %D%/core_times.c %D%/cpu_quota.c %D%/descendants.c \
	%D%/guard.c %D%/headroom.c %D%/launcher.c %D%/own_stack.c %D%/own_thread.c %D%/privileges.c \
	%D%/placement.c %D%/proc_stat.c %D%/process_facts.c %D%/signal_frames.c
