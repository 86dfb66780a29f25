"""MPYPROF_MODULES, EXCLUDE and GROUPS, and C calls."""

import json
import re

import pytest
from harness import PYTHONS, STACKS, python, said, usually
from own_times import within

APP = """
import copy, time, numpy, helper
class Solver:
    def step(self):
        helper.pause(self.callback); copy.deepcopy([[1]]); numpy.linspace(0, 1)
    def callback(self): pass
def main(): Solver().step()
main()
"""
HELPER = "import time\ndef pause(then):\n    time.sleep(0.03); then()"
WATCHED = {
    "main",
    "Solver.step",
    "Solver.callback",
    "pause",
    "deepcopy",
    "linspace",
    "_find_and_load",
}
OWN = "main Solver.step Solver.callback"


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"MODULES": "__main__"}, OWN),
        ({"MODULES": "app, helper"}, OWN + " pause"),
        ({"MODULES": "['helper.py', 'numpy']"}, "pause linspace"),
        ({"MODULES": "__main__:Solver,copy.deep*"}, "Solver.step Solver.callback deepcopy"),
        ({"GROUPS": "user", "EXCLUDE": "*.callback"}, "main Solver.step pause"),
        ({"GROUPS": "NumPy imports", "MODULES": "main"}, "main linspace _find_and_load"),
        ({"EXCLUDE": "@stdlib,__main__"}, "pause linspace"),
    ],
    ids=str,
)
def test_what_a_filter_keeps(job, version, settings, expected):
    job.script(HELPER, "helper.py")
    job.alone(version, job.script(APP), **settings)
    assert job.summary().names() & WATCHED == set(expected.split())


@pytest.mark.parametrize("version", PYTHONS)
def test_a_filtered_call_gives_its_time_and_its_callees_to_its_caller(job, version):
    job.script(HELPER + "\ndef fails():\n    yield 1\n    raise KeyError", "helper.py")
    script = job.script("""
        import helper, time
        def inner(): pass
        def outer():
            helper.pause(inner)
            try: list(helper.fails())
            except KeyError: pass
        began = time.monotonic()
        for _ in range(3): outer()
        print(time.monotonic() - began)
    """)
    took_s = float(job.alone(version, script, EXCLUDE="helper").stdout)
    summary = job.summary("--tree")
    assert summary.function("outer")["exclusive_s"] == [within(0.09, took_s)]
    assert summary.paths()["<module>", "outer", "inner"]["calls"] == 3
    assert not summary.names() & {"pause", "fails"}


def test_an_unknown_group_is_named_with_the_known_ones(job):
    (warning,) = said(job.alone("py3.11", "-c", "pass", GROUPS="user,nunpy", QUIET=1))
    assert "nunpy" in warning and "numpy, scipy" in warning


WORKLOAD = """
import collections, copy, math
class Table(dict): pass
def work():
    copy.deepcopy({i: [i, (i, [])] for i in range(50)})
    sorted(range(10), key=lambda i: math.sqrt(i))
    bound = Table().get
    for i in range(30):
        bound(i), {}.get(i), len("abc"), collections.deque().append(i)
        try: math.sqrt(-1)
        except ValueError: pass
"""


@pytest.mark.parametrize("version", PYTHONS)
def test_c_calls_are_counted_as_cprofile_counts_them(job, version):
    peer = """import cProfile, json
profile = cProfile.Profile(); profile.runcall(work)
print(json.dumps({e.code: e.callcount for e in profile.getstats() if isinstance(e.code, str)}))"""
    expected = {}
    for label, count in json.loads(job.run(python(version), "-c", WORKLOAD + peer).stdout).items():
        method = re.match(r"<method '(\w+)' of '.*?(\w+)' objects", label)
        expected[f"{method[2]}.{method[1]}" if method else re.search(r"(\w+)>", label)[1]] = count
    del expected["Profiler.disable"]
    job.alone(version, "-c", WORKLOAD + "work()", C_CALLS=1)
    summary = job.summary("--region", "work", "--tree")
    assert {f["name"]: f["calls"][0] for f in summary["functions"] if f["kind"] == "c"} == expected
    assert summary.paths()["work", "sorted", "work.<locals>.<lambda>", "sqrt"]["calls"] == 10
    assert summary.function("dict.get")["module"] == "builtins"


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
def test_millions_of_small_calls_beside_three_slow_ones(job, version):
    script = job.script("""
        from math import cbrt
        from time import monotonic, sleep
        import threading
        def workflow():
            for i in range(3_000_000): cbrt(i)
            began = monotonic()
            for _ in range(3): sleep(0.1)
            print(monotonic() - began)
        thread = threading.Thread(target=workflow); thread.start()
    """)
    took_s = float(job.alone(version, script, C_CALLS="yes", MODULES="__main__").stdout)
    summary = job.summary()
    assert (summary.calls("cbrt"), summary.calls("sleep")) == ([3_000_000], [3])
    assert summary.seconds("sleep") == within(0.3, took_s)
    assert "cbrt (math)" in job.text()


@pytest.mark.parametrize("stack", usually(["debian", "conda", "openmpi4"], "wheels", "mpich5"))
def test_cython_methods_and_ufuncs(job, stack):
    script = job.script("""
        import numpy
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        def main():
            a = numpy.ones(1000)
            for _ in range(5):
                numpy.sqrt(a + a, out=a)
                comm.bcast([[i] for i in range(20000)] if comm.rank == 0 else None)
            print(a[0], numpy.vectorize(lambda x: x + 1)([1, 2]), numpy.dot(a, a))
        main()
    """)
    plain = job.run(*STACKS[stack].mpirun, "-np", 1, STACKS[stack].python, script).stdout
    assert job.mpirun(1, script, stack=stack, C_CALLS=1).stdout == plain
    job.mpirun(2, script, stack=stack, C_CALLS=1)
    summary = job.summary("--region", "main", "--tree")
    assert summary.calls("sqrt") == summary.calls("add") == summary.calls("Comm.bcast") == [5, 5]
    assert summary.function("sqrt")["module"] == "numpy"
    bcast = summary.function("Comm.bcast")
    assert (bcast["kind"], bcast["module"]) == ("c", "mpi4py.MPI") and min(
        bcast["exclusive_s"]
    ) > 0.001
    assert summary.paths()["main", "Comm.bcast", "MPI_Bcast"]["calls"] == 20
