libreaders_la_SOURCES += \
	%D%/line_samples.c %D%/line_times.c %D%/recent_lines.c \
	%D%/lines.c \
	%D%/own_code.c \
	%D%/user_lines.c
