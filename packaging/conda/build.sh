#!/usr/bin/env bash
set -euo pipefail

autoreconf --install
./configure --prefix="$PREFIX" --disable-dependency-tracking MPICC="$PREFIX/bin/mpicc" \
    --with-{hdf5,papi,libunwind}="$PREFIX" --with-libdw LIBDW_CFLAGS=" " LIBDW_LIBS="-ldw -lelf" \
    --with-isal ISAL_CFLAGS=" " ISAL_LIBS=-lisal --without-otf2 --without-valgrind
make -j"$CPU_COUNT" install
