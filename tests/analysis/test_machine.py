"""Time without a core is told from computing, and is blamed on whoever had the core."""

import contextlib
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import STACKS, slept, wait_until
from trace_editor import copy_editable

PRELUDE = """import hashlib, os, threading, time
from mpi4py import MPI
world = MPI.COMM_WORLD
rank = world.rank
def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""
WORK_S = 0.3
SAME_WORK = f"""
for _ in range(60):
    work({WORK_S} / 60)
    world.Barrier()
"""
CPUS = sorted(os.sched_getaffinity(0))[:2]
pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two cores")


def run(job, body, cpus=CPUS, before=()):
    """With a rank bound to each of `cpus`, in a job that has two cores."""
    program = [*job.preload(), STACKS["debian"].python, job.script(PRELUDE + body)]
    words = [word for cpu in cpus for word in (":", "-np", 1, "taskset", "-c", cpu, *program)]
    job.run(*before, "taskset", "-c", f"{CPUS[0]},{CPUS[1]}", *STACKS["debian"].mpirun, *words[1:])
    return job.summary("--per-rank")


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


def computing_s(rank):
    return rank["useful_s"] - rank["blocked_s"] - rank["descheduled_s"]


def assert_only_finding(summary, kind):
    assert kinds(summary) == [kind]
    lost_s = max(rank["wall_s"] for rank in summary["per_rank"]) - WORK_S
    assert summary["findings"][0]["saving_s"] == pytest.approx(lost_s, rel=0.15)
    for rank in summary["per_rank"]:
        assert computing_s(rank) == pytest.approx(WORK_S + 0.02, rel=0.15)  # with Python's exit
    return summary["findings"][0]


def test_sound_run_has_no_finding(job):
    summary = run(job, SAME_WORK)
    assert kinds(summary) == []
    assert all(rank["comm_s"] == rank["mpi_s"] for rank in summary["per_rank"])


def test_sleep_is_blocked_but_not_within_mpi(job):
    body = """
nap = MPI.Op.Create(lambda *_: time.sleep(0.3), commute=True)
world.Reduce(bytearray(1), bytearray(1), nap, root=0)
if rank:
    work(0.1)
    time.sleep(0.3)
"""
    summary = run(job, body)
    in_mpi, outside = summary["per_rank"]
    assert in_mpi["mpi_s"] > 0.3 and in_mpi["blocked_s"] < 0.03
    assert outside["blocked_s"] == pytest.approx(0.3, abs=0.04)
    assert computing_s(outside) == pytest.approx(0.1, abs=0.04)
    assert "- blocked" in job.text()
    assert max(map(len, job.text().splitlines())) <= 100


def test_program_without_mpi_and_a_region(job):
    script = "import time\ndef nap():\n    time.sleep(0.3)\nnap()"
    job.alone("py3.11", job.script(script))
    assert job.summary("--per-rank")["per_rank"][0]["blocked_s"] + 0.01 == slept(0.3)
    assert job.summary("--per-rank", "--region", "nap")["per_rank"][0]["blocked_s"] is None


def test_killed_job(job):
    body = "time.sleep(1)\nos.kill(os.getpid(), 9)"
    job.mpirun(1, job.script(PRELUDE + body), status=range(256))
    job.wait_for_keeper()
    job.run("mpyprof-recover", "-o", "trace.h5", *job.spools())
    (rank,) = job.summary("--per-rank")["per_rank"]
    assert rank["blocked_s"] == pytest.approx(rank["wall_s"], rel=0.25)


def test_ranks_on_one_core(job):
    finding = assert_only_finding(run(job, SAME_WORK, CPUS[:1] * 2), "shared_cores")
    assert "2 ranks share 1 core" in finding["evidence"]


def test_slow_collectives_on_one_core_are_not_the_codes_fault(job):
    body = "for _ in range(200): world.Barrier()"
    assert kinds(run(job, body, CPUS[:1] * 2)) == ["shared_cores"]


def test_neighbour_of_one_rank(job):
    with job.start("taskset", "-c", CPUS[1], "sh", "-c", "while :; do :; done"):
        summary = run(job, SAME_WORK)
    assert assert_only_finding(summary, "busy_node")["rank"] == 1


def test_own_threads(job):
    body = """
