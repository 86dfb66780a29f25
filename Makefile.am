ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(builddir)
# Merging neighbouring fields into vector loads stalls the hot path on its own recent stores.
AM_CFLAGS = -std=gnu11 -fvisibility=hidden -fno-tree-slp-vectorize $(WARNING_FLAGS)
# Readers add up numbers from files that may hold anything.
READER_CFLAGS = $(AM_CFLAGS) -fwrapv

noinst_LTLIBRARIES = libcommon.la librecorder.la libpreload.la
pkglib_LTLIBRARIES = thread-keys.la
stand_ins =
mpi_members =
CLEANFILES = $(BUILT_SOURCES) $(stand_ins)

# ---- What every part uses

libcommon_la_SOURCES = \
	common/array.c common/array.h common/compiler.h common/file.c common/file.h common/hash.h \
	common/map.c common/map.h common/number_cache.h \
	common/rank_list.c common/rank_list.h common/team.c common/team.h \
	common/text.c common/text.h format/block.c format/block.h format/checkpoint_format.h \
	format/spool_format.h format/vocabulary.h

# ---- libmpyprof.so, which links to libc alone

relative = $(shell realpath -m -s --relative-to='$(1)' '$(2)')
librecorder_la_CPPFLAGS = $(AM_CPPFLAGS) $(PAPI_CPPFLAGS) $(LIBUNWIND_CPPFLAGS) $(VALGRIND_CFLAGS) \
	-DBINDIR='"$(bindir)"' -DLIBDIR='"$(libdir)"' \
	-DLIBDIR_TO_BINDIR='"$(call relative,$(libdir),$(bindir))"' \
	-DBINDIR_TO_LIBDIR='"$(call relative,$(bindir),$(libdir))"'
librecorder_la_SOURCES = \
	lib/annotations.c lib/feed.c lib/feed.h lib/filter.c lib/filter.h lib/interpreter.h \
	lib/lanes.c lib/lanes.h lib/line_times.c lib/line_times.h lib/pause.c lib/pause.h \
	lib/regions.c lib/regions.h lib/source_text.c lib/source_text.h \
	format/emulator_request.h lib/block_counts.c lib/block_counts.h \
	lib/emulated_source.c lib/emulated_source.h lib/roofline_probe.c lib/roofline_probe.h \
	lib/kernels/fftw_plans.c lib/kernels/kernel_binding.c lib/kernels/kernel_calls.c \
	lib/kernels/kernel_calls.h lib/kernels/routines.c lib/kernels/routines.h lib/kernels/stubs.S \
	lib/sampler/capture.c lib/sampler/capture.h lib/sampler/libraries.c lib/sampler/libraries.h \
	lib/sampler/native_sites.c lib/sampler/native_sites.h lib/sampler/safe_read.h \
	lib/sampler/sample_tree.c lib/sampler/sample_tree.h lib/sampler/sampler.c lib/sampler/sampler.h \
	lib/sampler/stack_copy.c lib/sampler/stack_copy.h \
	lib/sampler/unwinder.c lib/sampler/unwinder.h lib/sampler/watches.c lib/sampler/watches.h \
	lib/call_tree.c lib/call_tree.h lib/census.c lib/census.h lib/checkpoint.c lib/checkpoint.h \
	lib/clock.c lib/clock.h lib/command.c lib/command.h \
	lib/counters.c lib/counters.h lib/ending.c lib/ending.h lib/functions.c lib/functions.h \
	lib/installation.c lib/installation.h lib/lane.h lib/launcher.c lib/launcher.h \
	lib/loaded_objects.c lib/loaded_objects.h lib/papi_source.c lib/papi_source.h \
	lib/private_namespace.c lib/private_namespace.h \
	lib/process_facts.c lib/process_facts.h lib/recorder.c lib/recorder.h \
	lib/roll_call.c lib/roll_call.h lib/safekeeping.c lib/safekeeping.h \
	lib/setting_types.c lib/setting_types.h lib/settings.c lib/settings.h \
	lib/spool.c lib/spool.h lib/spool_folder.c lib/spool_folder.h \
	lib/timeline.c lib/timeline.h lib/traffic.c lib/traffic.h

