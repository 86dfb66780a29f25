libreaders_la_SOURCES += \
	%D%/findings.c \
	%D%/imbalance.c \
	%D%/machine.c \
	%D%/messages.c \
	%D%/start_up.c
