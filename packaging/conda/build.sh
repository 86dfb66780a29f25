#!/usr/bin/env bash
set -euo pipefail

autoreconf --install
./configure --prefix="$PREFIX" --disable-dependency-tracking MPICC="$PREFIX/bin/mpicc" \
    --with-{hdf5,papi,libunwind}="$PREFIX" --with-libdw LIBDW_CFLAGS=" " LIBDW_LIBS="-ldw -lelf" \
    --without-otf2 --without-valgrind
make -j"$CPU_COUNT" install
