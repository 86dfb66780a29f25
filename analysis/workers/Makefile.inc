libreaders_la_SOURCES += %D%/teams.c
libreaders_la_SOURCES += %D%/gil_losses.c %D%/python_threads.c %D%/gil_groups.c %D%/thread_times.c