module_ldflags = -module -avoid-version -shared
thread_keys_la_SOURCES = lib/thread_keys.c
thread_keys_la_LDFLAGS = $(module_ldflags)

libpreload_la_SOURCES = \
	pmpi/call.c pmpi/call.h pmpi/clock_anchors.c pmpi/clock_anchors.h \
	pmpi/communicators.c pmpi/communicators.h pmpi/dispatch.c pmpi/dispatch.h \
	pmpi/mpi_library.c pmpi/mpi_library.h pmpi/parallel_writer.c pmpi/parallel_writer.h \
	pmpi/requests.c pmpi/requests.h pmpi/skipped.c pmpi/skipped.h \
	pmpi/spin_lock.h pmpi/trampolines.S \
	pyhooks/attach.c pyhooks/attach.h pyhooks/c_stack.c pyhooks/c_stack.h \
	pyhooks/code_names.c pyhooks/code_names.h pyhooks/cpython.c pyhooks/cpython.h \
	pyhooks/cpython_layouts.c pyhooks/frame_hook.c pyhooks/gc_hook.c pyhooks/hooks.h \
	pyhooks/c_calls.c pyhooks/c_calls.h pyhooks/call_sites.c pyhooks/call_sites.h \
	pyhooks/callable_types.c pyhooks/frames.c pyhooks/frames.h pyhooks/hooks.c \
	pyhooks/kernprof.c pyhooks/kernprof.h pyhooks/monitoring_hook.c pyhooks/native_feed.c \
	pyhooks/native_module.c pyhooks/native_module.h pyhooks/noted_calls.c pyhooks/profile_hook.c \
	pyhooks/extensions.c pyhooks/extensions.h pyhooks/native_counts.c \
	pyhooks/sampled_frames.c pyhooks/sampled_frames.h
libpreload_la_LIBADD = librecorder.la libcommon.la

lib_LTLIBRARIES = libmpyprof.la
libmpyprof_la_SOURCES =
libmpyprof_la_LIBADD = libpreload.la
libmpyprof_la_LDFLAGS = -version-info 0 -export-symbols-regex '^(MPI|mpi|mpyprof)_' \
	-Wl,-z,defs -Wl,-z,nodelete -Wl,-z,now

BUILT_SOURCES = pmpi/wrapped.h pmpi/exports.inc pmpi/wrappers.c
generator = pmpi/generate.py pmpi/functions.txt
generate = $(AM_V_GEN)$(MKDIR_P) pmpi && $(PYTHON) $(addprefix $(srcdir)/,$(generator)) $(1) >$@.tmp && mv $@.tmp $@
pmpi/wrapped.h: $(generator)
	$(call generate,names)
pmpi/exports.inc: $(generator)
	$(call generate,exports)
pmpi/wrappers.c: $(generator)
	$(call generate,wrappers)

include_HEADERS = lib/mpyprof.h

# ---- The Python package, and the Python that the library carries within it

as_initialiser = { od -An -v -td1 | sed 's/[0-9]\+/&,/g' && echo 0; }
startup_sources = pyhooks/startup/finder.py pyhooks/startup/kernprof.py
BUILT_SOURCES += $(startup_sources:.py=.inc)
pyhooks/startup/%.inc: pyhooks/startup/%.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< | $(as_initialiser) >$@

package = pyhooks/python/mpyprof
packagedir = $(pkglibdir)/python/mpyprof
dist_package_DATA = $(package)/__init__.py $(package)/_annotations.py $(package)/_counting.py \
	$(package)/_library.py $(package)/_reading.py \
	$(package)/_monitors.py $(package)/pat_api.py $(package)/py.typed
# For a library that is used from the build tree.
all-local:
	$(AM_V_at)ln -sfn $(abs_srcdir)/pyhooks/python python
CLEANFILES += python
uninstall-local:
	rm -rf '$(DESTDIR)$(packagedir)/__pycache__'

# ---- For each MPI ABI: a back end in libmpyprof.so, a parallel writer, and a part of mpyprof-summary

back_end_sources = \
	pmpi/abi.c pmpi/abi.h pmpi/actions.h pmpi/clock_alignment.c pmpi/clock_alignment.h \
	pmpi/completion.c pmpi/completion.h pmpi/handles.c pmpi/handles.h pmpi/mpi_team.c \
	pmpi/mpi_team.h pmpi/operations.h pmpi/payload.h pmpi/session.c pmpi/session.h pmpi/waiting.h
