"""The linters. The compiler's own warnings are errors in the build that the tests run on."""

import platform
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, ENV, PLACES, TOP, project_files


_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
VALGRIND = [f"-DVGA_{_ARCH}=1", "-DVGO_linux=1", f"-DVGP_{_ARCH}_linux=1"]


def complaints(*command):
    done = subprocess.run(command, cwd=TOP, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr if done.returncode else ""


def test_clang_format():
    assert not complaints(
        "clang-format", "--dry-run", "--Werror", *project_files("*.c", "*.h", "*.cc", "*.js")
    )


def test_clang_tidy():
    found = subprocess.check_output(["pkg-config", "--cflags-only-I", "hdf5-mpich"], text=True)
    system = [*(flag[2:] for flag in found.split()), sysconfig.get_path("include")]
    system += [ENV / "cuda13/nvidia/cu13/include"]
    system += ["/usr/include/valgrind", project_files("*/mpyprof.h")[0].parent]
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-DABI=mpich", *VALGRIND, f"-I{TOP}", f"-I{BUILD}"]
    flags += [*(f"-isystem{folder}" for folder in system), *PLACES]
    # By default the analyser follows ten times as many paths, which takes minutes.
    flags += ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(
            lambda path: complaints("clang-tidy", "--quiet", path, "--", *flags),
            project_files("*.c"),
        )
    report = "".join(results)
    assert not report, report


def test_ruff():
    assert not complaints(ENV / "py3.11/bin/ruff", "check")
    assert not complaints(ENV / "py3.11/bin/ruff", "format", "--check")


def test_mypy():
    assert not complaints(ENV / "py3.11/bin/mypy", "--strict")


def test_shellcheck():
    assert not complaints("shellcheck", "-x", ".ci/run", *project_files("*.sh"))
