check_PROGRAMS = test-settings test-recorder
TESTS = $(check_PROGRAMS)
test_settings_SOURCES = %D%/test_settings.c
test_settings_LDADD = librecorder.la libcommon.la
test_recorder_SOURCES = %D%/test_recorder.c
test_recorder_LDADD = libpreload.la
