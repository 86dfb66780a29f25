librecorder_la_SOURCES += \
	%D%/distributions.c \
	%D%/filter_use.c \
	%D%/functions.c \
	%D%/own_packages.c \
	%D%/source_text.c
