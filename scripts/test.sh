#!/usr/bin/env bash
# Installs what the tests need, builds, lints and tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/environments.sh
build_and_install build/test "$top/build/test/install" --enable-werror \
    --with-mpich=mpicc.mpich --with-openmpi=mpicc.openmpi \
    --with-mpiabi="$top/build/env/py3.14/bin/mpicc_abi"
pytest=(build/env/py3.11/bin/python -m pytest)
[ $# = 0 ] || exec "${pytest[@]}" "$@"

# Tests that check planted times get the machine to themselves.
status=0
"${pytest[@]}" -m "untimed and not long" -n 2 --dist loadfile | tee build/test/results || status=1
"${pytest[@]}" -m "not untimed and not long" | tee -a build/test/results || status=1
awk '/^[0-9]+ passed, [0-9]+ failed, [0-9]+ skipped$/ { p += $1; f += $3; s += $5 }
     END { printf "%d passed, %d failed, %d skipped\n", p, f, s }' build/test/results
exit $status
