# shellcheck shell=bash
# Shared by the scripts that set a machine up. Sourcing it moves to the top of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
top=$PWD

# shellcheck disable=SC2034 # used by the scripts that source this
build_packages=(build-essential autoconf automake libtool pkg-config python3 python3-venv
    mpich libmpich-dev libhdf5-dev libhdf5-mpich-dev libpapi-dev libunwind-dev libdw-dev
    libopen-trace-format2-dev)

install_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        --no-install-recommends "${missing[@]}" >/dev/null
}

# build_and_install FOLDER PREFIX [CONFIGURE OPTION]...
build_and_install() {
    local folder=$1 prefix=$2
    shift 2
    [ -x configure ] || autoreconf --install >/dev/null 2> >(grep -v ": installing " >&2)
    mkdir -p "$folder"
    (cd "$folder" && "$top/configure" --quiet --prefix="$prefix" "$@")
    make -s -C "$folder" -j"$(nproc)" install LIBTOOLFLAGS=--silent >/dev/null
}
