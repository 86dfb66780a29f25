#!/usr/bin/env bash
# build_doubles.sh VERSION FOLDER: the doubles, against the headers of CUDA 12 or 13.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
flags=(-O2 -g -shared -fPIC -Wall -Wextra -Werror -Wno-missing-field-initializers -D_GNU_SOURCE "-I$here/../..")
for folder in "$here/../../build/env/cuda$1"/nvidia/*/include; do
    flags+=(-isystem "$folder")
done
mkdir -p "$2"
cd "$2"
cc "${flags[@]}" -fsyntax-only "$here/layouts.c"
cc "${flags[@]}" "$here/driver_double.c" -Wl,-soname,libcuda.so.1 -o libcuda.so.1
cc "${flags[@]}" "$here/cupti_double.c" ./libcuda.so.1 "-Wl,-soname,libcupti.so.$1" -o "libcupti.so.$1"
cc "${flags[@]}" "$here/nccl_double.c" ./libcuda.so.1 -o libnccl.so.2
cc "${flags[@]}" -DWITHOUT_CUDA "$here/nccl_double.c" -o librccl.so.1
