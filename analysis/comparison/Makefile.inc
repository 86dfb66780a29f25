libreaders_la_SOURCES += %D%/changes.c %D%/runs.c %D%/scaling.c %D%/shift.c
