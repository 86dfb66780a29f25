librecorder_la_SOURCES += %D%/clock.c %D%/guard.c %D%/launcher.c %D%/process_facts.c
