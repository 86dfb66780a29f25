#!/usr/bin/env bash
# What configure and make need to know about an MPI. Fails if it is not of the given ABI.
#   probe-mpi.sh flags ABI MPICC          the flags with which any compiler finds its mpi.h
#   probe-mpi.sh library ABI PROGRAM      the MPI library that a program, or its HDF5, loads
#   probe-mpi.sh stub LIBRARY OUTPUT      builds a library with the same soname and MPI symbols
set -euo pipefail

flags() {
    local abi=$1 wrapper=$2 text found folder
    text=$(MPICH_CC=$CC OMPI_CC=$CC "$wrapper" -E -dD -x c - <<<'#include <mpi.h>')
    if grep -Eq '^#define MPI_ABI_VERSION +[1-9]' <<<"$text"; then
        found=mpiabi
    elif grep -q '^#define OPEN_MPI ' <<<"$text"; then
        found=openmpi
    elif grep -Eq '^#define (MPICH|MPICH_NAME) ' <<<"$text"; then
        found=mpich
    fi
    [ "${found:-}" = "$abi" ]
    folder=$(sed -n '\|^# [0-9]* ".*/mpi\.h"|{s|^[^"]*"\(.*\)/mpi\.h".*|\1|p;q}' <<<"$text")
    echo "-isystem $folder$([ "$abi" != mpiabi ] || echo ' -DMPI_ABI')"
}

library() {
    local abi=$1 path symbols found
    for path in $(ldd "$2" | awk '$1 ~ /mpi/ && $3 ~ /^\// { print $3 }'); do
        symbols=$(nm -D --defined-only "$path")
        grep -qw PMPI_Init <<<"$symbols" || continue
        found=mpich
        [[ $path != *mpi_abi* ]] || found=mpiabi
        ! grep -qw ompi_mpi_comm_world <<<"$symbols" || found=openmpi
        [ "$found" = "$abi" ]
        echo "$path"
        return
    done
    false
}

stub() {
    local soname
    soname=$(objdump -p "$1" | sed -n 's/^ *SONAME *//p')
    # shellcheck disable=SC2086 # CC may hold flags
    nm -D --defined-only "$1" | awk '$3 ~ /^(MPI_|MPIR_Dup_fn|ompi_mpi_|ompi_request_|OMPI_C_)/ { print "char " $3 " = 1;" }' |
        $CC -shared -fPIC -Wl,-soname,"$soname" -Wl,--no-as-needed -o "$2" -x c -
}

command=$1
shift
case $command in
flags) flags "$@" ;;
library) library "$@" ;;
stub) stub "$@" ;;
*) exit 2 ;;
esac
