libcommon_la_SOURCES = %D%/array.c %D%/file.c %D%/map.c %D%/python_paths.c %D%/rank_list.c \
	%D%/process_group.c %D%/readable_name.c %D%/secret_names.c %D%/secret_text.c \
	%D%/secrets.c %D%/shell_word.c %D%/source_file.c %D%/special_file.c %D%/text.c
libcommon_la_SOURCES += %D%/cell_list.c %D%/duration.c
