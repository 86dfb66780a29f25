libtools_a_SOURCES += \
	%D%/files.c \
	%D%/findings.c \
	%D%/garbage.c \
	%D%/gil.c \
	%D%/gpu.c \
	%D%/growth.c \
	%D%/imbalance.c \
	%D%/machine.c \
	%D%/manual.c \
	%D%/memory.c \
	%D%/messages.c \
	%D%/other_cures.c \
	%D%/page_faults.c \
	%D%/pools.c \
	%D%/slowdown.c \
	%D%/start_up.c \
	%D%/threads.c \
	%D%/training.c \
	%D%/verdict.c

BUILT_SOURCES += %D%/manual.inc
%D%/manual.inc: docs/findings.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(as_initialiser) <$(srcdir)/docs/findings.md >$@
