"""Which installed packages are the user's own code, and the cells of notebooks."""

import json

import pytest
from trace_reader import table

CORE = """\
import time
def relax():
    time.sleep(0.3)
"""
APP = """
    import sys
    sys.path.insert(0, sys.path[0] + "/lib/site-packages")
    from solver import core
    core.relax()
"""
IN_PACKAGE = 3
IN_SCRIPT = 5
FOLDER = {"url": "file:///home/user/heat", "dir_info": {}}


def install(job, direct_url=None, installer="pip"):
    """As pip leaves the distribution heat-solver, whose package has another name."""
    site = job.folder / "lib/site-packages"
    records = site / "heat_solver-1.0.dist-info"
    records.mkdir(parents=True)
    (site / "solver").mkdir()
    (site / "solver/__init__.py").touch()
    (site / "solver/core.py").write_text(CORE)
    (records / "RECORD").write_text("../../bin/heat,,\nsolver/__init__.py,,\nsolver/core.py,,\n")
    (records / "INSTALLER").write_text(f"{installer}\n")
    if direct_url:
        (records / "direct_url.json").write_text(json.dumps(direct_url))


def hottest(job, trace="trace.h5"):
    return job.summary(trace=trace)["hot_lines"][0]


@pytest.mark.parametrize(
    ("direct_url", "installer", "line"),
    [
        (FOLDER, "pip", IN_PACKAGE),
        (None, "pip", IN_SCRIPT),
        (FOLDER, "conda", IN_SCRIPT),
        ({"url": "file:///tmp/spack-stage/heat/spack-src", "dir_info": {}}, "pip", IN_SCRIPT),
        ({"url": "file:///wheels/heat.whl", "archive_info": {}}, "pip", IN_SCRIPT),
    ],
)
def test_a_package_from_a_local_folder_is_the_users(job, direct_url, installer, line):
    install(job, direct_url, installer)
    job.alone("py3.11", job.script(APP))
    assert hottest(job)["line"] == line


@pytest.mark.parametrize("own", ["solver", "['Heat-Solver']", "solver.core", "solver/", "sol*"])
def test_the_setting_names_a_package(job, own):
    install(job)
    job.alone("py3.11", job.script(APP), OWN=own, GROUPS="user")
    assert hottest(job)["source"] == "time.sleep(0.3)"
    assert "relax" in job.summary().names()
    assert "matched nothing" not in job.text()


def test_a_name_that_matches_nothing_is_warned_of(job):
    install(job)
    job.alone("py3.11", job.script(APP), OWN="solve, absent")
    assert hottest(job)["line"] == IN_SCRIPT
    assert "MPYPROF_OWN=solve matched nothing" in job.text()
    assert "MPYPROF_OWN=absent matched nothing" in job.text()


def test_anonymizing_keeps_the_decision_and_hides_the_package(job):
    install(job, FOLDER)
    job.alone("py3.11", job.script(APP))
    job.run("mpyprof-anonymize", "trace.h5", "-o", "shared.h5")
    assert hottest(job, "shared.h5")["line"] == IN_PACKAGE
    for name in ("functions", "ranks", "files"):
        assert "solver" not in str(table(job.folder / "shared.h5", name))


@pytest.mark.parametrize(
    "name", ["/tmp/{pid}/ipykernel_{pid}/4113693404.py", "<ipython-input-{pid}-0a1b2c3d4e5f>"]
)
def test_a_cell_has_one_row_for_each_line_with_its_text(job, name):
    script = f"""
        import ast, linecache, os
        from mpi4py import MPI
        cell = "import time\\ntime.sleep(0.1)\\ntime.sleep(0.4)\\n"
        name = {name!r}.format(pid=os.getpid())
        linecache.cache[name] = (len(cell), None, cell.splitlines(True), name)
        for node in ast.parse(cell).body:
            exec(compile(ast.Module([node], []), name, "exec"))
    """
    job.mpirun(2, job.script(script))
    lines = [line for line in job.summary()["hot_lines"] if not line["file"].endswith("app.py")]
    assert [(line["line"], line["source"]) for line in lines] == [
        (3, "time.sleep(0.4)"),
        (2, "time.sleep(0.1)"),
    ]
