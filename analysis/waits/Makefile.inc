libreaders_la_SOURCES += \
	%D%/between_polls.c \
	%D%/family.c \
	%D%/line_causes.c \
	%D%/line_gains.c \
	%D%/losses.c \
	%D%/wait_for_graph.c \
	%D%/waits.c
