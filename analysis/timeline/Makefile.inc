libreaders_la_SOURCES += %D%/counter_curve.c %D%/events.c %D%/nesting.c %D%/optimizer_steps.c %D%/overview.c \
	%D%/holes.c %D%/segments.c
