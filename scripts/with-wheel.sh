#!/usr/bin/env bash
# with-wheel.sh COMMAND...: runs it with TEST_PREFIX set to an installation of the wheel in dist/,
# which is built if there is none. It needs no network then, as on a GPU node.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

compgen -G 'dist/mpyprof-*.whl' >/dev/null || scripts/wheel.sh
export TEST_PREFIX=$top/build/from-wheel
rm -rf "$TEST_PREFIX"
python3 -m venv --without-pip "$TEST_PREFIX"
python3 -m pip --quiet --python "$TEST_PREFIX/bin/python" install --no-index --no-deps dist/mpyprof-*.whl
[ -e "$TEST_PREFIX/lib/libmpyprof.so" ] || ln -s libmpyprof.so.0 "$TEST_PREFIX/lib/libmpyprof.so"
exec "$@"