member_sources = pmpi/mpi_team.c tools/summary/mpi_member.c
format_sources = format/trace_file.c format/trace_file.h format/trace_schema.c format/trace_schema.h
collector_sources = \
	collector/checkpoint_reader.c collector/line_table.c collector/samples.c collector/samples.h \
	collector/collector.c collector/collector.h collector/names.c collector/names.h \
	collector/process.c collector/process.h collector/rank.c collector/rank.h \
	collector/rank_tables.c collector/rank_tables.h collector/spool_sources.c \
	collector/spool_sources.h collector/table.h collector/table_writer.c collector/table_writer.h \
	collector/timeline_tables.c collector/total_tables.c collector/trace_name.c \
	collector/trace_name.h collector/trace_space.c collector/trace_space.h $(format_sources)
writer_sources = collector/guarded_writes.c collector/guarded_writes.h collector/parallel.c \
	$(collector_sources)
build_stand_in = $(AM_V_GEN)CC='$(CC)' bash $(srcdir)/scripts/probe-mpi.sh stand-in $(1) $@

if BACK_END_MPICH
noinst_LTLIBRARIES += libabi-mpich.la
libpreload_la_LIBADD += libabi-mpich.la
libabi_mpich_la_SOURCES = $(back_end_sources)
nodist_libabi_mpich_la_SOURCES = pmpi/wrappers.c
libabi_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CPPFLAGS) -DABI=mpich
mpi_members += libmember-mpich.a
libmember_mpich_a_SOURCES = $(member_sources)
libmember_mpich_a_CPPFLAGS = $(libabi_mpich_la_CPPFLAGS)
endif
if WRITER_MPICH
pkglib_LTLIBRARIES += writer-mpich.la
writer_mpich_la_SOURCES = $(writer_sources)
writer_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_MPICH_CPPFLAGS)
writer_mpich_la_CFLAGS = $(READER_CFLAGS)
writer_mpich_la_LDFLAGS = $(module_ldflags)
writer_mpich_la_LIBADD = libcommon.la $(HDF5_MPICH_LIBS)
stand_ins += stand-in-mpich.so
stand-in-mpich.so: Makefile
	$(call build_stand_in,$(HDF5_MPICH_MPI))
endif

if BACK_END_OPENMPI
noinst_LTLIBRARIES += libabi-openmpi.la
libpreload_la_LIBADD += libabi-openmpi.la
libabi_openmpi_la_SOURCES = $(back_end_sources)
nodist_libabi_openmpi_la_SOURCES = pmpi/wrappers.c
libabi_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS) -DABI=openmpi
mpi_members += libmember-openmpi.a
libmember_openmpi_a_SOURCES = $(member_sources)
libmember_openmpi_a_CPPFLAGS = $(libabi_openmpi_la_CPPFLAGS)
endif
if WRITER_OPENMPI
pkglib_LTLIBRARIES += writer-openmpi.la
writer_openmpi_la_SOURCES = $(writer_sources)
writer_openmpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_OPENMPI_CPPFLAGS)
writer_openmpi_la_CFLAGS = $(READER_CFLAGS)
writer_openmpi_la_LDFLAGS = $(module_ldflags)
writer_openmpi_la_LIBADD = libcommon.la $(HDF5_OPENMPI_LIBS)
stand_ins += stand-in-openmpi.so
stand-in-openmpi.so: Makefile
	$(call build_stand_in,$(HDF5_OPENMPI_MPI))
endif

