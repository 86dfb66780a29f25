"""Time without a core is told from computing, and is blamed on whoever had the core, in real jobs.

Only an idle machine leaves the blame to the planted fault, so the tests of blame are long here.
test_machine.py has the same faults in made-up traces.
"""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from harness import STACKS, measured, python, slept, wait_until
from trace_reader import table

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


@pytest.mark.long
def test_sound_run_has_no_finding(job):
    summary = run(job, SAME_WORK)
    assert kinds(summary) == []
    assert all(rank["comm_s"] == rank["mpi_s"] for rank in summary["per_rank"])


def test_sleep_is_blocked_but_not_within_mpi(job):
    script = job.script("""
        import time, mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        MPI.Init()
        nap = MPI.Op.Create(lambda *_: time.sleep(0.3), commute=True)
        MPI.COMM_WORLD.Reduce(bytearray(1), bytearray(1), nap, root=0)
        if MPI.COMM_WORLD.rank:
            end = time.thread_time() + 0.1
            while time.thread_time() < end:
                pass
            time.sleep(0.3)
        MPI.Finalize()
    """)
    job.mpirun(2, script)
    in_mpi, outside = job.summary("--per-rank")["per_rank"]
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
    """The figure is the keeper's last reading, and in a job of this length it reads every 0.2 s."""
    body = "time.sleep(1.4)\nos.kill(os.getpid(), 9)"
    job.mpirun(1, job.script(PRELUDE + body), status=range(256))
    job.wait_for_keeper()
    job.run("mpyprof-recover", "-o", "trace.h5", *job.spools())
    (rank,) = job.summary("--per-rank")["per_rank"]
    assert rank["blocked_s"] == pytest.approx(1.4, rel=0.25)


@pytest.mark.long
def test_ranks_on_one_core(job):
    finding = assert_only_finding(run(job, SAME_WORK, CPUS[:1] * 2), "shared_cores")
    assert "2 ranks share 1 core" in finding["evidence"]


@pytest.mark.long
def test_slow_collectives_on_one_core_are_not_the_codes_fault(job):
    body = "for _ in range(200): world.Barrier()"
    assert kinds(run(job, body, CPUS[:1] * 2)) == ["shared_cores"]


@pytest.mark.long
def test_neighbour_of_one_rank(job):
    with job.start("taskset", "-c", CPUS[1], "sh", "-c", "while :; do :; done"):
        summary = run(job, SAME_WORK)
    assert assert_only_finding(summary, "busy_node")["rank"] == 1


@pytest.mark.long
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


@pytest.mark.long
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


@pytest.mark.long
def test_quota(job, half_a_core):
    summary = run(job, SAME_WORK, before=("sh", "-c", 'echo $$ >"$0" && exec "$@"', half_a_core))
    assert "quota of 0.5 cores" in assert_only_finding(summary, "cpu_quota")["evidence"]


def test_throttling_is_recorded_as_the_kernel_counts_it(job, half_a_core):
    group = half_a_core.parent
    is_v1 = (group / "cpu.cfs_quota_us").exists()
    (group / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")).write_text("10000")
    script = job.script("""
        import pathlib, sys, time
        counts = pathlib.Path(sys.argv[1], "cpu.stat")
        def throttled():
            words = counts.read_text().split()
            return next(int(count) for name, count in zip(words, words[1:]) if name.startswith("throttled_"))
        for _ in range(3):
            before = throttled()
            while throttled() == before:
                sum(range(10_000))
    """)
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', half_a_core]
    job.run(*enter, *job.preload(), python("py3.11"), script, group)
    counts = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
    throttled_ns = int(counts["throttled_time"]) if is_v1 else 1000 * int(counts["throttled_usec"])
    (rank,) = table(job.trace, "ranks")
    assert rank["quota_millicores"] == 100
    # The collector stretches the count from the time between its readings to the whole run.
    assert 0 < rank["throttled_ns"] <= 1.1 * throttled_ns


def test_the_use_of_a_crowded_core_is_recorded_as_the_program_measures_it(job):
    """Two ranks, each with a helper thread, share one core with whatever else runs there."""
    script = job.script("""
        import hashlib, threading, time, mpi4py
        mpi4py.rc.initialize = False
        from mpi4py import MPI
        def queued_s():
            with open("/proc/thread-self/schedstat") as counts:
                return int(counts.read().split()[1]) / 1e9
        def digest(name):
            began = time.thread_time()
            while time.thread_time() < began + 0.2:
                hashlib.sha256(block)
            print(f"{name}{rank}={time.thread_time() - began}")
        block = bytes(1 << 20)
        MPI.Init()
        rank, queued_before_s = MPI.COMM_WORLD.rank, queued_s()
        helper = threading.Thread(target=digest, args=["helper"])
        helper.start()
        digest("main")
        helper.join()
        print(f"queued{rank}={queued_s() - queued_before_s}")
        MPI.Finalize()
    """)
    times = measured(job.run("taskset", "-c", CPUS[0], *job.launch(2, script)))
    summary = job.summary("--per-rank")
    for number, row in enumerate(table(job.trace, "ranks")):
        assert (row["cpus"], row["cpu_count"]) == (str(CPUS[0]), 1)
        assert row["queued_ns"] / 1e9 == pytest.approx(times[f"queued{number}"], rel=0.15)
        assert row["other_threads_ns"] / 1e9 == pytest.approx(times[f"helper{number}"], rel=0.15)
        assert row["cpus_busy_ns"] / 1e9 > times[f"main{number}"] + times[f"helper{number}"]
        rank = summary["per_rank"][number]
        assert computing_s(rank) == pytest.approx(times[f"main{number}"], rel=0.15)
    assert set(kinds(summary)) & {"shared_cores", "too_many_threads", "busy_node"}
    probes_ns = [row["probe_ns"] for row in table(job.trace, "line_samples") if row["probe_ns"] > 0]
    assert 100 < np.median(probes_ns) < 100_000


def test_the_threads_of_the_blas_are_recorded(job):
    job.env["OPENBLAS_NUM_THREADS"] = "2"
    job.alone("wheels", "-c", "import numpy; numpy.ones((200, 200)) @ numpy.ones((200, 200))")
    assert [rank["blas_threads"] for rank in table(job.trace, "ranks")] == [2]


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


@pytest.mark.long
def test_one_helper_thread_is_not_called_a_pool(job):
    body = HELPER.format(helper_s=0.02, wait="batches.maxsize = 0")
    (finding,) = [f for f in run(job, body)["findings"] if f["kind"] == "too_many_threads"]
    assert "sha256" in finding["user_line"]["source"]
    assert finding["advice"].startswith("The line below runs in a thread of its own.")


@pytest.mark.long
def test_awaited_thread_that_takes_the_core_is_one_finding(job):
    summary = run(job, HELPER.format(helper_s=0.1, wait="rank and batches.get()"))
    (finding,) = summary["findings"]
    assert (finding["name"], finding["rank"]) == ("digest", 1)
    assert "It also takes the rank's core" in finding["advice"]
