# `make check` needs nothing beyond the build; scripts/test.sh runs everything.
include %D%/unit/Makefile.inc

.PHONY: check-mpi4py check-huge check-limits check-apps
check-limits: all
	$(srcdir)/scripts/environments.sh
	$(srcdir)/build/env/py3.11/bin/python $(srcdir)/tests/limits_sweep.py .libs/libmpyprof.so

check-huge: all
	$(srcdir)/scripts/environments.sh
	$(srcdir)/build/env/py3.11/bin/python $(srcdir)/tests/huge_rank.py .libs/libmpyprof.so ./mpyprof-summary

check-mpi4py: all
	$(srcdir)/scripts/environments.sh
	$(srcdir)/build/env/py3.11/bin/python $(srcdir)/tests/mpi4py_suite.py .libs/libmpyprof.so

.PHONY: check-long
check-long:
	$(srcdir)/scripts/test.sh -m long

.PHONY: check-cpython
check-cpython: all
	$(srcdir)/scripts/environments.sh cpython-tests
	/usr/bin/python3 $(srcdir)/tests/cpython_suite.py .libs/libmpyprof.so

check-apps: all
	$(srcdir)/scripts/environments.sh py3.11 apps dedalus frameworks toolkits
	$(srcdir)/build/env/apps/bin/python $(srcdir)/tests/apps/score.py .libs/libmpyprof.so \
		./mpyprof-summary apps-results $(APPS_FLAGS)

.PHONY: check-workers
check-workers: all
	$(srcdir)/scripts/environments.sh workers
	$(srcdir)/build/env/workers/bin/python $(srcdir)/tests/apps/workers/score.py .libs/libmpyprof.so \
		./mpyprof-summary workers-results $(WORKERS_FLAGS)

.PHONY: check-slowdowns
check-slowdowns: all
	$(srcdir)/scripts/environments.sh py3.13
	OPENBLAS_NUM_THREADS=1 $(srcdir)/build/env/py3.13/bin/python $(srcdir)/tests/apps/slowdowns.py \
		.libs/libmpyprof.so ./mpyprof-summary $(SLOWDOWNS_FLAGS)

.PHONY: check-what-if
check-what-if: all
	$(srcdir)/scripts/environments.sh apps dedalus frameworks toolkits
	$(srcdir)/build/env/apps/bin/python $(srcdir)/tests/apps/predictions.py .libs/libmpyprof.so \
		./mpyprof-summary $(WHAT_IF_FLAGS)

.PHONY: check-conda
check-conda:
	$(srcdir)/scripts/environments.sh conda-build
	$(srcdir)/build/env/conda-build/bin/conda-build --override-channels -c conda-forge \
		--no-anaconda-upload --output-folder conda-packages $(srcdir)/packaging/conda

# PyPI's PyTorch is newer than conda-forge's, but brings 5 GB of CUDA.
.PHONY: check-torch
check-torch:
	$(srcdir)/scripts/environments.sh torch-pypi
	TORCH_ENV=torch-pypi $(srcdir)/scripts/test.sh -k test_torch

# On a real GPU, with the python3 on PATH, which needs pytest, PyTorch, CuPy, Numba and JAX.
.PHONY: check-gpu
check-gpu:
	REAL_GPU=1 $(srcdir)/scripts/with-wheel.sh python3 -m pytest tests/cuda/test_device_work.py \
		tests/cuda/test_real_*.py
