libpreload_la_SOURCES += %D%/binding.c %D%/call.c %D%/stubs.S %D%/gloo_calls.c %D%/groups.c \
	%D%/tensors.c %D%/work.c
