libpreload_la_SOURCES += %D%/allocations.c %D%/binding.c %D%/family_memory.c \
	%D%/memory_lines.c %D%/thread_growth.c %D%/unfilled_blocks.c
