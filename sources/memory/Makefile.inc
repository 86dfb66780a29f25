libpreload_la_SOURCES += %D%/allocations.c %D%/binding.c
