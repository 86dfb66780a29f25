"""The linters. The compiler's own warnings are errors in the build that the tests run on."""

import platform
import shlex
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, ENV, PLACES, TOP, project_files
from remembered import REMEMBERED, fingerprint, remembered

_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
VALGRIND = [f"-DVGA_{_ARCH}=1", "-DVGO_linux=1", f"-DVGP_{_ARCH}_linux=1"]

# By default the analyser follows ten times as many paths, which takes minutes.
ANALYSER = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]
# These checkers look for faults of other languages and systems, and yet follow every path.
NOT_FOR_C = "osx optin.osx cplusplus optin.cplusplus fuchsia webkit nullability".split()
NOT_FOR_C += ["apiModeling.google", "apiModeling.llvm"]


def complaints(*command):
    done = subprocess.run(command, cwd=TOP, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr if done.returncode else ""


def test_clang_format():
    assert not complaints(
        "clang-format", "--dry-run", "--Werror", *project_files("*.c", "*.h", "*.cc", "*.js")
    )


def tidy_flags():
    found = subprocess.check_output(["pkg-config", "--cflags-only-I", "hdf5-mpich"], text=True)
    system = [*(flag[2:] for flag in found.split()), sysconfig.get_path("include")]
    system += [ENV / "cuda13/nvidia/cu13/include"]
    system += ["/usr/include/valgrind", project_files("*/mpyprof.h")[0].parent]
    flags = ["-std=gnu11", "-D_GNU_SOURCE", "-DABI=mpich", *VALGRIND, f"-I{TOP}", f"-I{BUILD}"]
    return [*flags, *(f"-isystem{folder}" for folder in system), *PLACES]


def included_files(paths, flags):
    """By source, all that the compiler reads for it. Their comments count too, since they may
    turn a check off."""

    def list_rules(output):
        with open(output, "w") as file:
            subprocess.run(["cc", "-M", "-MG", *flags, *paths], cwd=TOP, stdout=file, check=True)

    version = fingerprint([*project_files("*.c", "*.h"), BUILD / "config.h"], *flags)
    rules = remembered("included-files", version, "rules", list_rules).read_text()
    lists = [shlex.split(rule)[1:] for rule in rules.replace("\\\n", " ").splitlines()]
    assert len(lists) == len(paths)
    return dict(zip(paths, lists))


def test_clang_tidy():
    """A file is not checked again if it was clean with the same text, headers and configuration."""
    flags = tidy_flags()
    options = ["--quiet", "--checks=" + ",".join(f"-clang-analyzer-{name}*" for name in NOT_FOR_C)]
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    settings = [version, *options, *flags, *ANALYSER]
    configuration = project_files("*.clang-tidy")
    clean = REMEMBERED / "clang-tidy"
    clean.mkdir(parents=True, exist_ok=True)
    marks = {
        path: clean / fingerprint([*configuration, *included], *settings)
        for path, included in included_files(project_files("*.c"), flags).items()
    }
    unchecked = [path for path, mark in marks.items() if not mark.exists()]

    def check(paths):
        report = complaints("clang-tidy", *options, *paths, "--", *flags, *ANALYSER)
        if not report:
            for path in paths:
                marks[path].touch()
        return report

    # To start clang-tidy costs as much as to check a small file, so each run gets several.
    batches = [unchecked[i : i + 8] for i in range(0, len(unchecked), 8)]
    with ThreadPoolExecutor(2) as pool:
        report = "".join(pool.map(check, batches))
    assert not report, report


def test_ruff():
    assert not complaints(ENV / "py3.11/bin/ruff", "check")
    assert not complaints(ENV / "py3.11/bin/ruff", "format", "--check")


def test_mypy():
    assert not complaints(ENV / "py3.11/bin/mypy", "--strict")


def test_shellcheck():
    assert not complaints("shellcheck", "-x", ".ci/run", *project_files("*.sh"))
