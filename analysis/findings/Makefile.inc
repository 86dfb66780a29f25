libreaders_la_SOURCES += \
	%D%/callees.c \
	%D%/files.c \
	%D%/findings.c \
	%D%/growth.c \
	%D%/imbalance.c \
	%D%/machine.c \
	%D%/messages.c \
	%D%/start_up.c
