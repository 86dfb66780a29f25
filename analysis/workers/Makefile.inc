libreaders_la_SOURCES += %D%/teams.c
libreaders_la_SOURCES += %D%/cores.c %D%/thread_use.c
