"""Line timing, and the lines that make MPI calls."""

import json

import pytest
from harness import PYTHONS, python
from own_times import ONE_PYTHON_A_HOOK, printed_by_rank, within
from trace_reader import table

WORK = """\
import time
def pause(seconds):
    time.sleep(seconds)
class Solver:
    def step(self, depth):
        # a comment
        total = 0
        for i in range(100):
            if i % 4 == 0:
                total += max(i,
                             3)
        try:
            raise KeyError
        except KeyError:
            pause(0.02)
        while total > 1000: total -= 100
        if depth:
            self.step(depth - 1)
        return total
def numbers():
    for i in range(3):
        pause((yield i) or 0.01)
def main():
    Solver().step(1)
    for _ in numbers():
        pause(0.03)
"""


def lines_of(summary):
    return {line["line"]: line for line in summary["lines"]}


@pytest.mark.parametrize("mode", ["trace", "mpi"])
@pytest.mark.parametrize("version", PYTHONS)
def test_hits_and_times(job, version, mode):
    script = job.script(WORK + "began = time.monotonic(); main(); print(time.monotonic() - began)")
    late_s = float(job.alone(version, script, LINES="step, app:numbers", MODE=mode).stdout) - 0.16
    script.unlink()
    lines = lines_of(job.summary("--lines"))
    assert {n: lines[n]["hits"][0] for n in (7, 8, 9, 11, 15, 18, 22)} == {
        7: 2, 8: 202, 9: 200, 11: 50, 15: 2, 18: 1, 22: 3,
    }  # fmt: skip
    assert [lines[n]["time_s"] for n in (15, 18, 22)] == [
        [within(0.04, 0.04 + late_s)],
        [within(0.02, 0.02 + late_s)],
        [within(0.03, 0.03 + late_s)],
    ]
    assert not lines.keys() & {3, 6, 24}
    assert lines[15]["source"] == "            pause(0.02)"
    text = job.text("--lines")
    assert "Solver.step (app.py:5)" in text and "# a comment" in text


@pytest.mark.parametrize("version", ["py3.11", "py3.13"])
def test_hits_equal_line_profilers(job, version):
    peer = """import line_profiler, json
profiler = line_profiler.LineProfiler(Solver.step, numbers); profiler.runcall(main)
print(json.dumps({n: hits for rows in profiler.get_stats().timings.values() for n, hits, _ in rows}))"""
    expected = json.loads(job.run(python(version), job.script(WORK + peer)).stdout)
    assert len(expected) > 10
    job.alone(version, job.script(WORK + "main()"), LINES="Solver.step,numbers")
    assert {
        str(n): line["hits"][0] for n, line in lines_of(job.summary("--lines")).items()
    } == expected


def test_lines_over_ranks_and_threads(job):
    script = job.script("""\
        import functools, os, threading, time, mpyprof
        from mpi4py import MPI
        @mpyprof.lines
        @functools.lru_cache(0)
        def work():
            time.sleep(0.05 * (1 + 4 * MPI.COMM_WORLD.rank))  # \x1b[2J =1+1
        began = time.monotonic()
        thread = threading.Thread(target=work); thread.start(); work(); thread.join()
        os.write(1, b"[%d, %f]\\n" % (MPI.COMM_WORLD.rank, time.monotonic() - began))
    """)
    (first_s,), (second_s,) = printed_by_rank(job.mpirun(2, script))
    (line,) = job.summary("--lines")["lines"]
    assert (line["file"], line["line"], line["hits"], line["slowest_rank"]) == (
        str(script),
        6,
        [2, 2],
        1,
    )
    assert [line["min_s"], line["max_s"]] == [within(0.1, 2 * first_s), within(0.5, 2 * second_s)]
    assert line["mean_s"] == pytest.approx((line["min_s"] + line["max_s"]) / 2)
    assert "\x1b" not in job.text("--lines") + job.text("--lines", "--csv")
    assert f"work,python,{script},6,4," in job.text("--lines", "--csv")


def test_another_tracer_keeps_its_place(job):
    script = job.script("""
        import sys
        seen = []
        def tracer(frame, event, argument):
            seen.append(event); return tracer
        def work():
            return 1
        sys.settrace(tracer); work(); sys.settrace(None)
        print(seen)
    """)
    assert job.alone("py3.11", script, LINES="work").stdout == "['call', 'line', 'return']\n"
    assert "lines may be missing" in job.text("--lines")


CALLER = """\
import ctypes, threading
mpi = ctypes.CDLL("libmpich.so.12", ctypes.RTLD_GLOBAL) and ctypes.CDLL(None)
world, provided = 0x44000000, ctypes.c_int()
mpi.MPI_Init_thread(None, None, 3, ctypes.byref(provided))
def meet(times):
    for _ in range(times):
        mpi.MPI_Barrier(world)
    PADDING
    yield mpi.MPI_Barrier(world)
list(meet(3))
thread = threading.Thread(target=lambda: list(meet(1))); thread.start(); thread.join()
for i in range(40):
    exec(compile("\\n" * i + "mpi.MPI_Barrier(world)", f"gen\\u00e9\\u4e16{i}.py", "exec"))
mpi.MPI_Finalize()
"""


@pytest.mark.parametrize("mode", ["trace", "mpi"])
@pytest.mark.parametrize("version", ONE_PYTHON_A_HOOK)
def test_each_mpi_call_carries_its_line(job, version, mode):
    script = job.script(CALLER.replace("PADDING", "\n" * 400))
    job.alone(version, script, MODE=mode)
    summary = job.summary("--lines")
    sites = {(s["name"], s["file"], s["line"]): s["calls"] for s in summary["call_sites"]}
    assert sites == {
        ("MPI_Init_thread", str(script), 4): [1],
        ("MPI_Barrier", str(script), 7): [4],
        ("MPI_Barrier", str(script), 409): [2],
        ("MPI_Finalize", str(script), 414): [1],
        **{("MPI_Barrier", f"gen\u00e9\u4e16{i}.py", i + 1): [1] for i in range(40)},
    }
    assert summary.calls("MPI_Barrier") == [46]
    functions, nodes = table(job.trace, "functions"), table(job.trace, "nodes", 0)
    ran = [nodes[event["node"]] for event in table(job.trace, "timeline", 0)]
    places = [n["site"] for n in ran if functions[n["function"]]["name"].startswith("MPI_")]
    assert [functions[site]["line"] for site in places if site >= 0][:5] == [4, 7, 7, 7, 409]
    assert "MPI_Barrier at app.py:7" in job.text("--lines", "--top", 50)
