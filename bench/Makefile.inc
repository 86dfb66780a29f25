noinst_PROGRAMS += widen
widen_SOURCES = bench/widen.c
widen_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CPPFLAGS)
widen_LDADD = libreaders.la

.PHONY: bench
bench: all
	$(srcdir)/scripts/environments.sh
	$(srcdir)/scripts/environments.sh transformers
	$(PYTHON) $(srcdir)/bench/run.py .libs/libmpyprof.so . $(srcdir)/build/env $(BENCH_FLAGS)

# On a real GPU, with the python3 on PATH, which needs PyTorch.
.PHONY: bench-gpu
bench-gpu:
	$(srcdir)/scripts/with-wheel.sh python3 bench/gpu.py

EXTRA_DIST += $(wildcard $(srcdir)/bench/*.py) bench/late_fault.c bench/mpi_workloads.c
