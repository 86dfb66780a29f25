libpreload_la_SOURCES += %D%/fftw_plans.c %D%/kernel_binding.c %D%/kernel_calls.c \
	%D%/routines.c %D%/stubs.S
