libreaders_la_SOURCES += %D%/teams.c
libreaders_la_SOURCES += %D%/pool_rows.c %D%/pool_savings.c %D%/pools.c %D%/task_replay.c
libreaders_la_SOURCES += %D%/gil_losses.c %D%/python_threads.c %D%/gil_groups.c %D%/thread_times.c
libreaders_la_SOURCES += %D%/cores.c %D%/thread_use.c
