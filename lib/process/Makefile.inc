librecorder_la_SOURCES += %D%/clock.c %D%/guard.c %D%/headroom.c %D%/launcher.c %D%/own_stack.c \
	%D%/process_facts.c
