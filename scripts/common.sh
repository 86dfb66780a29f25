# shellcheck shell=bash
# Shared by the scripts that set a machine up. Sourcing it moves to the top of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
top=$PWD

# shellcheck disable=SC2034 # used by the scripts that source this
build_packages=(build-essential autoconf automake libtool pkg-config python3 python3-venv
    mpich libmpich-dev libhdf5-dev libhdf5-mpich-dev libpapi-dev libunwind-dev libdw-dev
    libisal-dev libopen-trace-format2-dev)

# Shows what a command printed only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

install_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}"
    quietly "${as_root[@]}" apt-get update -qq
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        --no-install-recommends "${missing[@]}"
}

# conda_create PREFIX PACKAGE...: from conda-forge, with micromamba if the machine has no conda.
conda_create() {
    "$(find_conda)" create --quiet --yes --override-channels -c conda-forge --prefix "$@"
}

find_conda() {
    local own=$top/build/env/micromamba platform
    command -v micromamba || command -v mamba || command -v conda || {
        platform=$(uname -m | sed s/x86_64/64/)
        [ -x "$own" ] || curl -fsSL --create-dirs -o "$own" \
            "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-$platform"
        chmod +x "$own"
        echo "$own"
    }
}

# build_and_install FOLDER PREFIX [CONFIGURE OPTION]...
build_and_install() {
    local folder=$1 prefix=$2
    shift 2
    [ -x configure ] || quietly autoreconf --install
    mkdir -p "$folder"
    # If configure itself has changed, make runs it again.
    if [ "$(cat "$folder/configured-with" 2>/dev/null)" != "$prefix $*" ]; then
        (cd "$folder" && "$top/configure" --quiet --prefix="$prefix" "$@")
        echo "$prefix $*" >"$folder/configured-with"
    fi
    make -s -C "$folder" -j"$(nproc)" install LIBTOOLFLAGS=--silent >/dev/null
}