def digest():
    while True:
        hashlib.sha256(block)
block = bytes(1 << 24)
threading.Thread(target=digest, daemon=True).start()
"""
    summary = run(job, body + SAME_WORK)
    assert kinds(summary) == ["too_many_threads"]
    assert "2 threads or processes on 1 core" in summary["findings"][0]["evidence"]


def test_imbalance_in_the_code_outranks_a_smaller_fault(job):
    body = """
def output():
    time.sleep(0.8 * rank)
output()
"""
    summary = run(job, body + SAME_WORK, CPUS[:1] * 2)
    assert summary["findings"][0]["name"] == "output"
    assert kinds(summary)[1:] == ["shared_cores"]


@pytest.fixture
def half_a_core():
    """A cgroup below this process's own."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    v1 = next((path for names, path in groups.items() if "cpu" in names.split(",")), None)
    folder = (
        Path("/sys/fs/cgroup" + (f"/cpu{v1}" if v1 else groups.get("", ""))) / f"q{os.getpid()}"
    )
    try:
        try:
            folder.mkdir()
            with open(folder / ("cpu.cfs_quota_us" if v1 else "cpu.max"), "r+") as quota:
                quota.write("50000")
        except OSError:
            pytest.skip("needs the privilege to set a CPU quota")
        yield folder / "cgroup.procs"
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()


def test_quota(job, half_a_core):
    summary = run(job, SAME_WORK, before=("sh", "-c", 'echo $$ >"$0" && exec "$@"', half_a_core))
    assert "quota of 0.5 cores" in assert_only_finding(summary, "cpu_quota")["evidence"]


@pytest.mark.parametrize(
    ("probes_ns", "found"), [((1000, 1000), True), ((1000, 1100), True), ((1000, 1500), False)]
)
def test_slow_core_is_no_imbalance_of_the_code(job, probes_ns, found):
    body = """
for _ in range(40):
    work(0.01 * (1 + rank))
    world.Barrier()
"""
    run(job, body)
    copy_editable(job.trace, job.folder / "edited.h5")
    with h5py.File(job.folder / "edited.h5", "r+") as trace:
        probes = trace["line_samples/probe_ns"]
        assert 100 < np.median(probes[:][probes[:] > 0]) < 100_000
        probes[:] = (probes[:] > 0) * np.repeat(probes_ns, np.diff(trace["index/line_samples"]))
    summary = job.summary(trace="edited.h5")
    assert kinds(summary) == ["imbalance"] * found
    assert ("rank 1's core ran at ~0.67x" in job.text(trace="edited.h5")) != found
    assert found or summary["slow_core"]["rank"] == summary["verdict"]["slowest_rank"] == 1


HELPER = """
import queue
block, batches = bytes(1 << 20), queue.Queue(1)
def digest():
    for _ in range(20):
        end = time.thread_time() + {helper_s}
        while time.thread_time() < end: hashlib.sha256(block)
        batches.put(None)
if rank:
    threading.Thread(target=digest).start()
for _ in range(20):
    {wait}
    end = time.thread_time() + 0.03
    while time.thread_time() < end: hashlib.md5(block)
    world.Barrier()
"""


def test_one_helper_thread_is_not_called_a_pool(job):
    body = HELPER.format(helper_s=0.02, wait="batches.maxsize = 0")
    (finding,) = [f for f in run(job, body)["findings"] if f["kind"] == "too_many_threads"]
    assert "sha256" in finding["user_line"]["source"]
    assert finding["advice"].startswith("The line below runs in a thread of its own.")


def test_awaited_thread_that_takes_the_core_is_one_finding(job):
    summary = run(job, HELPER.format(helper_s=0.1, wait="rank and batches.get()"))
    (finding,) = summary["findings"]
    assert (finding["name"], finding["rank"]) == ("digest", 1)
    assert "It also takes the rank's core" in finding["advice"]
