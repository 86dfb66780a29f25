#!/usr/bin/env bash
# On Debian or Ubuntu: installs what is missing, puts mpyprof into a virtual environment in
# build/install, and profiles an example.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages "${build_packages[@]}"
echo "Building into build/install"
quietly /usr/bin/python3 -m venv build/install
export PATH=$top/build/install/bin:$PATH
quietly pip install mpi4py mpich numpy
pip install --quiet --disable-pip-version-check --config-settings configure=MPICC=mpicc.mpich .

echo "Running: mpirun -np 2 mpyprof-run python examples/stencil.py"
mpirun -np 2 mpyprof-run python examples/stencil.py
mpyprof-summary trace.h5
