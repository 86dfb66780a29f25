"""Memory is put down to the right process, thread and line, and each page is counted once."""

import json

import pytest
from harness import BUILD, PREFIX, TOP, compiled, python, wait_until
from torch_jobs import torchrun

MIB = 1 << 20
# Two children each keep 100 MiB, and so does a grandchild of each. All are alive at once.
FAMILY = """import multiprocessing, os, sys, time
def hold(all_there, generations):
    kept = b"x" * (100 << 20)
    if generations:
        child = multiprocessing.get_context("fork").Process(target=hold, args=(all_there, 0))
        child.start()
    all_there.wait()
    time.sleep(0.5)
    while not os.path.exists("seen"): time.sleep(0.02)
    all_there.wait()
    if generations:
        child.join()
if __name__ == "__main__":
    shared = b"x" * (150 << 20)
    context = multiprocessing.get_context(sys.argv[1])
    all_there = context.Barrier(4)
    children = [context.Process(target=hold, args=(all_there, 1)) for _ in range(2)]
    for child in children: child.start()
    for child in children: child.join()
"""


def held_mib(job):
    rows = job.summary("--memory")["memory"]
    return {row["line"]: row["max_bytes"] / MIB for row in reversed(rows)}


def peaks_mib(job):
    (rank,) = job.summary()["per_rank"]
    return rank["peak_memory_bytes"] / MIB, rank["peak_with_children_bytes"] / MIB


def run_until_seen(job, least_mib, interpreter, *words):
    """Runs a program that keeps its memory until the file `seen` exists.

    Looks at children are paid from a budget of processor time, so no fixed sleep is sure of one.
    """

    def is_seen():
        snapshot = job.run("mpyprof-summary", "--json", job.spool, status=(0, 1))
        if snapshot.returncode:
            return False
        (rank,) = json.loads(snapshot.stdout)["per_rank"]
        return (rank["peak_with_children_bytes"] or 0) > least_mib * MIB

    with job.start(*job.preload(SPOOL=job.spool), python(interpreter), *words) as process:
        wait_until(is_seen, step=0.3)
        (job.folder / "seen").touch()
        assert process.wait(120) == 0


