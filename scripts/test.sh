#!/usr/bin/env bash
# Installs what the tests need, builds, lints and tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/environments.sh
build_and_install build/test "$top/build/test/install" --enable-werror \
    --with-mpich=mpicc.mpich --with-openmpi=mpicc.openmpi \
    --with-mpiabi="$top/build/env/py3.14/bin/mpicc_abi"
exec build/env/py3.11/bin/python -m pytest "$@"
