libpreload_la_SOURCES += %D%/capture.c %D%/jit_symbols.c %D%/libraries.c %D%/line_samples.c \
	%D%/kernel_time.c %D%/sample_signal.c %D%/sample_tree.c \
	%D%/sampled_threads.c %D%/sampler.c \
	%D%/stack_copy.c %D%/symbol_table.c %D%/unseen_samples.c %D%/unwinder.c
libpreload_la_SOURCES += %D%/frame_walk.c %D%/native_threads.c %D%/team_captures.c \
	%D%/thread_runtimes.c %D%/tick.c %D%/time_series.c
