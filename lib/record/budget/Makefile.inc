librecorder_la_SOURCES += \
	%D%/budget.c \
	%D%/counted_calls.c \
	%D%/long_calls.c \
	%D%/unseen_calls.c \
	%D%/windows.c
