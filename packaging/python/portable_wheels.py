"""The last step of scripts/wheel.sh: from an installed tree to the two manylinux wheels."""

from __future__ import annotations

import platform
import sys
from pathlib import Path

import wheel_file
from private_libraries import PrivateLibraries, is_elf, licences_of, output
from wheel_file import TOP, VERSION

PLATFORM = f"manylinux_2_28_{platform.machine()}"
ABIS = ("mpich", "openmpi")


def write_emulator(modules: Path, tools: Path, dist: Path) -> str:
    """Takes the emulator out of the installed tree."""
    (emulator,) = modules.glob("mpyflops-*")
    output("strip", emulator)
    place, core = f"mpyprof_emulator-{VERSION}.data/data/lib/mpyprof", tools / "libexec/valgrind"
    parts = [
        tools / "bin/valgrind",
        core / "default.supp",
        *core.glob(emulator.name.replace("mpyflops", "vgpreload_core") + ".so"),
    ]
    files = {
        f"{place}/{emulator.name}": emulator,
        **{f"{place}/valgrind/{path.name}": path for path in parts},
    }
    licences = {"COPYING": TOP / "emulator/COPYING", **licences_of(tools, {parts[0].resolve()})}
    name = wheel_file.write(dist, wheel_file.emulator_metadata(), PLATFORM, files, licences)
    emulator.unlink()
    return name


def make_portable(prefix: Path, environments: Path) -> set[Path]:
    """Returns the libraries that were copied."""
    modules, search = (
        prefix / "lib/mpyprof",
        [environments / "tools/lib", environments / "isal/lib", environments / "otf2/lib"],
    )
    private = PrivateLibraries(modules)
    for path in sorted(prefix.rglob("*")):
        if path.is_file() and not path.is_symlink() and is_elf(path):
            abi = next((abi for abi in ABIS if path.name == f"writer-{abi}.so"), "")
            private.relink(path, [environments / abi / "lib", *search] if abi else search, abi)
    for abi in ABIS:
        output("patchelf", "--set-soname", f"stub-{abi}.so", modules / f"stub-{abi}.so")
    for name in ("libpapi.so", "libunwind-generic.so"):
        private.copy(search[0] / name, f"private-{name}", search)
    return set(private.sources.values())


def main(prefix: Path, environments: Path, dist: Path) -> None:
    emulator = write_emulator(prefix / "lib/mpyprof", environments / "tools", dist)
    copied = make_portable(prefix, environments)
    output("strip", "--strip-debug", prefix / "lib/libmpyprof.a")
    licences: dict[str, Path | bytes] = {
        "LICENSE": TOP / "LICENSE",
        "otf2/COPYING": environments / "otf2/COPYING",
    }
    for name in ("tools", "isal", *ABIS):
        licences |= licences_of(environments / name, copied)
    files = wheel_file.package_files() | wheel_file.installed_files(prefix)
    for name in (
        wheel_file.write(dist, wheel_file.metadata(), PLATFORM, files, licences),
        emulator,
    ):
        print(dist / name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
