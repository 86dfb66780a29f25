libpreload_la_SOURCES += %D%/attach.c %D%/c_calls.c %D%/c_stack.c %D%/call_sites.c \
	%D%/callable_types.c %D%/code_names.c %D%/counting.c \
	%D%/cpython.c %D%/cpython_layouts.c %D%/extensions.c \
	%D%/fingerprint.c %D%/frame_hook.c %D%/frames.c %D%/gc_hook.c %D%/generated_code.c \
	%D%/gil.c %D%/greenlets.c %D%/monitoring_ids.c %D%/hooks.c %D%/kernprof.c %D%/monitoring_hook.c \
	%D%/native_counts.c %D%/native_module.c %D%/native_monitors.c %D%/slow_calls.c \
	%D%/profile_hook.c %D%/python_exit.c %D%/sampled_frames.c \
	%D%/sampled_places.c %D%/switching.c %D%/termination.c %D%/torch_ranges.c %D%/unseen_frames.c
libpreload_la_SOURCES += %D%/object_paths.c %D%/pool_libraries.c %D%/pools.c %D%/taps.c \
	%D%/task_functions.c
libpreload_la_SOURCES += %D%/crashes.c %D%/uncaught.c
libpreload_la_SOURCES += %D%/native_episodes.c

# The Python that the library carries within it.
startup_sources = pyhooks/startup/finder.py pyhooks/startup/kernprof.py
BUILT_SOURCES += $(startup_sources:.py=.inc)
pyhooks/startup/%.inc: pyhooks/startup/%.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< | $(as_initialiser) >$@
EXTRA_DIST += $(startup_sources)

include %D%/python/Makefile.inc
