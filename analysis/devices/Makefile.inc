libreaders_la_SOURCES += %D%/derived_file.c %D%/derived_rank.c %D%/derived_sums.c \
	%D%/derived_trace.c %D%/kept_time.c %D%/sweep.c
