"""Tiny, hot functions are only counted, and nothing that matters is lost by it."""

import csv
import io
import pstats

import pytest
from harness import python
from own_times import ONE_PYTHON_A_HOOK, printed_by_rank, quiet_summary, within

CALLS = """
import cProfile, json, pstats, sys, threading
def leaf(value):
    return value + 1
def pair(value):
    return leaf(value) + leaf(value)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
def even(n):
    return n == 0 or odd(n - 1)
def odd(n):
    return n != 0 and even(n - 1)
def numbers(count):
    for i in range(count):
        yield leaf(i)
def fails(value):
    if value % 3 == 0:
        raise ValueError(leaf(value))
def catches(value):
    try:
        fails(value)
    except ValueError:
        leaf(value)
def work():
    for i in range(20_000):
        pair(i), catches(i), even(i % 7), sum(numbers(3)), sorted([1, 2], key=leaf)
    fibonacci(22), even(900)
if len(sys.argv) > 1:
    profile = cProfile.Profile()
    profile.runcall(work)
    profile.dump_stats("peer.pstats")
else:
    threads = [threading.Thread(target=work) for _ in range(2)]
    [thread.start() for thread in threads], work(), [thread.join() for thread in threads]
"""
RARE = """import os, time
from mpi4py import MPI
import mpyprof
def slow():
    time.sleep(0.2)
def inner(what):
    if what == 1:
        time.sleep(1)
    elif what == 2:
        MPI.COMM_WORLD.Barrier()
        slow()
        with mpyprof.region("rare"), open("out", "wb", buffering=0) as file:
            file.write(b"x")
def outer(what):
    inner(what)
def drive():
    for _ in range(1_000_000):
        outer(0)
    marks.append(time.perf_counter())
    MPI.COMM_WORLD.Barrier()
    marks.append(time.perf_counter())
    outer(MPI.COMM_WORLD.rank)
    marks.append(time.perf_counter())
    outer(2)
    outer(0)
    time.sleep(0.1)
marks = [time.perf_counter()]
drive()
marks.append(time.perf_counter())
os.write(1, b"%r\\n" % [MPI.COMM_WORLD.rank, *(b - a for a, b in zip(marks, marks[1:]))])
"""


def counts_in(path):
    """By name: all calls, primitive ones, and the calls from each caller."""
    return {
        name.split(".")[-1]: (
            calls,
            primitive,
            {c[2].split(".")[-1]: n[0] for c, n in by.items() if "app" in c[0]},
        )
        for (file, _, name), (primitive, calls, _, _, by) in pstats.Stats(str(path)).stats.items()
        if file.endswith("app.py") and "<" not in name
    }


@pytest.mark.parametrize("interpreter", ONE_PYTHON_A_HOOK)
def test_counts_equal_cprofiles(job, interpreter):
    job.run(python(interpreter), job.script(CALLS), "peer")
    job.alone(interpreter, "app.py", OVERHEAD="unlimited")
    job.run("mpyprof-export", "--to", "pstats", "trace.h5", "-o", "our.pstats")
    peer, ours = (counts_in(job.folder / f"{who}.pstats") for who in ("peer", "our"))
    for name, (calls, primitive, callers) in peer.items():
        assert ours[name][:2] == (3 * calls, 3 * primitive), name
        assert name in ("work", "leaf", "numbers") or ours[name][2] == {
            k: 3 * n for k, n in callers.items()
        }
    assert ours["leaf"][2]["work"] == 3 * 40_000
    summary = job.summary("--tree")
    summary.assert_tree_adds_up()
    assert summary.function("leaf")["estimated"]
    assert not summary.function("work")["estimated"]


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_rare_calls_keep_their_time_and_their_paths(job, stack):
    first, second = printed_by_rank(
        job.mpirun(2, job.script(RARE), stack=stack, OVERHEAD="unlimited")
    )
    loop_s, _, sleep_s, rest_s = second
    main_s = sum(second)
    summary = job.summary("--tree", "--per-rank")
    summary.assert_tree_adds_up()
    inner = summary.function("inner")
    assert (inner["estimated"], inner["calls"]) == (True, [1_000_003] * 2)
    assert inner["exclusive_s"] == [
        within(0, first[0] + 0.05),
        within(0.92, loop_s + sleep_s + 0.05),
    ]
    assert summary.seconds("slow", 1) == within(0.2, rest_s - 0.1)
    overhead_s = summary["per_rank"][1]["estimated_overhead_s"]
    assert main_s - overhead_s < summary.seconds("drive", 1) < main_s * 1.02
    above = ("<module>", "drive", "outer", "inner")
    for below in (("MPI_Barrier",), ("slow",), ("rare", "write")):
        assert (*above, *below) in summary.paths()
    finding = quiet_summary(job).finding(name="inner")
    assert (finding["name"], finding["rank"], finding["user_line"]["line"]) == ("inner", 1, 8)
    assert any("inner (" in line and line.count("~") == 4 for line in job.text().splitlines())
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(job.text("--csv")))}
    assert (rows["inner"]["estimated"], rows["drive"]["estimated"]) == ("1", "0")
    job.run("mpyprof-export", "--to", "otf2", "trace.h5", "-o", "archive")
    job.run("otf2-print", "--silent", "--warnings-as-errors", *job.folder.glob("archive/*.otf2"))


@pytest.mark.parametrize(
    "setting", [{"TIMING": "all"}, {"SAMPLE_RATE": 0}, {"MIN_DURATION": "1us"}]
)
def test_every_call_can_be_timed(job, setting):
    job.alone("py3.13", job.script(CALLS), **setting)
    assert not any(function["estimated"] for function in job.summary()["functions"])


@pytest.mark.parametrize("interpreter", ["py3.11", "py3.13"])
def test_pauses_filters_forks_and_greenlets_within_counted_calls(job, interpreter):
    script = job.script("""
        import greenlet, mpyprof, os, time
        def excluded(callee):
            callee()
        def tiny(callee=None):
            if callee:
                callee()
        def after():
            time.sleep(0.05)
        def pause():
            mpyprof.pause(), tiny(), mpyprof.resume(), after()
        def switch():
            greenlet.greenlet(after).switch(), after()
        def fork():
            os.wait() if os.fork() else (tiny(), os._exit(0))
        def drive():
            began = time.monotonic()
            for _ in range(100_000):
                tiny()
            print(time.monotonic() - began, flush=True)
            tiny(pause), tiny(switch), tiny(fork), tiny(lambda: excluded(tiny))
            excluded(lambda: None), tiny(), excluded(map(time.sleep, [0.3]).__next__), after()
        drive()
    """)
    loop_s = float(job.alone(interpreter, script, EXCLUDE="__main__:excluded").stdout)
    summary = job.summary("--tree", "--per-rank")
    summary.assert_tree_adds_up()
    assert summary.calls("tiny") == [100_007]
    # The estimate for the tiny calls is taken from their caller.
    assert summary.function("drive")["exclusive_s"][0] > 0.28 - loop_s
    callers = {path[1:-1] for path in summary.paths() if path[-1] == "after"}
    assert callers - {()} == {("drive",), ("drive", "tiny", "pause"), ("drive", "tiny", "switch")}