if BACK_END_MPIABI
noinst_LTLIBRARIES += libabi-mpiabi.la
libpreload_la_LIBADD += libabi-mpiabi.la
libabi_mpiabi_la_SOURCES = $(back_end_sources)
nodist_libabi_mpiabi_la_SOURCES = pmpi/wrappers.c
libabi_mpiabi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPIABI_CPPFLAGS) -DABI=mpiabi
mpi_members += libmember-mpiabi.a
libmember_mpiabi_a_SOURCES = $(member_sources)
libmember_mpiabi_a_CPPFLAGS = $(libabi_mpiabi_la_CPPFLAGS)
endif
if WRITER_MPIABI
pkglib_LTLIBRARIES += writer-mpiabi.la
writer_mpiabi_la_SOURCES = $(writer_sources)
writer_mpiabi_la_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_MPIABI_CPPFLAGS)
writer_mpiabi_la_CFLAGS = $(READER_CFLAGS)
writer_mpiabi_la_LDFLAGS = $(module_ldflags)
writer_mpiabi_la_LIBADD = libcommon.la $(HDF5_MPIABI_LIBS)
stand_ins += stand-in-mpiabi.so
stand-in-mpiabi.so: Makefile
	$(call build_stand_in,$(HDF5_MPIABI_MPI))
endif

moduledir = $(pkglibdir)
module_DATA = $(stand_ins)

# ---- The commands

bin_PROGRAMS = mpyprof-run mpyprof-summary mpyprof-report mpyprof-export mpyprof-diff \
	mpyprof-recover mpyprof-top
cli_sources = tools/cli.c tools/cli.h

noinst_LTLIBRARIES += libreaders.la
libreaders_la_SOURCES = $(collector_sources) collector/run.c collector/run.h \
	analysis/call_paths.c analysis/call_paths.h analysis/findings.c analysis/findings.h \
	analysis/flops.c analysis/flops.h analysis/inlines.c analysis/inlines.h analysis/lines.c \
	analysis/lines.h analysis/overhead.c analysis/overhead.h analysis/profile.c analysis/profile.h analysis/region.c analysis/region.h \
	analysis/roles.c analysis/roles.h analysis/start_up.c analysis/start_up.h analysis/time_split.c analysis/time_split.h \
	analysis/tiny_calls.c analysis/tiny_calls.h analysis/trace.c analysis/trace.h \
	analysis/verdict.c analysis/verdict.h analysis/waits.c analysis/waits.h \
	analysis/whereabouts.c analysis/whereabouts.h \
	analysis/comparison/changes.c analysis/comparison/changes.h analysis/comparison/runs.c \
	analysis/comparison/runs.h analysis/comparison/scaling.c analysis/comparison/scaling.h \
	analysis/comparison/shift.c analysis/comparison/shift.h \
	analysis/replay/arrival.c analysis/replay/arrival.h analysis/replay/cast.c \
	analysis/replay/channels.c analysis/replay/channels.h analysis/replay/collectives.c \
	analysis/replay/collectives.h analysis/replay/critical_path.c \
	analysis/replay/critical_path.h analysis/replay/crossings.c analysis/replay/crossings.h \
	analysis/replay/entering.c analysis/replay/history.c analysis/replay/history.h \
	analysis/replay/leaving.c analysis/replay/letters.h analysis/replay/paths.c \
	analysis/replay/paths.h analysis/replay/post.c analysis/replay/post.h \
	analysis/replay/replay.c analysis/replay/replay.h analysis/replay/results.c analysis/replay/results.h \
	analysis/replay/rounds.c \
	analysis/replay/rounds.h analysis/replay/schedule.c analysis/replay/schedule.h \
	analysis/replay/spares.h analysis/replay/stage.h analysis/replay/strand.c \
	analysis/replay/strand.h analysis/replay/tally.c analysis/replay/trails.c \
	analysis/replay/trails.h \
	analysis/timeline/counter_curve.c analysis/timeline/counter_curve.h \
	analysis/timeline/events.c analysis/timeline/events.h analysis/timeline/nesting.c \
	analysis/timeline/nesting.h analysis/timeline/overview.c analysis/timeline/overview.h \
	analysis/timeline/stretches.c analysis/timeline/stretches.h
libreaders_la_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
libreaders_la_CFLAGS = $(READER_CFLAGS)
libreaders_la_LIBADD = libcommon.la $(HDF5_LIBS) -lm

# What the commands that read a trace share.
noinst_LIBRARIES = libtools.a $(mpi_members)
libtools_a_SOURCES = $(cli_sources) \
	tools/input.c tools/input.h tools/json.c tools/json.h tools/leftovers.c tools/leftovers.h \
	tools/output.c tools/output.h tools/progress.c tools/progress.h tools/standing_text.c \
	tools/standing_text.h tools/wording.c tools/wording.h \
	tools/summary/csv.c tools/summary/findings.c tools/summary/flops.c \
	tools/summary/functions.c tools/summary/json.c tools/summary/json_lines.c \
	tools/summary/json_waits.c tools/summary/lines.c tools/summary/notes.c \
	tools/summary/ranks.c tools/summary/samples.c tools/summary/summary.c \
	tools/summary/summary.h tools/summary/text.c tools/summary/waits.c
