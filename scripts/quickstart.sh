#!/usr/bin/env bash
# On Debian or Ubuntu: installs what is missing, builds into build/install, and profiles an example.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages "${build_packages[@]}"
prefix=$top/build/install
echo "Building into $prefix"
build_and_install build/quickstart "$prefix" MPICC=mpicc.mpich

# Debian's own mpi4py is built on Open MPI. The wheel suits MPICH, which it seeks as libmpi.so.12.
venv=$top/build/quickstart/venv
if ! "$venv/bin/python" -c 'import mpi4py, numpy' 2>/dev/null; then
    /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet mpi4py numpy
fi
ln -sf "$(realpath "$(cc -print-file-name=libmpich.so)")" "$venv/lib/libmpi.so.12"

export PATH=$prefix/bin:$venv/bin:$PATH
export LD_LIBRARY_PATH=$prefix/lib:$venv/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
set -x
mpirun.mpich -np 4 env LD_PRELOAD=libmpyprof.so python examples/stencil.py
mpyprof-summary trace.h5
