"""A line is quoted with the text that ran, or with none, whatever happens to its file."""

import json
import re

import h5py
import pytest

RAN = "def solve(world):\n    world.Barrier()  # ran\n"
OTHER = "def solve(world):\n    world.Barrier()  # new\n"
START = f"""
import importlib, os, runpy, sys
from pathlib import Path
from mpi4py import MPI
RAN, OTHER = {RAN!r}, {OTHER!r}
world = MPI.COMM_WORLD
"""


def quoted(job, name):
    """The texts of the file's second line, in the trace and in the report's whole files."""
    with h5py.File(job.trace) as trace:
        columns = (trace["functions"][column][:] for column in ("kind", "file", "line", "name"))
        recorded = {
            text.decode()
            for kind, file, line, text in zip(*columns)
            if (kind, line) == (7, 2) and file.decode().endswith(name)
        }
    job.run("mpyprof-report", "trace.h5", "-o", "report.html")
    page = (job.folder / "report.html").read_text()
    source, _ = json.JSONDecoder().raw_decode(page, re.search(r'"source":(?={)', page).end())
    files = [file for file in source["files"] if file["path"].endswith(name)]
    shown = {file["text"].splitlines()[1] for file in files if "text" in file}
    return tuple({text[-3:] for text in texts} for texts in (recorded, shown))


def plant(job, **folders):
    for folder, text in folders.items():
        (job.folder / folder).mkdir()
        (job.folder / folder / "solver.py").write_text(text)


IMPORT = "sys.path.insert(0, os.path.abspath('a')); import solver\n"
WRITE = "Path('a/solver.py').write_text({})\n"
SOLVE = "solver.solve(world)\n"
CHANGES = {
    "unchanged": (IMPORT + SOLVE, {"ran"}, {"ran"}),
    "edited": (IMPORT + WRITE.format("OTHER") + SOLVE, {""}, set()),
    "edited afterwards": (IMPORT + SOLVE + WRITE.format("OTHER"), {"ran"}, set()),
    "replaced": (IMPORT + "os.replace('b/solver.py', 'a/solver.py')\n" + SOLVE, {""}, set()),
    "deleted": (IMPORT + "os.remove('a/solver.py')\n" + SOLVE, {""}, set()),
    "moved": (IMPORT + "os.rename('a', 'c'); os.rename('b', 'a')\n" + SOLVE, {""}, set()),
    "generated": (WRITE.format("RAN") + IMPORT + WRITE.format("OTHER") + SOLVE, {"ran"}, set()),
    "reloaded": (
        IMPORT + SOLVE + WRITE.format("OTHER") + "importlib.reload(solver)\n" + SOLVE,
        {"ran", "new"},
        set(),
    ),
    "relative": (
        "os.chdir('a'); names = runpy.run_path('solver.py'); os.chdir('../b')\n"
        "names['solve'](world)",
        {"ran"},
        set(),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_module_that_changes(job, change):
    plant(job, a=RAN, b=OTHER)
    script, recorded, shown = CHANGES[change]
    job.alone("py3.13", job.script(START + script))
    assert quoted(job, "solver.py") == (recorded, shown)


@pytest.mark.parametrize("stack", ["debian", "mpich5"])
def test_cached_code_with_a_relative_path(job, stack):
    plant(job, a=RAN, b=OTHER)
    job.script(OTHER, "solver.py")
    script = """
from importlib.machinery import SourceFileLoader
os.chdir('a')
os.spawnl(os.P_WAIT, sys.executable, 'python', '-m', 'py_compile', 'solver.py')
names = {}
exec(SourceFileLoader('solver', 'solver.py').get_code('solver'), names)
os.chdir('..')
names['solve'](world)
"""
    job.mpirun(1, job.script(START + script), stack=stack)
    assert list(job.folder.glob("a/__pycache__/solver.*"))
    assert quoted(job, "solver.py") == ({"ran"}, set())


def test_the_main_script_is_edited(job):
    job.script(OTHER, "other.py")
    script = RAN + "import os; os.system('cp other.py app.py')" + START + "solve(world)\n"
    job.alone("py3.13", job.script(script), SAMPLE_RATE=0)
    assert quoted(job, "app.py") == ({""}, set())


def test_an_older_file_takes_its_place_before_the_report(job):
    plant(job, a=RAN, b=OTHER)
    job.alone("py3.13", job.script(START + IMPORT + SOLVE))
    (job.folder / "a").rename(job.folder / "c")
    (job.folder / "b").rename(job.folder / "a")
    assert quoted(job, "solver.py") == ({"ran"}, set())


def test_old_code_is_not_given_the_text_of_its_successor(job):
    plant(job, a=RAN, b="def solve(world):\n    world.Bcast(bytearray(1))\n")
    script = """
import time
old = solver.solve
world.Barrier()
if world.rank == 0:
    os.replace('b/solver.py', 'a/solver.py')
world.Barrier()
importlib.reload(solver).solve(world)
time.sleep(0.3 * world.rank)
old(world)
"""
    job.mpirun(2, job.script(START + IMPORT + script))
    waits = [w for w in job.summary("--waits")["waits"] if w["name"] == "MPI_Barrier"]
    assert [w["user_line"]["source"] for w in waits if w["file"].endswith("solver.py")] == [None]
