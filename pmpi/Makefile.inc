libpreload_la_SOURCES += %D%/call.c %D%/dispatch.c %D%/mpi_library.c %D%/parallel_writer.c \
	%D%/trampolines.S

BUILT_SOURCES += pmpi/wrapped.h pmpi/exports.inc pmpi/wrappers.c
generator = pmpi/generate.py pmpi/functions.txt
generate = $(AM_V_GEN)$(MKDIR_P) pmpi && $(PYTHON) $(addprefix $(srcdir)/,$(generator)) $(1) >$@.tmp && mv $@.tmp $@
pmpi/wrapped.h: $(generator)
	$(call generate,names)
pmpi/exports.inc: $(generator)
	$(call generate,exports)
pmpi/wrappers.c: $(generator)
	$(call generate,wrappers)
EXTRA_DIST += $(generator)

# ---- For each MPI ABI that configure found: a back end in libmpyprof.so, a part of
# mpyprof-summary and, where there is a parallel HDF5, a writer. FILE.c becomes FILE.ABI.lo.

back_end_sources = %D%/completion.c %D%/handles.c %D%/ignored_statuses.c %D%/mpi_group.c \
	%D%/self_attributes.c %D%/session.c
summary_rank_sources = %D%/mpi_group.c tools/summary/mpi_session.c
EXTRA_DIST += $(back_end_sources) $(summary_rank_sources) $(writer_sources)

abi_objects = $(foreach abi,$(1),$(patsubst %.c,%.$(abi).lo,$(2)))
back_end_objects = $(call abi_objects,$(BACK_END_ABIS),$(back_end_sources) %D%/wrappers.c)
summary_rank_objects = $(call abi_objects,$(BACK_END_ABIS),$(summary_rank_sources))
writer_objects = $(call abi_objects,$(WRITER_ABIS),$(writer_sources))
all_abi_objects = $(sort $(back_end_objects) $(summary_rank_objects) $(writer_objects))

.SECONDEXPANSION:
own_abi = $(subst .,,$(suffix $*))
$(all_abi_objects): %.lo: $$(basename $$*).c config.h | $$(filter pmpi/%,$$(BUILT_SOURCES))
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(LTCOMPILE) -DABI=$(own_abi) -MD -MP -MT $@ -MF $*.d -c $< -o $@ \
	$(if $(filter $@,$(writer_objects)),-fwrapv $(ISAL_CFLAGS) $(HDF5_$(own_abi)_CPPFLAGS),$($(own_abi)_CPPFLAGS))
-include $(wildcard $(all_abi_objects:.lo=.d))

libpreload_la_LIBADD += $(back_end_objects)
EXTRA_libpreload_la_DEPENDENCIES = $(back_end_objects)

writers = $(WRITER_ABIS:%=writer-%.so)
$(writers): writer-%.so: $$(call abi_objects,$$*,$$(writer_sources)) libcommon.la
	$(AM_V_CCLD)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CCLD) $(CFLAGS) $(LDFLAGS) $(module_ldflags) \
	-rpath $(pkglibdir) $^ $(HDF5_$*_LIBS) $(ISAL_LIBS) $(LIBS) -o writer-$*.la && cp .libs/$@ $@
stubs = $(WRITER_ABIS:%=stub-%.so)
$(stubs): stub-%.so: Makefile
	$(AM_V_GEN)CC='$(CC)' bash $(srcdir)/scripts/probe-mpi.sh stub $(HDF5_$*_MPI) $@
module_DATA = $(writers) $(stubs)
CLEANFILES += $(module_DATA) $(writers:.so=.la) $(foreach suffix,.lo .o .d,$(all_abi_objects:.lo=$(suffix)))
CLEANFILES += $(foreach object,$(all_abi_objects:.lo=.o),$(dir $(object)).libs/$(notdir $(object)))
