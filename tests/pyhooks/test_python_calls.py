"""What the hooks record, on every Python."""

import json

import pytest
from harness import PROGRAMS, PYTHONS, python
from own_times import ONE_PYTHON_A_HOOK, within
from trace_reader import events, table


@pytest.mark.parametrize("version", PYTHONS)
def test_counts_equal_cprofiles(job, version):
    program = PROGRAMS / "python_calls.py"
    rows = json.loads(job.run(python(version), program, "cprofile").stdout)
    compared = (program.name, "/copy.py", "/asyncio/tasks.py")
    expected = {(file, line): counts for file, line, _, *counts in rows if file.endswith(compared)}
    assert len(expected) > 15
    job.alone(version, program)
    summary = job.summary("--tree")
    recorded = {
        (f["file"], f["line"]): f["calls"] + f["primitive_calls"] for f in summary["functions"]
    }
    assert {key: recorded.get(key) for key in expected} == expected
    assert summary.calls("fibonacci") == [465]
    assert (
        summary.calls("Solver.step.<locals>.inner")
        == summary.calls("Solver.step.<locals>.<lambda>")
        == [7]
    )
    assert summary.function("Solver.Mesh.refine")["module"] == "__main__"
    assert summary.paths()["<module>", "workload", "fails", "fails"]["calls"] == 3
    assert summary["per_rank"][0]["shortfalls"] == 0
    assert summary["python"].startswith(version[2:].rstrip("t"))


@pytest.mark.parametrize("version", ONE_PYTHON_A_HOOK)
def test_times_of_recursion_threads_and_collections(job, version):
    script = job.script("""
        import gc, threading, time
        def leaf(): time.sleep(0.02)
        def recurse(depth):
            time.sleep(0.03)
            recurse(depth - 1) if depth else leaf()
        def tiny(): pass
        def run():
            for _ in range(20000): tiny()
        class Slow:
            def __del__(self): time.sleep(0.05)
        def collect():
            slow = Slow(); slow.cycle = slow; del slow
            gc.collect()
        began = time.monotonic()
        recurse(2)
        recursed = time.monotonic()
        collect()
        print(recursed - began, time.monotonic() - recursed)
        for _ in range(10):
            threads = [threading.Thread(target=run) for _ in range(4)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
    """)
    recurse_s, collect_s = map(
        float, job.alone(version, script, OVERHEAD="unlimited").stdout.split()
    )
    summary = job.summary("--tree")
    recurse = summary.function("recurse")
    assert recurse["inclusive_s"] == [within(0.11, recurse_s)]
    assert 0.09 <= recurse["exclusive_s"][0] <= recurse["inclusive_s"][0] - 0.02
    assert summary.calls("tiny") == [800_000]
    assert summary.paths()["<module>", "collect", "<garbage collection>"]["max_s"] >= 0.05
    assert summary.function("collect")["exclusive_s"] == [within(0, collect_s - 0.05)]
    assert len(table(job.trace, "threads")) < 15, "finished threads hand their tracks on"


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_imports_before_mpi_and_callbacks_within_it(job, stack):
    job.script("def at_import(): pass\nat_import()\n", "early.py")
    script = job.script("""
        import early
        from mpi4py import MPI
        def combine(a, b, datatype): MPI.COMM_SELF.Barrier()
        def reduce():
            MPI.COMM_WORLD.Allreduce(bytearray(1), bytearray(1), MPI.Op.Create(combine))
        reduce()
    """)
    job.mpirun(2, script, stack=stack)
    summary = job.summary("--tree")
    assert summary.function("at_import")["module"] == "early"
    assert summary.calls("at_import") == [1, 1]
    assert ("<module>", "reduce", "MPI_Allreduce", "combine") in summary.paths()


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
def test_code_objects_come_and_go(job, version):
    script = job.script("""
        for i in range(30000):
            eval(compile("0", f"<formula {i % 3}>", "eval"))
    """)
    job.alone(version, script)
    formulas = [f for f in job.summary()["functions"] if (f["file"] or "").startswith("<formula")]
    assert [f["calls"] for f in formulas] == [[10000]] * 3


def test_limits_keep_totals_exact(job):
    script = job.script("""
        def left(depth):
            if depth: left(depth - 1); right(depth - 1)
        def right(depth):
            if depth: left(depth - 1); right(depth - 1)
        def after(): pass
        import gc
        gc.disable()
        left(18)
        after()
        for i in range(70000):
            eval(compile("0", f"<formula {i}>", "eval"))
    """)
    job.alone("py3.11", script, MIN_DURATION="1s", OVERHEAD="unlimited")
    summary = job.summary()
    left, right = summary.function("left"), summary.function("right")
    assert (left["calls"], right["calls"], summary.calls("after")) == ([2**18], [2**18 - 1], [1])
    assert (left["primitive_calls"], right["primitive_calls"]) == ([1], [18])
    own = left["exclusive_s"][0] + right["exclusive_s"][0]
    assert left["inclusive_s"][0] == pytest.approx(own, abs=1e-5)
    formulas = sum((f["file"] or "").startswith("<formula") for f in summary["functions"])
    assert formulas > 60000
    assert summary.calls("<other functions>")[0] >= 70000 - formulas
    text = job.text()
    assert "Call paths past the limit were folded" in text
    assert "Functions past the limit" in text


def test_timeline_nests_like_the_calls(job):
    script = job.script("def inner(): pass\ndef outer(): inner(); inner()\nouter()\n")
    job.alone("py3.11", script, MIN_DURATION=0)
    first, second, outer = (e for e in events(job.trace, 0) if e.name in ("inner", "outer"))
    assert outer.start <= first.start <= first.end <= second.start <= second.end <= outer.end
