bin_PROGRAMS += mpyprof-diff
mpyprof_diff_SOURCES = %D%/changes.c %D%/html.c %D%/main.c %D%/scaling.c
mpyprof_diff_LDADD = $(tools_libraries)
diff_page = tools/diff/page
diff_scripts = $(diff_page)/charts.js $(diff_page)/matching.js $(diff_page)/source.js \
	$(diff_page)/sections.js
diff_page_sources = $(diff_page)/page.html $(diff_scripts)
BUILT_SOURCES += $(diff_page).inc
$(diff_page).inc: $(diff_page_sources) $(shared_page_sources)
	$(AM_V_GEN)$(call assemble_page,$(diff_page)/page.html,$(diff_scripts))
EXTRA_DIST += $(diff_page_sources)
