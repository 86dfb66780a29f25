package = pyhooks/python/mpyprof
packagedir = $(pkglibdir)/python/mpyprof
dist_package_DATA = $(package)/__init__.py $(package)/__main__.py \
	$(package)/_annotations.py $(package)/_counting.py \
	$(package)/_damage.py $(package)/_devices.py $(package)/_format.py \
	$(package)/_library.py $(package)/_reading.py $(package)/_summary.py \
	$(package)/_cells.py $(package)/_children.py $(package)/_display.py $(package)/_engines.py \
	$(package)/_episode.py $(package)/_magic.py \
	$(package)/kinds.def $(package)/trace_tables.def \
	$(package)/_monitors.py $(package)/pat_api.py $(package)/py.typed
# For a library that is used from the build tree.
all-local:
	$(AM_V_at)ln -sfn $(abs_srcdir)/pyhooks/python python
CLEANFILES += python
uninstall-local:
	rm -rf '$(DESTDIR)$(packagedir)/__pycache__'
