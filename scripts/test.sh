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

# A worker takes a whole file at a time. The longest files come first, so that none is left to run
# alone at the end. There is one worker more than two cores need, since many tests sleep.
longest=(tests/test_lint.py tests/packaging/test_wheel.py tests/sources/test_torch_jobs.py
    tests/sources/test_torch_training.py tests/format/test_fuzz.py tests/sources/test_sampling.py
    tests/lib/test_thinning.py tests/tools/test_report.py tests/tools/test_source_view.py)
mapfile -t others < <(find tests -name 'test_*.py' | sort | grep -vxFf <(printf '%s\n' "${longest[@]}"))
exec "${pytest[@]}" -m "not long" -n 3 --dist loadfile --no-loadscope-reorder \
    "${longest[@]}" "${others[@]}"
