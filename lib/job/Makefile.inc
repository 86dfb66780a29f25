librecorder_la_SOURCES += %D%/checkpoint.c %D%/checkpoint_client.c %D%/clock_alignment.c \
	%D%/clock_anchors.c %D%/episode_job.c %D%/finalize.c %D%/job.c %D%/last_rank.c %D%/local_ranks.c %D%/node_marks.c \
	%D%/preload_check.c %D%/roll_call.c %D%/serial_writer.c %D%/writer_choice.c
