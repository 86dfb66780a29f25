libpreload_la_SOURCES += %D%/table.c
