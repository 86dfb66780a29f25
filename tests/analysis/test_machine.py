"""Time without a core is blamed on whoever had the core, in made-up traces."""

import h5py
import numpy as np
import pytest
from made_up import BLOCKED, exactly, summarise, to_ns, write_trace

STEPS = 60
WORK_MS = 300


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


def place(rank, cpus, running_ms, lost_ms, lost_in_mpi_ms=0, busy_ms=None, helpers_ms=0):
    """The rank waited for a core for `lost_ms` in all. Its CPUs were busy throughout, unless told."""
    cpu_count = len(cpus.split(","))
    if busy_ms is None:
        busy_ms = cpu_count * (running_ms + lost_ms)
    rank.set(
        cpus=cpus,
        cpu_count=cpu_count,
        running_ns=to_ns(running_ms),
        queued_ns=to_ns(lost_ms),
        off_core_ns=to_ns(lost_ms),
        off_core_mpi_ns=to_ns(lost_in_mpi_ms),
        other_threads_ns=to_ns(helpers_ms),
        cpus_busy_ns=to_ns(busy_ms),
        stolen_ns=0,
    )


def same_work(rank, slower=1):
    """On a core of its own, it takes WORK_MS."""
    for _ in range(STEPS):
        with rank.function("work", line=10, called_at=2):
            rank.compute(slower * WORK_MS / STEPS, line=11)
        rank.barrier(line=3)


def only_finding(job, program, kind):
    """The program takes twice as long as its work."""
    summary = summarise(job, 2, program)
    assert kinds(summary) == [kind]
    (finding,) = summary["findings"]
    assert finding["saving_s"] == pytest.approx(WORK_MS / 1000, abs=1e-3)
    for rank in summary["per_rank"]:
        computing_s = rank["useful_s"] - rank["blocked_s"] - rank["descheduled_s"]
        assert computing_s == exactly(WORK_MS / 1000)
    return finding


def test_sound_run_has_no_finding(job):
    def program(rank):
        same_work(rank)
        place(rank, str(rank.number), WORK_MS, lost_ms=0)

    summary = summarise(job, 2, program)
    assert kinds(summary) == []
    assert all(rank["comm_s"] == rank["mpi_s"] for rank in summary["per_rank"])


def test_ranks_on_one_core(job):
    def program(rank):
        same_work(rank, slower=2)
        place(rank, "0", WORK_MS, lost_ms=WORK_MS)

    assert "2 ranks share 1 core" in only_finding(job, program, "shared_cores")["evidence"]


def test_slow_collectives_on_one_core_are_not_the_codes_fault(job):
    def program(rank):
        for _ in range(200):
            rank.barrier(line=2)
        place(rank, "0", 400, lost_ms=400, lost_in_mpi_ms=400)

    assert kinds(summarise(job, 2, program, latency_ms=4)) == ["shared_cores"]


def test_neighbour_of_one_rank(job):
    def program(rank):
        same_work(rank, slower=1 + rank.number)
        lost_ms = WORK_MS * rank.number
        place(rank, str(rank.number), 2 * WORK_MS - lost_ms, lost_ms)

    assert only_finding(job, program, "busy_node")["rank"] == 1


def test_quota(job):
    def program(rank):
        same_work(rank, slower=2)
        place(rank, str(rank.number), WORK_MS, lost_ms=WORK_MS, busy_ms=WORK_MS)
        rank.set(quota_millicores=500, throttled_ns=to_ns(WORK_MS))

    assert "quota of 0.5 cores" in only_finding(job, program, "cpu_quota")["evidence"]


def test_one_helper_thread_takes_the_core_and_is_not_called_a_pool(job):
    def program(rank):
        helper = rank.thread()
        with helper.function("digest", line=20):
            helper.compute(2 * WORK_MS, line=21, native="sha256")
        same_work(rank, slower=2)
        place(rank, str(rank.number), WORK_MS, lost_ms=WORK_MS, helpers_ms=WORK_MS)

    finding = only_finding(job, program, "too_many_threads")
    assert "2 threads or processes on 1 core" in finding["evidence"]
    assert finding["user_line"]["line"] == 21
    assert finding["advice"].startswith("The line below runs in a thread of its own.")


def test_awaited_thread_that_takes_the_core_is_one_finding(job):
    """In each step, rank 1 waits 70 ms for its helper, and then shares its core with it for 60."""

    def program(rank):
        if rank.number:
            helper = rank.thread()
            with helper.function("digest", line=20):
                helper.compute(20 * 130, line=21, native="sha256")
        for _ in range(20):
            rank.compute(70 * rank.number, line=2, state=BLOCKED)
            rank.compute(30 + 30 * rank.number, line=3, native="md5")
            rank.barrier(line=4)
        if rank.number:
            place(rank, "1", 600, lost_ms=600, busy_ms=2600, helpers_ms=2000)
            rank.set(off_core_ns=to_ns(2000))
        else:
            place(rank, "0", 2600, lost_ms=0)

    (finding,) = summarise(job, 2, program)["findings"]
    assert (finding["name"], finding["rank"]) == ("digest", 1)
    assert "It also takes the rank's core" in finding["advice"]


def test_too_many_blas_threads_come_before_the_waiting_that_they_cause(job):
    def program(rank):
        for step in range(20):
            with rank.function("dgemm", kind="kernel", called_at=2):
                rank.compute(60 if step % 2 == rank.number else 20)
            rank.barrier(line=3)
        place(rank, "0,1", 600, lost_ms=600, lost_in_mpi_ms=200, helpers_ms=600)
        rank.set(blas_threads=2)

    first = summarise(job, 2, program)["findings"][0]
    assert first["kind"] == "too_many_threads"
    assert "4 BLAS threads on 2 cores" in first["evidence"]


def test_imbalance_in_the_code_outranks_a_smaller_fault(job):
    def program(rank):
        with rank.function("output", line=20, called_at=1):
            rank.sleep(800 * rank.number, line=21)
        same_work(rank, slower=2)
        if rank.number:
            place(rank, "0", WORK_MS, lost_ms=WORK_MS, busy_ms=800 + 2 * WORK_MS)
            rank.set(off_core_ns=to_ns(800 + WORK_MS))
        else:
            place(rank, "0", 800 + WORK_MS, lost_ms=WORK_MS)

    summary = summarise(job, 2, program)
    assert summary["findings"][0]["name"] == "output"
    assert kinds(summary)[1:] == ["shared_cores"]


@pytest.mark.parametrize(
    ("probes_ns", "found"), [((1000, 1000), True), ((1000, 1100), True), ((1000, 1500), False)]
)
def test_slow_core_is_no_imbalance_of_the_code(job, probes_ns, found):
    write_trace(job.trace, 2, lambda rank: same_work(rank, slower=2 + 2 * rank.number))
    with h5py.File(job.trace, "r+") as trace:
        trace["line_samples/probe_ns"][:] = np.repeat(
            probes_ns, np.diff(trace["index/line_samples"])
        )
    summary = job.summary()
    assert kinds(summary) == ["imbalance"] * found
    assert ("rank 1's core ran at ~0.67x" in job.text()) != found
    assert found or summary["slow_core"]["rank"] == summary["verdict"]["slowest_rank"] == 1
