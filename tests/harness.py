"""Runs real jobs under the installed library, and reads them back through the shipped commands."""

import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from remembered import fingerprint, remembered

TOP = Path(__file__).resolve().parent.parent
PROGRAMS = TOP / "tests/programs"
ENV = TOP / "build/env"
BUILD = TOP / "build/test"
PREFIX = Path(os.environ.get("TEST_PREFIX", BUILD / "install"))
LIBRARY = PREFIX / "lib/libmpyprof.so"

# The name of a function in programs/viewed.py, and how it is spelt where it has to be printable.
ODD_NAME = '=1+1</script><img src=x onerror=alert(1)>"a";\x1b[31m\né😀'
ODD_SHOWN = '=1+1</script><img src=x onerror=alert(1)>"a";\\x1b[31m\\x0aé😀'

# Which status a launcher gives for a job that died depends on which rank it saw end first.
FAILED = range(1, 256)

PLACES = [f'-D{name}="."' for name in ("BINDIR", "LIBDIR", "LIBDIR_TO_BINDIR", "BINDIR_TO_LIBDIR")]


@dataclass(frozen=True)
class Stack:
    """A Python, its MPI, and what that MPI calls itself."""

    python: object
    mpirun: tuple
    library: str
    mpicc: object = None
    writer: str = "parallel"


def python(name):
    return ENV / name / "bin/python"


def _conda(name, library, *options):
    return Stack(
        python(name), (ENV / name / "bin/mpirun", *options), library, ENV / name / "bin/mpicc"
    )


