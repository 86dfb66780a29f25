#!/usr/bin/env bash
# Builds the manylinux wheel, and the emulator's, into dist/ or the given folder. It needs no root:
# the compiler and the libraries come from conda-forge, built for glibc 2.28.
set -euo pipefail
dist=$(realpath -m "${1:-$(dirname "$0")/../dist}")
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

environments=$top/build/env/wheel
tools=$environments/tools
work=$top/build/wheel
platform=linux-$(uname -m | sed s/x86_64/64/)
otf2_url=https://files.pythonhosted.org/packages/55/06/f5dc264675e477748b75d4997ec5b9cfee8f18eff32fa355108a93b63cd4/otf2-3.2.tar.gz
otf2_sha256=f5dd5c358d91cc53dd0fa09a6bcfa904607c3004c23548802ea8107f84ad9b81

# conda-forge has no OTF2, so this compiles the C library in its makers' source package.
make_otf2() {
    local file sources=()
    mkdir -p "$1/lib"
    cd "$1"
    curl -fsSL -o source.tar.gz "$otf2_url"
    sha256sum --quiet --check <<<"$otf2_sha256  source.tar.gz"
    tar -xf source.tar.gz --strip-components 1
    common/utils/src/exception/finalize_error_codes.sh OTF2 share/otf2/otf2.errors \
        include/otf2/OTF2_ErrorCodes.h src/otf2_error_decls.gen.h common/utils/src/exception/ErrorCodes.tmpl.h
    for file in src/*.c common/hash/*.c common/utils/src/{cstr/UTILS_CStr,exception/UTILS_Error,io/UTILS_IO_{Tools,GetExe}}.c; do
        [[ $file =~ _inc\.c|sion|python ]] || sources+=("$file")
    done
    "$CC" -O1 -shared -fPIC -DNOCROSS_BUILD -DNDEBUG -Wl,-soname,libotf2.so -o lib/libotf2.so "${sources[@]}" \
        -I{build-config/common,include,src,src/python/extra,common/utils/include,common/hash}
}

make_environment() {
    case $1 in
    tools)
        conda_create "$2" "gcc_impl_$platform=14" binutils "sysroot_$platform=2.28" make autoconf automake \
            libtool pkg-config patchelf python=3.12 "hdf5=1.14.6=nompi_*" papi libunwind elfutils valgrind
        ;;
    mpich) conda_create "$2" mpich=4 "hdf5=1.14.6=mpi_mpich_*" python=3.12 mpi4py ;;
    openmpi) conda_create "$2" openmpi=5 "hdf5=1.14.6=mpi_openmpi_*" ;;
    mpiabi) conda_create "$2" mpich=5 ;;
    isal) conda_create "$2" isa-l ;;
    otf2) (make_otf2 "$2") ;;
    esac
}

CC=$tools/bin/$(uname -m)-conda-linux-gnu-gcc
export CONDA_OVERRIDE_GLIBC=2.28 PATH=$tools/bin:$PATH CC
unset CONDA_PREFIX HDF5_ROOT CPPFLAGS LDFLAGS MPICC
for name in tools mpich openmpi mpiabi isal otf2; do
    [ ! -e "$environments/$name/.complete" ] || continue
    echo "Making $name"
    rm -rf "${environments:?}/$name"
    quietly make_environment "$name" "$environments/$name"
    touch "$environments/$name/.complete"
done

echo "Building"
rm -rf "$work"
mkdir -p "$work" "$dist"
[ -x configure ] || quietly autoreconf --install
cd "$work"
# PAPI and libunwind are named by soname alone, so that no path of this machine is opened later.
quietly "$top/configure" --prefix=/usr/local --disable-dependency-tracking \
    CFLAGS="${CFLAGS:--O2}" CPPFLAGS="-idirafter $tools/include" PKG_CONFIG_LIBDIR="$tools/lib/pkgconfig" \
    LDFLAGS="-Wl,--as-needed,--allow-shlib-undefined" \
    LIBDW_CFLAGS=" " LIBDW_LIBS="-L$tools/lib -ldw -lelf" \
    ISAL_CFLAGS="-isystem $environments/isal/include" ISAL_LIBS="-L$environments/isal/lib -lisal" \
    OTF2_CFLAGS="-isystem $environments/otf2/include" OTF2_LIBS="-L$environments/otf2/lib -lotf2" \
    --with-{papi,libunwind,libdw,isal,otf2,valgrind} --with-hdf5="$tools" \
    --with-mpich="$environments/mpich/bin/mpicc" --with-hdf5-mpich="$environments/mpich" \
    --with-openmpi="$environments/openmpi/bin/mpicc" --with-hdf5-openmpi="$environments/openmpi" \
    --with-mpiabi="$environments/mpiabi/bin/mpicc_abi" --without-hdf5-mpiabi
quietly make -j"$(nproc)" install DESTDIR="$work/stage"
python "$top/packaging/python/portable_wheels.py" "$work/stage/usr/local" "$environments" "$dist"
