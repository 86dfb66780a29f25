libreaders_la_SOURCES += %D%/teams.c
