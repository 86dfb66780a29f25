libpreload_la_SOURCES += %D%/capture.c %D%/libraries.c %D%/sample_signal.c %D%/sample_tree.c \
	%D%/sampled_threads.c %D%/sampler.c %D%/sampler_heap.c %D%/sampler_thread.c \
	%D%/stack_copy.c %D%/unwinder.c
