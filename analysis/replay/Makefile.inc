libreaders_la_SOURCES += %D%/arrival.c %D%/cast.c %D%/channels.c %D%/collectives.c \
	%D%/critical_path.c %D%/flows.c %D%/entering.c %D%/history.c %D%/leaving.c %D%/paths.c \
	%D%/post.c %D%/replay.c %D%/results.c %D%/rounds.c %D%/schedule.c %D%/strand.c %D%/tally.c \
	%D%/trails.c
