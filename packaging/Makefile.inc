# For programs that link to mpyprof, and for module systems.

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
