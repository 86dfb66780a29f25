check_PROGRAMS = test-settings test-recorder test-replay test-time-cells
TESTS = $(check_PROGRAMS)
test_settings_SOURCES = %D%/test_settings.c
test_settings_LDADD = librecorder.la libcommon.la
test_recorder_SOURCES = %D%/test_recorder.c
test_recorder_LDADD = libpreload.la
test_time_cells_SOURCES = %D%/test_time_cells.c
test_time_cells_LDADD = libcommon.la -lm
test_replay_SOURCES = %D%/test_replay.c %D%/forked_group.c %D%/planted_trace.c
test_replay_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
test_replay_LDADD = libreaders.la

noinst_PROGRAMS = skip-stretches
skip_stretches_SOURCES = %D%/skip_stretches.c
skip_stretches_LDADD = libreaders.la
