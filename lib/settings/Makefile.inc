librecorder_la_SOURCES += %D%/filter.c %D%/setting_types.c %D%/settings.c