_OPEN_MPI = ("--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
STACKS = {
    "debian": Stack(python("py3.11"), ("mpirun.mpich",), "MPICH", "mpicc.mpich"),
    "conda": _conda("py3.13", "MPICH 4.3"),
    "mpich5": _conda("py3.14", "MPICH 5.0"),
    "wheels": _conda("wheels", "MPICH 5"),
    "openmpi4": Stack(
        "/usr/bin/python3", ("mpirun.openmpi", *_OPEN_MPI), "Open MPI", "mpicc.openmpi"
    ),
    "openmpi5": _conda("py3.12", "Open MPI v5", *_OPEN_MPI),
    "wheel-openmpi": Stack(python("wheel-openmpi"), ("mpirun.openmpi", *_OPEN_MPI), "Open MPI"),
    "abi": Stack(
        python("abi"),
        (ENV / "py3.14/bin/mpirun",),
        "MPICH 5.0",
        ENV / "py3.14/bin/mpicc_abi",
        "serial",
    ),
}
TWO_NODES = ("mpirun.mpich", "-launcher", "fork", "-hosts", "localhost,127.0.0.1")
PYTHONS = [
    "py3.9",
    "py3.10",
    "py3.11",
    "py3.12",
    "py3.13",
    "py3.13t",
    "py3.14",
    "py3.14t",
    "py3.15",
]


def usually(names, *others):
    """Parameters, of which those that are only among the others are left to make check-long."""
    return [*names, *(pytest.param(o, marks=pytest.mark.long) for o in others if o not in names)]


def succeeds(*command):
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def project_files(*patterns):
    """The files that git tracks or would track. In a pattern, `*` also matches a slash."""
    git = ["git"]
    if not (TOP / ".git").exists():
        # As in an unpacked archive, where every file that is not ignored counts as untracked.
        subprocess.run(["git", "init", "--quiet", "--bare", BUILD / "empty.git"], check=True)
        git += [f"--git-dir={BUILD}/empty.git", f"--work-tree={TOP}"]
    listing = [*git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    names = subprocess.check_output([*listing, *patterns], cwd=TOP, text=True).split("\0")[:-1]
    found = sorted({TOP / name for name in names if (TOP / name).is_file()})
    assert found, f"no file matches {patterns}"
    return found


def git_origin(job):
    """A repository of the source: the checkout, or in an unpacked archive, a new one."""
    if (TOP / ".git").exists():
        return TOP
    job.run("sh", "-c", f"git init -q origin && cd origin && git --work-tree={TOP} add -A && "
            "git -c user.name=test -c user.email=test@localhost commit -qm source")  # fmt: skip
    return job.folder / "origin"


def slept(seconds):
    """Equals a time that was planted with sleeps, which end late but never early."""
    return pytest.approx(seconds * 1.1 + 0.012, abs=seconds * 0.1 + 0.0125)


def between(least, most):
    """Equals any time from `least` to `most`, such as from the planted time to the measured one."""
    assert least <= most
    return pytest.approx((least + most) / 2, abs=(most - least) / 2 + 2e-6)


def with_delay(calls, delay):
    """The words that make system calls as slow as on a busy, shared file system."""
    slowing = [f"--trace={calls}", f"--inject={calls}:delay_enter={delay}"]
    return ["strace", "--follow-forks", "--seccomp-bpf", "--output=/dev/null", *slowing]


def measured(result):
    """The figures that a program printed as `name=number`. Those of one name are summed."""
    sums = {}
    for name, number in re.findall(r"([a-z_]+\d*)=(-?[\d.]+(?:e-\d+)?)", result.stdout):
        sums[name] = sums.get(name, 0) + float(number)
    return sums


def wait_until(condition, seconds=60, step=0.002):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(step)


def needs_namespaces(*options):
    return pytest.mark.skipif(
        not succeeds("unshare", *options, "--fork", "true"),
        reason="needs the privilege to make namespaces",
    )


@functools.cache
def version_of_sources():
    """It changes with any file that can go into a program, and with configure's choices."""
    sources = project_files(".", ":!docs", ":!*.md", ":!ChangeLog", ":!tests/*.py", ":!tests/data")
    return fingerprint([*sources, BUILD / "config.h"])


def built(name, *command, env=None):
    """The output of a compiler's command. It is built again only when a source has changed."""
    words = [str(word) for word in command]

    def build(output):
        subprocess.run(
            [*words, "-o", output], check=True, env=os.environ | (env or {}), cwd=output.parent
        )

    return remembered("programs", version_of_sources(), f"{name}-{fingerprint([], *words)}", build)


@functools.cache
def compiled(source, *options, compiler="mpicc.mpich"):
    """A program from tests/programs."""
    source = PROGRAMS / source
    warnings = ["-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"] if source.suffix != ".f90" else []
    plain = {"MPICH_CC": "cc", "OMPI_CC": "cc", "MPICH_FC": "gfortran", "OMPI_FC": "gfortran"}
    # GCC takes MPICH's MPI_STATUSES_IGNORE for an array that is too short.
    warnings += ["-Wno-stringop-overflow"] if warnings else []
    if isinstance(compiler, Path):
        options = (*options, f"-Wl,-rpath,{compiler.parent.parent}/lib")
    return built(source.stem, compiler, "-O1", "-g", *warnings, source, *options, env=plain)


def native_work(*options):
    return shared("native_work.cc", "-O2", "-fopenmp", *options, compiler="c++")


def shared(source, *options, compiler="cc"):
    return compiled(source, "-shared", "-fPIC", *options, compiler=compiler)


def resting():
    """The library that has a rank sleep while it waits in MPICH, in place of spinning."""
    return shared("rest_when_idle.c")


class Summary(dict):
    """The JSON summary."""

    def function(self, name):
        found = [function for function in self["functions"] if function["name"] == name]
        assert len(found) == 1, f"{len(found)} functions are called {name}"
        return found[0]

    def finding(self, **wanted):
        """The first finding with these fields. A busy machine may put others before it."""
        found = [each for each in self["findings"] if wanted.items() <= each.items()]
        evidence = "\n".join(each["evidence"] for each in self["findings"])
        assert found, f"no finding has {wanted}:\n{evidence}"
        return found[0]

    def calls(self, name):
        return self.function(name)["calls"]

    def seconds(self, name, rank=0):
        return self.function(name)["inclusive_s"][rank]

    def names(self):
        return {function["name"] for function in self["functions"]}

    def messages(self):
        return {(m["from"], m["to"]): (m["count"], m["bytes"]) for m in self["messages"]}

    def assert_tree_adds_up(self):
        """With --tree: each path's time is its own and its children's."""
        left = [row["mean_s"] - row["exclusive_mean_s"] for row in self["tree"]]
        for row in self["tree"]:
            if row["parent"] is not None:
                left[row["parent"]] -= row["mean_s"]
        assert max(map(abs, left)) < 1e-5

    def paths(self):
        """With --tree: each call path, as a tuple of names, and its row."""
        paths = []
        for row in self["tree"]:
            paths.append((*(() if row["parent"] is None else paths[row["parent"]]), row["name"]))
        return dict(zip(paths, self["tree"]))


class Job:
    """A folder to run in, with a spool folder of its own.

    With `ranks_rest`, the ranks that `launch` starts give up their cores while they wait in MPI.
    """

    def __init__(self, root, ranks_rest=False):
        self.ranks_rest = ranks_rest
        self.folder, self.spool = root / "run", root / "spool"
        self.folder.mkdir()
        self.spool.mkdir()
        self.trace = self.folder / "trace.h5"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MPYPROF", "SLURM"))}
        self.env = inherited | {
            "TMPDIR": str(self.spool),
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        self.env["PATH"] = f"{PREFIX / 'bin'}:{self.env['PATH']}"
        if ranks_rest:
            self.env["OMPI_MCA_mpi_yield_when_idle"] = "1"

    def script(self, text, name="app.py"):
        (self.folder / name).write_text(textwrap.dedent(text))
        return self.folder / name

    @contextlib.contextmanager
    def start(self, *command, env=None):
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="backslashreplace",
            start_new_session=True,
        )
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def run(self, *command, status=0, timeout=120, env=None):
        """`status` is the exit status, or a collection of those that a launcher may give."""
        with self.start(*command, env=env) as process:
            stdout, stderr = process.communicate(timeout=timeout)
        assert process.returncode in ([status] if isinstance(status, int) else status), (
            f"status {process.returncode}\n{stdout}\n{stderr}"
        )
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    @staticmethod
    def preload(*libraries, **settings):
        """The words that go before a program. Settings are named without MPYPROF_."""
        loaded = ":".join(map(str, (LIBRARY, *libraries)))
        return ["env", f"LD_PRELOAD={loaded}", *(f"MPYPROF_{k}={v}" for k, v in settings.items())]

    def launch(self, ranks, *command, stack="debian", libraries=(), **settings):
        """The whole command line. A command that starts with a script or an option runs on Python."""
        if str(command[0]).endswith(".py") or str(command[0]).startswith("-"):
            command = (STACKS[stack].python, *command)
        if ranks > 1 and self.ranks_rest:
            libraries = (*libraries, resting())
        elif ranks > 2:
            libraries = (*libraries, shared("yield_when_idle.c"))
        return [
            *STACKS[stack].mpirun,
            "-np",
            ranks,
            *self.preload(*libraries, **settings),
            *command,
        ]

    def mpirun(self, ranks, *command, status=0, env=None, timeout=120, **options):
        words = self.launch(ranks, *command, **options)
        return self.run(*words, status=status, env=env, timeout=timeout)

    def alone(self, interpreter, *arguments, status=0, **settings):
        return self.run(*self.preload(**settings), python(interpreter), *arguments, status=status)

    def summary(self, *options, trace="trace.h5"):
        """Without the finding that a busy host gives to any test in its virtual machines."""
        summary = Summary(json.loads(self.run("mpyprof-summary", "--json", *options, trace).stdout))
        summary["findings"] = [
            f for f in summary["findings"] if "other virtual machines" not in f["evidence"]
        ]
        return summary

    def text(self, *options, trace="trace.h5"):
        return self.run("mpyprof-summary", *options, trace).stdout

    def install_annotations(self):
        """Into the folder `site`."""
        pip = [python("py3.11"), "-m", "pip", "install", "--config-settings=annotations-only=1"]
        self.run(*pip, "--target", "site", TOP)

    def spools(self):
        return sorted(self.spool.glob("mpyprof-*"))

    def checkpoints(self):
        return sorted(self.folder.glob("*.checkpoint"))

    def wait_for_keeper(self):
        wait_until(lambda: not succeeds("pgrep", "--full", f"mpyprof-keeper {self.spool}"))

    def files(self):
        return sorted(path.name for path in self.folder.iterdir() if path.suffix != ".py")


def said(result):
    """The lines that mpyprof wrote to standard error."""
    return [line[9:] for line in result.stderr.splitlines() if line.startswith("mpyprof: ")]


def build_unit_test(name, compiler, *options):
    """Builds it with the recorder alone, apart from configure's choices."""
    no_choices = BUILD / "no-choices"
    no_choices.mkdir(exist_ok=True)
    (no_choices / "config.h").touch()
    sources = project_files(
        *(
            "lib/*.c",
            ":!*/thread_calls.c",
            "sources/*/*.c",
            ":!sources/files",
            ":!*/injection.c",
            "sources/*.S",
            "common/*.c",
        ),
        *("format/block.c", "format/kinds.c", "format/time_cells.c"),
        *("*/c_stack.c", "*/stubs.S", "*/requests.c"),
    )
    flags = [
        "-O1",
        "-g",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-missing-field-initializers",
        "-D_GNU_SOURCE",
    ]
    flags += [f"-I{no_choices}", f"-I{TOP}", *PLACES, *options]
    return built(name, compiler, *flags, TOP / f"tests/unit/{name}.c", *sources)
