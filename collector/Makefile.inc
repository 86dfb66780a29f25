# These read a spool, and need no HDF5.
process_sources = %D%/counted_times.c %D%/estimated_calls.c %D%/process.c %D%/process_overhead.c %D%/spill.c \
	%D%/process_load.c %D%/spool_chunks.c %D%/track_blocks.c \
	%D%/spool_inputs.c %D%/track_records.c %D%/unwatched_kernels.c %D%/endings.c
folding_sources = $(process_sources) %D%/ended_children.c %D%/fold.c %D%/fold_endings.c %D%/fold_timeline.c \
	%D%/fold_totals.c
collector_sources = $(process_sources) %D%/children_bound.c %D%/collector.c %D%/core_tables.c %D%/deflate.c \
	%D%/hole_tables.c %D%/line_table.c %D%/main_thread.c %D%/names.c %D%/nccl_members.c \
	%D%/rank.c %D%/rank_tables.c %D%/resource_tables.c %D%/samples.c \
	%D%/pool_tables.c %D%/process_tables.c %D%/shipped_code.c %D%/shipped_functions.c %D%/table.c \
	%D%/table_writer.c %D%/time_tables.c %D%/timeline_tables.c %D%/total_tables.c %D%/trace_name.c %D%/trace_space.c \
	$(trace_format_sources)
libreaders_la_SOURCES += $(collector_sources) %D%/clock_fit.c %D%/run.c
writer_sources = $(collector_sources) %D%/guarded_writes.c %D%/parallel.c
symbols_sources = %D%/symbols.c %D%/symbol_search.c %D%/trace_update.c
