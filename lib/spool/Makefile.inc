librecorder_la_SOURCES += %D%/spool.c %D%/spool_events.c %D%/spool_folder.c %D%/spool_mapping.c \
	%D%/spool_room.c %D%/anchors.c %D%/digest.c %D%/thinned_file.c %D%/thinning.c
