bin_PROGRAMS += mpyprof-report
mpyprof_report_SOURCES = %D%/excerpts.c %D%/grids.c %D%/launches.c %D%/main.c %D%/paths.c %D%/timelines.c \
	%D%/workers.c
mpyprof_report_CFLAGS = $(READER_CFLAGS)
mpyprof_report_LDADD = $(tools_libraries)
page = tools/report/page
page_scripts = $(page)/common.js $(page)/timeline.js $(page)/heat.js $(page)/flame.js \
	$(page)/communication.js $(page)/source.js $(page)/resources.js $(page)/roofline.js \
	$(page)/findings.js
page_sources = $(page)/page.html $(page)/style.css $(page_scripts)
BUILT_SOURCES += $(page).inc
$(page).inc: $(page_sources)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && (cd $(srcdir) && sed -e '/^@STYLE@/r $(page)/style.css' \
	$(foreach script,$(page_scripts),-e '/^@SCRIPT@/r $(script)') -e '/^@S[A-Z]*@$$/d' \
	$(page)/page.html) | $(as_initialiser) >$@
EXTRA_DIST += $(page_sources)
