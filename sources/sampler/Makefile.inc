libpreload_la_SOURCES += %D%/capture.c %D%/libraries.c %D%/sample_tree.c \
	%D%/sampled_threads.c %D%/sampler.c %D%/stack_copy.c %D%/unwinder.c