libtools_a_CFLAGS = $(READER_CFLAGS)
tools_libraries = libtools.a libreaders.la

mpyprof_summary_SOURCES = pmpi/mpi_library.c tools/summary/launch.c tools/summary/launch.h \
	tools/summary/main.c
mpyprof_summary_CFLAGS = $(AM_CFLAGS)
mpyprof_summary_LDADD = $(mpi_members) $(tools_libraries) librecorder.la

mpyprof_report_SOURCES = \
	tools/report/excerpts.c tools/report/grids.c tools/report/main.c tools/report/paths.c \
	tools/report/report.h tools/report/timelines.c
mpyprof_report_CFLAGS = $(READER_CFLAGS)
mpyprof_report_LDADD = $(tools_libraries)
page = tools/report/page
page_scripts = $(page)/common.js $(page)/timeline.js $(page)/heat.js $(page)/flame.js \
	$(page)/communication.js $(page)/source.js $(page)/roofline.js $(page)/findings.js
page_sources = $(page)/page.html $(page)/style.css $(page_scripts)
BUILT_SOURCES += $(page).inc
$(page).inc: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (cd $(srcdir) && sed -e '/^@STYLE@/r $(page)/style.css' \
	$(foreach script,$(page_scripts),-e '/^@SCRIPT@/r $(script)') -e '/^@S[A-Z]*@$$/d' \
	$(page)/page.html) | $(as_initialiser) >$@

mpyprof_export_SOURCES = \
	tools/export/export.c tools/export/export.h tools/export/folded.c tools/export/main.c \
	tools/export/perfetto.c tools/export/perfetto_packets.c tools/export/perfetto_packets.h \
	tools/export/protobuf.h tools/export/pstats.c tools/export/speedscope.c
if HAVE_OTF2
mpyprof_export_SOURCES += \
	tools/export/otf2.c tools/export/otf2.h tools/export/otf2_definitions.c \
	tools/export/otf2_events.c
else
mpyprof_export_SOURCES += tools/export/otf2_absent.c
endif
mpyprof_export_CFLAGS = $(READER_CFLAGS) $(OTF2_CFLAGS)
mpyprof_export_LDADD = $(tools_libraries) $(OTF2_LIBS)

mpyprof_diff_SOURCES = \
	tools/diff/diff.h tools/diff/json.c tools/diff/main.c tools/diff/text.c
mpyprof_diff_LDADD = $(tools_libraries)

mpyprof_recover_SOURCES = $(cli_sources) tools/recover.c
mpyprof_recover_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
mpyprof_recover_LDADD = libreaders.la librecorder.la

if HAVE_LIBDW
bin_PROGRAMS += mpyprof-symbols
endif
mpyprof_symbols_SOURCES = $(cli_sources) tools/symbols.c \
	collector/readable_name.c collector/readable_name.h collector/symbols.c collector/symbols.h \
	collector/trace_update.c collector/trace_update.h
mpyprof_symbols_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS) $(LIBDW_CFLAGS)
mpyprof_symbols_LDADD = libreaders.la $(LIBDW_LIBS)

mpyprof_top_SOURCES = tools/top.c
mpyprof_top_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
mpyprof_top_LDADD = $(tools_libraries)

# Started by the library, and not by users.
module_PROGRAMS = mpyprof-keeper
mpyprof_keeper_SOURCES = tools/keeper.c
mpyprof_keeper_LDADD = librecorder.la libcommon.la

mpyprof_run_SOURCES = $(cli_sources) tools/run.c tools/run_emulated.c tools/run_emulated.h \
	tools/run_check.c tools/run_check.h
mpyprof_run_LDADD = librecorder.la libcommon.la

# ---- The FLOP emulator: a Valgrind tool, which has no libc and a fixed address

