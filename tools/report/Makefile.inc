bin_PROGRAMS += mpyprof-report
mpyprof_report_SOURCES = %D%/causes.c %D%/grids.c %D%/launches.c %D%/main.c %D%/paths.c %D%/timelines.c \
	%D%/workers.c
mpyprof_report_CFLAGS = $(READER_CFLAGS)
mpyprof_report_LDADD = $(tools_libraries)
page = tools/report/page
page_scripts = $(page)/run.js $(page)/timeline.js $(page)/heat.js $(page)/flame.js \
	$(page)/communication.js $(page)/overview.js $(page)/source.js $(page)/resources.js \
	$(page)/roofline.js $(page)/evidence.js $(page)/findings.js
page_sources = $(page)/page.html $(page_scripts)
BUILT_SOURCES += $(page).inc
$(page).inc: $(page_sources) $(shared_page_sources)
	$(AM_V_GEN)$(call assemble_page,$(page)/page.html,$(page_scripts))
EXTRA_DIST += $(page_sources)
