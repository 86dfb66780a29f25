"""
What `pip install .` runs (PEP 517): the autotools build, against this machine's own libraries.
Where that cannot be done, it says why and installs the annotations alone.
"""

from __future__ import annotations

import contextlib
import io
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import wheel_file
from wheel_file import TOP, VERSION

SUPPORTED = "the profiler runs on Linux with glibc 2.28 or later, on x86-64 and aarch64"
PACKAGES = "build-essential autoconf automake libtool pkg-config libmpich-dev libhdf5-mpich-dev"
NOT_SOURCE = shutil.ignore_patterns(
    *".git build dist venv .venv *_cache autom4te.cache __pycache__".split(),
    *"config.status .libs .deps *.o *.lo *.la".split(),
)


class CannotBuild(Exception):
    """Says what is missing, and how to get it."""


def check_machine() -> None:
    libc, version = platform.libc_ver()
    if (
        sys.platform != "linux"
        or platform.machine() not in ("x86_64", "aarch64")
        or libc != "glibc"
        or [int(part) for part in version.split(".")[:2]] < [2, 28]
    ):
        raise CannotBuild(SUPPORTED)
    tools = [(os.environ.get("CC") or "cc").split()[0], "make"]
    if not (TOP / "configure").exists():
        tools += ["autoreconf", "automake", "libtoolize", "pkg-config"]
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        raise CannotBuild(
            f"building the profiler needs {', '.join(missing)}. "
            f"Install its wheel instead, or on Debian, {PACKAGES}"
        )


def run(folder: Path, *command: str) -> None:
    done = subprocess.run(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    print(done.stdout, end="")
    if done.returncode:
        errors = re.findall(r"error: (.+)", done.stdout) or ["pip install -v shows why"]
        raise CannotBuild(f"{command[0]} failed: {errors[0]}")


def build_and_install(work: Path, options: list[str]) -> Path:
    """Returns the prefix."""
    check_machine()
    source = shutil.copytree(TOP, work / "source", symlinks=True, ignore=NOT_SOURCE)
    if not (source / "configure").exists():
        run(source, "autoreconf", "--install")
    # The emulator is under the GPL, and has a package of its own.
    run(
        source,
        "./configure",
        "--prefix=/usr/local",
        "--libdir=/usr/local/lib",
        "--without-valgrind",
        "--disable-dependency-tracking",
        f"PYTHON={shutil.which('python3') or sys.executable}",
        *options,
    )
    run(source, "make", f"-j{len(os.sched_getaffinity(0))}", "install", f"DESTDIR={work}/stage")
    return work / "stage/usr/local"


def tell_user(line: str) -> None:
    """pip hides the output of a build that succeeds, so this goes to pip's own stderr too."""
    print(line, file=sys.stderr)
    with contextlib.suppress(OSError), open(f"/proc/{os.getppid()}/fd/2", "a") as installer:
        print(f"\n{line}", file=installer)


def write(folder: str, files: wheel_file.Files, machine: str = "any") -> str:
    return wheel_file.write(
        Path(folder), wheel_file.metadata(), machine, files, {"LICENSE": TOP / "LICENSE"}
    )


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings, files = config_settings or {}, wheel_file.package_files()
    if unknown := settings.keys() - {"configure", "annotations-only"}:
        sys.exit(f"mpyprof: the settings are configure and annotations-only, not {min(unknown)}")
    if "annotations-only" in settings:
        return write(wheel_directory, files)
    with tempfile.TemporaryDirectory() as work:
        try:
            prefix = build_and_install(Path(work), shlex.split(settings.get("configure", "")))
        except CannotBuild as problem:
            tell_user(f"mpyprof: installing only the annotations: {problem}")
            return write(wheel_directory, {**files, "mpyprof/missing.txt": str(problem).encode()})
        return write(
            wheel_directory,
            files | wheel_file.installed_files(prefix),
            f"linux_{platform.machine()}",
        )


def build_editable(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Only the Python package can be edited in place."""
    return write(wheel_directory, {"mpyprof.pth": os.fsencode(wheel_file.PACKAGE.parent) + b"\n"})


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, str] | None = None
) -> str:
    info = Path(metadata_directory, f"mpyprof-{VERSION}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(wheel_file.metadata(), encoding="utf-8")
    return info.name


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    name, description = f"mpyprof-{VERSION}", wheel_file.metadata().encode()
    with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz", dereference=True) as archive:
        archive.add(
            TOP,
            name,
            filter=lambda entry: None if NOT_SOURCE("", [Path(entry.name).name]) else entry,
        )
        entry = tarfile.TarInfo(f"{name}/PKG-INFO")
        entry.size = len(description)
        archive.addfile(entry, io.BytesIO(description))
    return f"{name}.tar.gz"
