libpreload_la_SOURCES += %D%/off_core.c
