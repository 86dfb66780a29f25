# What several folders build together. Each folder's Makefile.inc adds its own part.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(builddir)
# Merging neighbouring fields into vector loads stalls the hot path on its own recent stores.
AM_CFLAGS = -std=gnu11 -fvisibility=hidden -fno-tree-slp-vectorize $(WARNING_FLAGS)
# Readers add up numbers from files that may hold anything.
READER_CFLAGS = $(AM_CFLAGS) -fwrapv
module_ldflags = -module -avoid-version -shared
moduledir = $(pkglibdir)
relative = $(shell realpath -m -s --relative-to='$(1)' '$(2)')
as_initialiser = { od -An -v -td1 | sed 's/[0-9]\+/&,/g' && echo 0; }

BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
pkglib_LTLIBRARIES =
noinst_LTLIBRARIES = libcommon.la librecorder.la libpreload.la libreaders.la

# libmpyprof.so links to libc alone. The commands use librecorder, its part from lib/, too.
libpreload_la_SOURCES =
libpreload_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBUNWIND_CPPFLAGS)
libpreload_la_LIBADD = librecorder.la libcommon.la
lib_LTLIBRARIES = libmpyprof.la
libmpyprof_la_SOURCES =
libmpyprof_la_LIBADD = libpreload.la
libmpyprof_la_LDFLAGS = -version-info 0 -Wl,-z,defs -Wl,-z,nodelete -Wl,-z,now

# The collector and the analysis, on any HDF5.
libreaders_la_SOURCES =
libreaders_la_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS) $(ISAL_CFLAGS)
libreaders_la_CFLAGS = $(READER_CFLAGS)
libreaders_la_LIBADD = libcommon.la $(HDF5_LIBS) $(ISAL_LIBS) -lm

headers = $(wildcard $(patsubst %,$(srcdir)/%*.h,$(sort $(dir $(SOURCES)))))
EXTRA_DIST = $(filter-out $(BUILT_SOURCES:%=$(srcdir)/%),$(headers)) \
	.clang-format .clang-tidy CONTRIBUTING.md LICENSE README.md mkdocs.yml pyproject.toml \
	emulator docs examples packaging scripts tests
dist-hook:
	find $(distdir) \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) \
		-prune -exec rm -rf {} +

include common/Makefile.inc
include format/Makefile.inc
include lib/Makefile.inc
include pmpi/Makefile.inc
include pyhooks/Makefile.inc
include sources/Makefile.inc
include collector/Makefile.inc
include analysis/Makefile.inc
include tools/Makefile.inc
include emulator/Makefile.inc
include packaging/Makefile.inc
include man/Makefile.inc
include tests/Makefile.inc
include bench/Makefile.inc
