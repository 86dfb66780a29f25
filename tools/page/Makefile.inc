libtools_a_SOURCES += %D%/page.c %D%/source_files.c %D%/source_view.c
shared_page = tools/page
shared_scripts = $(shared_page)/common.js $(shared_page)/palette.js $(shared_page)/python.js \
	$(shared_page)/source_model.js $(shared_page)/line_chart.js $(shared_page)/listing.js \
	$(shared_page)/line_details.js
shared_page_sources = $(shared_page)/style.css $(shared_scripts)
EXTRA_DIST += $(shared_page_sources)
# Takes the markup and the page's own scripts, and makes the target a C initialiser of the page.
assemble_page = $(MKDIR_P) $(@D) && (cd $(srcdir) && sed -e '/^@STYLE@/r $(shared_page)/style.css' \
	$(foreach script,$(shared_scripts) $(2),-e '/^@SCRIPT@/r $(script)') -e '/^@S[A-Z]*@$$/d' $(1)) | \
	$(as_initialiser) >$@