if HAVE_EMULATOR
emulator = mpyflops-$(VALGRIND_PLATFORM)
module_SCRIPTS = $(emulator)
CLEANFILES += $(emulator)
$(emulator): emulator/main.c format/emulator_request.h
	$(AM_V_CCLD)$(CC) -O2 -std=gnu11 $(WARNING_FLAGS) -I$(srcdir) $(VALGRIND_CFLAGS) \
	-DVGA_$(VALGRIND_ARCH)=1 -DVGO_linux=1 -DVGP_$(VALGRIND_ARCH)_linux=1 \
	-fno-builtin -fno-stack-protector -fno-strict-aliasing -fno-pie -no-pie -static -nodefaultlibs \
	-nostartfiles -u _start -Wl,-Ttext-segment=$(VALGRIND_ADDRESS) $< $(VALGRIND_LIBS) -o $@
endif

# ---- For programs that link to mpyprof, and for module systems

# One object with its private names made local, so that none can clash with the program's.
static_archivedir = $(libdir)
static_archive_DATA = static/libmpyprof.a
static/libmpyprof.a: libpreload.la
	$(AM_V_GEN)$(MKDIR_P) static && rm -f $@ && \
	$(LD) -r --whole-archive .libs/libpreload.a -o static/mpyprof.o && \
	$(OBJCOPY) --localize-hidden static/mpyprof.o && $(AR) rcs $@ static/mpyprof.o

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = mpyprof.pc
modulefiledir = $(datadir)/modulefiles
modulefile_DATA = modulefiles/mpyprof
fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|[@]version@|$(VERSION)|' \
	-e 's|[@]pkgconfig_to_prefix@|$(call relative,$(pkgconfigdir),$(prefix))|' \
	-e 's|[@]modules_to_bindir@|$(call relative,$(modulefiledir),$(bindir))|' \
	-e 's|[@]modules_to_libdir@|$(call relative,$(modulefiledir),$(libdir))|' \
	-e 's|[@]modules_to_mandir@|$(call relative,$(modulefiledir),$(mandir))|' $< >$@
mpyprof.pc: packaging/mpyprof.pc.in Makefile
	$(fill_in)
modulefiles/mpyprof: packaging/modulefile.in Makefile
	$(fill_in)
CLEANFILES += $(static_archive_DATA) static/mpyprof.o $(pkgconfig_DATA) $(modulefile_DATA)

dist_man_MANS = man/mpyprof-run.1 man/mpyprof-summary.1 man/mpyprof-recover.1 man/mpyprof-top.1 \
	man/mpyprof-symbols.1 man/mpyprof-report.1 man/mpyprof-export.1 man/mpyprof-diff.1

# ---- Checks. `make check` needs nothing beyond the build; scripts/test.sh runs everything.

check_PROGRAMS = test-settings test-recorder
TESTS = $(check_PROGRAMS)
test_settings_SOURCES = tests/unit/check.h tests/unit/test_settings.c
test_settings_LDADD = librecorder.la libcommon.la
test_recorder_SOURCES = tests/unit/check.h tests/unit/test_recorder.c
test_recorder_LDADD = libpreload.la

noinst_PROGRAMS = widen
widen_SOURCES = bench/widen.c
widen_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
widen_LDADD = libreaders.la

.PHONY: bench check-mpi4py check-huge
check-huge: all
	$(srcdir)/scripts/environments.sh
	$(srcdir)/build/env/py3.11/bin/python $(srcdir)/tests/huge_rank.py .libs/libmpyprof.so ./mpyprof-summary

check-mpi4py: all
	$(srcdir)/scripts/environments.sh
	$(srcdir)/build/env/py3.11/bin/python $(srcdir)/tests/mpi4py_suite.py .libs/libmpyprof.so

bench: all
	$(srcdir)/scripts/environments.sh
	$(PYTHON) $(srcdir)/bench/run.py .libs/libmpyprof.so . $(srcdir)/build/env $(BENCH_FLAGS)

EXTRA_DIST = $(generator) $(startup_sources) $(page_sources) \
	.clang-format .clang-tidy LICENSE README.md pyproject.toml \
	$(wildcard $(srcdir)/bench/*.py) bench/mpi_workloads.c emulator docs examples packaging scripts tests
dist-hook:
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
		-prune -exec rm -rf {} +
