libreaders_la_SOURCES += \
	%D%/call_entry.c \
	%D%/channels.c \
	%D%/collectives.c \
	%D%/context.c \
	%D%/critical_path.c \
	%D%/cursor.c \
	%D%/fidelity.c \
	%D%/flows.c \
	%D%/history.c \
	%D%/idle_shares.c \
	%D%/inference.c \
	%D%/kept_stretches.c \
	%D%/mailbox.c \
	%D%/paths.c \
	%D%/polls.c \
	%D%/reduction.c \
	%D%/replay.c \
	%D%/rounds.c \
	%D%/sample.c \
	%D%/scenario_calls.c \
	%D%/scenario_polls.c \
	%D%/schedule.c \
	%D%/skipping.c \
	%D%/stretches.c \
	%D%/thread_group.c \
	%D%/transfers.c \
	%D%/wait_states.c