def leaking_lines(job):
    findings = job.summary()["findings"]
    return [each["user_line"]["line"] for each in findings if each["kind"] == "memory_growth"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_and_grandchildren_count_and_shared_pages_count_once(job, method):
    run_until_seen(job, 150 + 400, "py3.13", job.script(FAMILY), method)
    alone, with_children = peaks_mib(job)
    assert 150 < alone < 190
    # Each further interpreter needs some 10 MiB. The family's share of the pages of libraries
    # depends on who else uses them, so only the planted blocks make the lower bound.
    assert 150 + 400 < with_children < alone + 470
    assert held_mib(job)[3] == pytest.approx(400, rel=0.05)
    assert f"{with_children:.0f} MiB" in job.text()
    assert "with its children" in job.text("--memory")


def test_children_that_follow_each_other_are_not_added_up(job):
    script = job.script("""import os, time
for _ in range(5):
    if not os.fork():
        kept = b"x" * (100 << 20)
        time.sleep(0.1)
        os._exit(0)
    os.wait()
""")
    job.alone("py3.11", script)
    alone, with_children = peaks_mib(job)
    assert 100 < with_children < alone + 115
    assert held_mib(job)[4] == pytest.approx(100, rel=0.05)
    assert not leaking_lines(job)


@pytest.mark.parametrize(
    ("lives", "at_once"),
    [("1 2  3 4  5 6", 1), ("1 3  2 4  5 8  6 9  7 9  10 11", 3), ("1 4  3 6  5 8  7 10", 2)],
)
def test_folding_adds_up_only_children_that_lived_together(job, lives, at_once):
    program = compiled("folded_memory.c", f"-I{TOP}", compiler="cc")
    assert int(job.run(program, *lives.split()).stdout) == 100 * at_once


@pytest.mark.parametrize(
    ("drops", "verdicts"),
    [
        ("-50 0 10", "believed believed believed"),
        ("100 0 100", "doubted believed doubted"),
        ("100 100", "doubted believed"),
        ("100 200 200", "doubted doubted believed"),
    ],
    ids=["shared memory", "a fork in passing", "a real drop", "two forks"],
)
def test_a_walk_that_may_have_met_a_fork_needs_the_next_to_confirm_it(job, drops, verdicts):
    only_what_is_used = ["-ffunction-sections", "-Wl,--gc-sections"]
    flags = [f"-I{TOP}", f"-I{BUILD}", "-Wno-missing-field-initializers", *only_what_is_used]
    program = compiled("doubted_walks.c", *flags, compiler="cc")
    assert job.run(program, *drops.split()).stdout.split() == verdicts.split()


def test_other_programs_count_but_not_their_parents_memory(job):
    script = job.script("""import subprocess
kept = b"x" * (200 << 20)
for _ in range(100):
    subprocess.run("true")
waiting = "until [ -e seen ]; do sleep 0.2; done"
subprocess.run(f"dd if=/dev/zero bs=64M count=1 2>/dev/null | {waiting}", shell=True)
""")
    run_until_seen(job, 200 + 64, "py3.13", script)
    alone, with_children = peaks_mib(job)
    assert 200 + 64 < with_children < alone + 74


def test_pages_that_children_copy_count_and_shared_memory_counts_once(job):
    script = job.script("""import mmap, os, time
private, shared = bytearray(b"x" * (60 << 20)), mmap.mmap(-1, 100 << 20)
for _ in range(3):
    if not os.fork():
        for block in (private, shared):
            block[::4096] = bytes(len(block) // 4096)
        while not os.path.exists("seen"):
            time.sleep(0.02)
        os._exit(0)
for _ in range(3):
    os.wait()
""")
    run_until_seen(job, 4 * 60 + 100, "py3.11", script)
    assert 4 * 60 + 100 < peaks_mib(job)[1] < 4 * 60 + 100 + 40


def test_the_peak_with_children_is_the_ranks_own_without_any_and_unknown_if_unwatched(job):
    job.mpirun(1, "-c", "from mpi4py import MPI; import time; time.sleep(0.2)")
    alone, with_children = peaks_mib(job)
    assert with_children == alone
    job.alone("py3.11", "-c", "import os; os.system('true')", SAMPLE_RATE=0)
    assert job.summary()["per_rank"][0]["peak_with_children_bytes"] is None


def test_a_leak_in_a_pools_workers(job):
    script = job.script("""import multiprocessing, time
cache = []
def solve(case):
    cache.append(b"x" * (5 << 20))
    time.sleep(0.03)
with multiprocessing.Pool(2) as pool:
    for step in range(30):
        pool.map(solve, range(2), chunksize=1)
""")
    job.alone("py3.11", script)
    assert leaking_lines(job) == [4]
    assert held_mib(job)[4] == pytest.approx(300, rel=0.05)
    curve = job.summary("--memory")["memory_curves"][0]
    assert max(curve["resident_bytes"]) < 50 * MIB < 270 * MIB < max(curve["with_children_bytes"])


@pytest.mark.parametrize("work", ["numpy.sin(u, out=u)", "u = numpy.sin(u) + u * 0"])
@pytest.mark.parametrize("record", ["bytes([1]) * 10_000", "[0.5 * i for i in range(250)]"])
def test_a_threads_growth_is_its_own(job, work, record):
    script = job.script(f"""import numpy, queue, threading
inbox, history = queue.Queue(), []
def record():
    while inbox.get():
        history.extend([{record} for _ in range(250)])
thread = threading.Thread(target=record)
thread.start()
u = numpy.ones(1_000_000)
for step in range(1, 51):
    inbox.put(step)
    {work}
inbox.put(0)
thread.join()
""")
    job.alone("py3.13", script)
    held = held_mib(job)
    assert held[5] == pytest.approx(120, rel=0.15)
    # The main thread's temporaries are at most three arrays.
    assert held.get(10, 0) + held.get(11, 0) < (3 if "out=" in work else 27)


def test_an_array_that_is_read_in_parts_takes_nothing_from_one_that_is_filled(job):
    script = job.script("""import numpy, time
filled = numpy.empty((5, 1 << 21))
only_read = numpy.zeros((20, 1 << 19))
only_read[:16].sum()
for step in range(5):
    filled[step] = 1
    time.sleep(0.2)
    only_read[16 + step :][:1].sum()
""")
    job.alone("py3.11", script)
    held = held_mib(job)
    assert held[2] == pytest.approx(80, rel=0.05) and held.get(3, 0) < 4


@pytest.mark.parametrize("leaks", [False, True])
def test_arrays_that_are_allocated_first_and_filled_slowly_are_no_leak(job, leaks):
    script = job.script(f"""import numpy, time
first = numpy.empty((40, 3 << 17))
second = numpy.zeros((40, 3 << 17))
only_read, kept = numpy.zeros(1 << 24), []
only_read.sum()
for step in range(40):
    first[step] = second[step] = step
    kept += [bytes([1]) * 10_000 for _ in range({leaks} * 250)]
    scratch = numpy.ones(1 << 20)
    time.sleep(0.02)
last = numpy.ones(1 << 22)  # Puts the peak after the filling, which is seen only now and then.
""")
    job.alone("py3.11", script)
    held = held_mib(job)
    assert [held[2], held[3]] == pytest.approx([120, 120], rel=0.05)
    assert held.get(4, 0) + held.get(7, 0) < 10
    assert held.get(8, 0) == pytest.approx(leaks * 95, abs=12)
    assert set(leaking_lines(job)) <= ({8} if leaks else set())


def test_an_array_that_is_only_read_is_not_given_other_growth_since_the_last_sample(job):
    script = job.script("""import numpy
only_read = numpy.zeros(1 << 24)
only_read.sum()
kept = [bytes([1]) * 10_000 for _ in range(3000)]
""")
    job.alone("py3.11", script, SAMPLE_RATE=1)
    held = held_mib(job)
    assert held.get(2, 0) < 1 and sum(held.values()) > 28


SPARSE = """import torch, torch.distributed as dist
dist.init_process_group("gloo")
for tensor in (torch.ones(4), torch.eye(4).to_sparse(), torch.ones(4)):
    dist.all_reduce(tensor)
dist.broadcast(torch.ones(4), 0)
dist.destroy_process_group()
"""
FRAMES = """import json, mpyprof
trace = mpyprof.open("trace.h5")
rows = [trace.collectives, trace.functions.sort_values("name")]
rows = [each[(each["rank"] == 0) & each["name"].str.contains("gloo:(?:all|broad)")] for each in rows]
print("[" + ",".join(each["bytes"].to_json(orient="values") for each in rows) + "]")
"""


def test_under_torchrun_the_limit_is_known_and_a_sparse_tensors_bytes_are_not(job):
    job.alone("py3.11", "-c", "pass")
    limit_bytes = job.summary("--memory")["memory_limit_bytes"]
    job.trace.unlink()
    job.run(*torchrun(job, 2, job.script(SPARSE)))
    summary = job.summary("--memory")
    assert summary["memory_limit_bytes"] == limit_bytes > 0
    assert all(rank["peak_with_children_bytes"] > 0 for rank in summary["per_rank"])
    assert summary.function("gloo:all_reduce")["bytes"] == [None, None]
    assert summary.function("gloo:broadcast")["bytes"] == [16, 16]
    heading, *rows = (line.split(",") for line in job.text("--csv").splitlines())
    (row,) = (row for row in rows if "gloo:all_reduce" in row)
    assert row[heading.index("bytes")] == ""
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    frames = json.loads(job.run(python("py3.11"), "-c", FRAMES, env=env).stdout)
    assert frames == [[16, None, 16, 16], [None, 16]]
