# make -f examples/embedded/Makefile MPICC=mpicc.mpich
# mpirun.mpich -np 4 ./embedded mpi-first examples/embedded/driver.py
#
# The embedded Python must find an mpi4py for the same MPI: set PYTHONPATH if need be.
MPICC = mpicc
MODULES = 50
here := $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS += $(shell pkg-config --cflags python3-embed)
python_libs := $(shell pkg-config --libs python3-embed)

all: embedded embedded-static $(patsubst %,modules/generated_%.so,$(shell seq $(MODULES)))

embedded: $(here)main.c
	$(MPICC) $(CFLAGS) $< -o $@ $(shell pkg-config --libs mpyprof) \
		-Wl,-rpath,$(shell pkg-config --variable=libdir mpyprof) $(python_libs)

embedded-static: $(here)main.c
	$(MPICC) $(CFLAGS) $< -o $@ \
		$(patsubst -lmpyprof,-l:libmpyprof.a,$(shell pkg-config --static --libs mpyprof)) $(python_libs)

modules/generated_%.so: $(here)module.c
	@mkdir -p modules
	$(CC) $(CFLAGS) -shared -fPIC -DNUMBER=$* $< -o $@
