"""Children that have ended are folded while the job runs, and count as they would have."""

import importlib
import shutil
import sys

import pytest
from harness import PREFIX, needs_namespaces, python, said, wait_until
from trace_reader import table

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")

# Each child calls task once and leaf three times, and writes 100 bytes.
CHILDREN = """
    import os, sys, threading, time, mpyprof
    from pathlib import Path
    def leaf():
        pass
    def task():
        with mpyprof.region("work"):
            leaf(); leaf(); leaf()
            with open("log", "ab") as log:
                log.write(bytes(100))
    def run_children(count, at_once=2, work=task):
        for _ in range(count // at_once):
            for _ in range(at_once):
                if os.fork() == 0:
                    work()
                    os._exit(0)
            for _ in range(at_once):
                os.wait()
    def spool_bytes():
        total = 0
        for path in Path(os.environ["TMPDIR"]).glob("*/*"):
            try:
                total += path.stat().st_blocks * 512
            except FileNotFoundError:
                pass
        return total
    def has_fold():
        return any(Path(os.environ["TMPDIR"]).glob(f"*/{os.getpid()}.0.0.state"))
    def wait_for_fold():
        while not has_fold():
            time.sleep(0.01)
"""


def assert_counts(job, children, trace="trace.h5"):
    summary = job.summary("--tree", trace=trace)
    assert (summary.calls("task"), summary.calls("leaf")) == (children, [3 * n for n in children])
    for rank, count in enumerate(children):
        files = table(job.folder / trace, "files", rank)
        assert sum(f["written_bytes"] for f in files if f["path"].endswith("/log")) == 100 * count
    return summary


@pytest.mark.parametrize("children", [600, pytest.param(10_000, marks=pytest.mark.long)])
def test_short_children_take_bounded_room_and_count_exactly(job, children):
    script = job.script(f"""{CHILDREN}
    most = 0
    for _ in range({children} // 50):
        run_children(50)
        most = max(most, spool_bytes())
    print(most)
    """)
    # The peak is that of the largest process, be it the program or the collector.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    done = job.run(python("py3.13"), "-c", measure, *job.preload(), python("py3.13"), script)
    spool_bytes, peak_kib = map(int, done.stdout.split())
    # Unfolded, each child would take half a MiB. The keeper lags further on a busy machine.
    assert spool_bytes < 50 << 20 and peak_kib < 100 << 10
    assert said(done) == [f"wrote {job.trace}"]
    summary = assert_counts(job, [children])
    summary.assert_tree_adds_up()
    assert summary["complete"]
    # How many have ended since the last fold depends on the machine's speed.
    assert len(table(job.trace, "threads", 0)) < 500
    with mpyprof.open(job.trace) as trace:
        regions = trace.events().query("name == 'work'").sort_values("start_s")
    assert len(regions) == children
    for _, events in regions.groupby("thread"):
        assert (events["start_s"].to_numpy()[1:] >= events["end_s"].to_numpy()[:-1]).all()
    assert (job.files(), job.spools()) == (["log", "trace.h5"], [])


def test_each_rank_has_its_own_fold(job):
    job.mpirun(2, job.script(f"""{CHILDREN}
    run_children(40)
    from mpi4py import MPI
    run_children(40 * (MPI.COMM_WORLD.rank + 1))
    wait_for_fold()
    """))  # fmt: skip
    assert_counts(job, [80, 120])
    assert (job.files(), job.spools()) == (["log", "trace.h5"], [])


@pytest.mark.parametrize("mode", ["trace", "both"])
def test_a_fold_keeps_lines_kernels_samples_and_threads(job, mode):
    script = job.script(f"""{CHILDREN}
    import numpy as np
    a = np.ones((20, 20))
    def multiply():
        for _ in range(2):
            a @ a
        time.sleep(0.03)
    def work():
        thread = threading.Thread(target=task)
        thread.start()
        thread.join()
        multiply()
    run_children(40, 4, work)
    wait_for_fold()
    """)
    job.alone("py3.13", script, MODE=mode, LINES="multiply")
    summary = assert_counts(job, [40])
    # A sample may add one of the library's inner functions, which has no count of calls.
    (kernel,) = (f for f in summary["functions"] if "gemm" in f["name"] and f["kind"] != "native")
    assert kernel["calls"] == [80]
    assert 80 * 2 * 20**3 in {row["exclusive"] for row in table(job.trace, "counts", 0)}
    hits = {row["hits"] for row in table(job.trace, "lines", 0)}
    assert {40, 80, 120} <= hits
    assert summary.seconds("multiply") >= 40 * 0.03
    sampled_ns = sum(row["time_ns"] for row in table(job.trace, "line_samples", 0))
    assert sampled_ns > 40 * 0.015e9


