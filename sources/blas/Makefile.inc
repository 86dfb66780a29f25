libpreload_la_SOURCES += %D%/fftw_plans.c %D%/kernel_binding.c %D%/kernel_calls.c \
	%D%/kernel_budget.c %D%/routines.c %D%/shortcuts.c %D%/shortcut_code.S %D%/stubs.S