def test_brief_children_leave_the_timeline_but_not_the_totals(job):
    script = job.script(f"""{CHILDREN}
    def work():
        for _ in range(50_000):
            leaf()
    run_children(100, work=work)
    wait_for_fold()
    """)
    job.alone("py3.13", script, MIN_DURATION=0)
    assert job.summary().calls("leaf") == [5_000_000]
    assert "Some calls of child processes are not on the timeline; totals are exact" in job.text()


@pytest.mark.parametrize("is_folded", [False, True])
def test_children_lose_their_shortest_calls_alike_over_the_run(job, is_folded):
    """Each child fills its 1 MB. The last one's long call must stay as the first one's does."""
    script = job.script(f"""{CHILDREN}
    def slow():
        time.sleep(0.03)
    def work():
        for _ in range(400_000):
            leaf()
        slow()
    # The first 8 MB of thinned timelines are not folded, and their number is left to chance.
    children = 0
    while children < 14 or ({is_folded} and not has_fold()):
        run_children(2, work=work)
        children += 2
    print(children)
    """)
    done = job.alone("py3.13", script, MIN_DURATION=0, MAX_TIMELINE="1M", OVERHEAD="unlimited")
    children = int(done.stdout)
    assert job.summary().calls("leaf") == [400_000 * children]
    assert job.trace.stat().st_size < 1.5e6
    with mpyprof.open(job.trace) as trace:
        assert len(trace.events().query("name == 'slow'")) == children
    assert "Some calls of child processes are not on the timeline" in job.text()


def test_a_child_in_a_checkpoint_and_later_in_the_fold_counts_once(job):
    script = job.script(f"""{CHILDREN}
    def wait_for(condition):
        while not condition():
            time.sleep(0.01)
    def checkpoint_bytes():
        return sum(path.stat().st_size for path in Path().glob("*.checkpoint/*.checkpoint"))
    run_children(4)
    wait_for(lambda: checkpoint_bytes() > 5 * 2**18)
    run_children(60)
    wait_for_fold()
    Path("ready").touch()
    time.sleep(60)
    """)
    with job.start(*job.preload(CHECKPOINT="1s"), python("py3.13"), script) as process:
        wait_until((job.folder / "ready").exists)
        job.run("mpyprof-recover", *job.spools(), "-o", "running.h5")
        process.terminate()
        process.wait()
    job.wait_for_keeper()
    job.run("mpyprof-recover", *job.checkpoints(), "-o", "checkpoint.h5")
    shutil.move(*job.spools(), job.folder)
    job.run("mpyprof-recover", ".", "-o", "both.h5")
    for trace in ("running.h5", "checkpoint.h5", "both.h5"):
        assert_counts(job, [64], trace)


def on_small_disk(job, megabytes, script, **settings):
    mount = f'mount -t tmpfs -o size={megabytes}m none {job.spool} && exec "$@"'
    command = [*job.preload(**settings), python("py3.13"), job.script(script)]
    return job.run("unshare", "--mount", "sh", "-c", mount, "-", *command)


@needs_namespaces("--mount")
def test_children_leave_a_small_disk_to_the_program(job):
    done = on_small_disk(job, 16, f"""{CHILDREN}
    run_children(200, 4)
    Path(os.environ["TMPDIR"], "own").write_bytes(bytes(4 << 20))
    """)  # fmt: skip
    assert said(done) == [f"wrote {job.trace}"]
    assert_counts(job, [200])


@needs_namespaces("--mount")
def test_many_timelines_together_spare_half_of_the_disk(job):
    done = on_small_disk(job, 32, f"""{CHILDREN}
    def work():
        for _ in range(400_000):
            leaf()
        Path(f"done-{{os.getpid()}}").touch()
        while not Path("measured").exists():
            time.sleep(0.01)
    for _ in range(16):
        if os.fork() == 0:
            work()
            os._exit(0)
    while len(list(Path().glob("done-*"))) < 16:
        time.sleep(0.01)
    print(spool_bytes())
    Path("measured").touch()
    for _ in range(16):
        os.wait()
    """, MIN_DURATION=0)  # fmt: skip
    assert 12 << 20 < int(done.stdout) <= 24 << 20
    assert job.summary().calls("leaf") == [16 * 400_000]
