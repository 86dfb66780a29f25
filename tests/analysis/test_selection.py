"""Savings come from replaying each cure, and the screen tells each fault once."""

import random

import h5py
import numpy as np
import pytest
from made_up import PACKAGES, RUNNING, at_every_size, exactly, summarise, write_trace


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


@pytest.mark.parametrize("size", [2, 64])
def test_the_saving_is_that_of_the_replay(job, size):
    """Rank 0 is 20 ms slower in each step, but 2 ms of that pass while rank 1 logs."""

    def program(rank):
        for _ in range(10):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(30 if rank.number == 0 else 10, line=11)
            if rank.number == 1:
                with rank.function("log", line=20, called_at=3):
                    rank.compute(2, line=21)
            rank.allreduce(line=4)

    (finding,) = summarise(job, size, program)["findings"]
    assert (finding["name"], finding["replayed"]) == ("solve", True)
    assert finding["saving_s"] == exactly(0.18)
    assert finding["balancing_saves_s"] == exactly(min(0.2 * (size - 1) / size, 0.18))
    assert "estimate" not in finding["advice"]


def test_a_saving_that_cannot_be_replayed_is_called_an_estimate(job):
    def program(rank):
        with rank.function("solve", line=10, called_at=2):
            rank.compute(500 if rank.number == 0 else 100, line=11)
        rank.allreduce(line=3)
        if rank.number == 0:
            rank.send(1, line=4)  # Nobody receives it, so the replay declines.

    (finding,) = summarise(job, 2, program)["findings"]
    assert (finding["replayed"], finding["saving_s"]) == (False, exactly(0.4))
    assert finding["advice"].endswith("That is an estimate.")


def test_a_fault_in_some_steps_keeps_its_whole_saving(job):
    """The replay cannot tell in which steps a line ran, and would spread its cure over all."""

    def program(rank):
        for step in range(20):
            rank.compute(20, line=2)
            rank.compute(200 * (step % 10 == 0 and rank.number == 0), line=3)
            rank.allreduce(line=4)

    (finding,) = summarise(job, 2, program)["findings"]
    assert (finding["user_line"]["line"], finding["saving_s"]) == (3, exactly(0.4))


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize(("beside_ms", "saving_s"), [(0, 0.4), (50, 0.3)])
def test_a_fault_in_some_calls_is_cured_in_those_calls(job, size, beside_ms, saving_s):
    """Two of rank 0's calls take 200 ms longer. In the same steps, rank 1 may have other work."""

    def program(rank):
        for step in range(20):
            strikes = step % 10 == 0
            with rank.function("solve", line=10, called_at=2):
                rank.compute(20 + 200 * (strikes and rank.number == 0), line=11)
            if strikes and rank.number == 1 and beside_ms:
                with rank.function("log", line=20, called_at=3):
                    rank.compute(beside_ms, line=21)
            rank.allreduce(line=4)

    first = summarise(job, size, program)["findings"][0]
    assert (first["name"], first["replayed"]) == ("solve", True)
    assert first["saving_s"] == exactly(saving_s)


@pytest.mark.parametrize(("beside_ms", "saving_s"), [(0, 4), (3000, 1)])
def test_imports_save_only_until_another_rank_is_the_slowest(job, beside_ms, saving_s):
    def program(rank):
        if rank.number == 0:
            with (
                rank.function("_find_and_load", file="<frozen importlib._bootstrap>", called_at=2),
                rank.function("<module>", file=f"{PACKAGES}/plots.py"),
            ):
                rank.compute(4000, line=1)
        else:
            rank.compute(beside_ms, line=3)
        rank.barrier(line=4)

    findings = summarise(job, 2, program)["findings"]
    (finding,) = [finding for finding in findings if finding["kind"] == "slow_imports"]
    assert (finding["replayed"], finding["saving_s"]) == (True, exactly(saving_s))


@pytest.mark.parametrize(("beside_ms", "saving_s"), [(0, 0.1), (60, 0.04)])
def test_fewer_collectives_save_only_until_another_rank_is_the_slowest(job, beside_ms, saving_s):
    """Two ranks spend 100 ms in small collectives, while a third does other work."""

    def program(rank):
        if rank.number < 2:
            pair = rank.communicator([0, 1])
            for _ in range(5000):
                rank.allreduce(line=2, comm=pair)
        else:
            rank.compute(beside_ms, line=3)
        rank.barrier(line=4)

    findings = summarise(job, 3, program, latency_ms=0.02)["findings"]
    (finding,) = [finding for finding in findings if finding["kind"] == "small_collectives"]
    assert (finding["replayed"], finding["saving_s"]) == (True, pytest.approx(saving_s, rel=0.01))


def test_a_rarer_collective_keeps_the_work_on_its_line(job):
    def program(rank):
        for step in range(400):
            with rank.function("work", line=10, called_at=2):
                rank.compute(1 + 4 * ((step + rank.number) % 2), line=11)
            rank.allreduce(line=2)

    first = summarise(job, 2, program, latency_ms=1e-4)["findings"][0]
    assert (first["kind"], first["saving_s"]) == (
        "frequent_collective",
        pytest.approx(0.8, rel=0.01),
    )


def test_the_verdict_repeats_no_figure_of_a_finding(job):
    def program(rank):
        with rank.function("solve", line=10, called_at=2):
            rank.compute(900 if rank.number == 0 else 100, line=11)
        rank.allreduce(line=3)

    write_trace(job.trace, 2, program)
    head = job.text().split("\n\n")[0]
    assert head.count("400 ms") == 1
    assert head.splitlines()[-1] == "Slowest is rank 0. Most unbalanced: solve (app.py:10)."


@pytest.mark.parametrize("slow_first", [0, 1])
def test_a_slow_rank_that_changes_halfway_with_eager_sends(job, slow_first):
    """Each rank works for 400 ms. Rank 1 needs rank 0's messages, but rank 0 never waits."""

    def program(rank):
        for step in range(20):
            is_slow = (step < 10) == (rank.number == slow_first)
            with rank.function("work", line=10, called_at=2):
                rank.compute(30 if is_slow else 10, line=11)
            if rank.number == 0:
                rank.send(1, line=3)
            else:
                rank.recv(0, line=4)

    findings = summarise(job, 2, program, latency_ms=1e-4)["findings"]
    # If the receiver is slow first, the sender runs ahead and nothing is lost.
    assert [(f["kind"], f["name"]) for f in findings] == [("moving_imbalance", "work")] * (
        slow_first == 0
    )
    assert all(f["balancing_saves_s"] == pytest.approx(0.2, abs=1e-4) for f in findings)


def on_a_busy_node(times_ms, lost_share, call):
    """Two ranks take turns at the two times, and lack a core for a share of each."""

    def program(rank):
        for step in range(40):
            with rank.function("work", line=10, called_at=2):
                rank.compute(times_ms[(step + rank.number) % 2], line=11)
            getattr(rank, call)(line=3)
        useful_ns = 20 * sum(times_ms) * 10**6
        lost_ns = round(lost_share * useful_ns)
        running_ns = 40 * max(times_ms) * 10**6 - lost_ns
        rank.set(running_ns=running_ns, queued_ns=lost_ns, off_core_ns=lost_ns)

    return program


@pytest.mark.parametrize("lost_share", [0.25, 0.5])
@pytest.mark.parametrize(
    ("call", "kind"), [("barrier", "needless_barrier"), ("allreduce", "moving_imbalance")]
)
def test_a_busy_machine_does_not_hide_a_moving_imbalance(job, lost_share, call, kind):
    findings = summarise(job, 2, on_a_busy_node((60, 20), lost_share, call))["findings"]
    (finding,) = [finding for finding in findings if finding["kind"] == kind]
    assert finding["uncertain"]


def test_a_neighbour_that_slows_one_rank_after_another_is_no_imbalance(job):
    assert kinds(summarise(job, 2, on_a_busy_node((20, 10), 1 / 3, "barrier"))) == ["busy_node"]


@pytest.mark.parametrize(
    ("step_ms", "bytes", "found"), [(1, 8, True), (40, 8, False), (1, 100_000, False)]
)
def test_a_frequent_collective_that_only_exposes_uneven_steps(job, step_ms, bytes, found):
    def program(rank):
        chance = random.Random(rank.number)
        for _ in range(400):
            with rank.function("sample", line=10, called_at=2):
                rank.compute(step_ms * chance.choice([0.5, 2]), line=11)
            rank.allreduce(line=3, bytes=bytes)

    summary = summarise(job, 2, program)
    assert kinds(summary) == ["frequent_collective"] * found + ["moving_imbalance"]
    assert "\n2. " not in job.text()
    if found:
        first = summary["findings"][0]
        longest_s = max(rank["useful_s"] for rank in summary["per_rank"])
        assert first["user_line"]["line"] == 3
        assert first["saving_s"] == exactly(summary["wall_s"] - longest_s)


def test_a_collective_is_not_blamed_if_messages_would_wait_in_its_place(job):
    def program(rank):
        for step in range(400):
            with rank.function("sample", line=10, called_at=2):
                rank.compute(2 if step % 2 == rank.number else 0.5, line=11)
            rank.allreduce(line=3)
            rank.sendrecv(1 - rank.number, 1 - rank.number, line=4)

    assert kinds(summarise(job, 2, program, latency_ms=1e-3)) == ["moving_imbalance"]


@at_every_size
def test_start_up_neither_hides_nor_outranks_a_fault_of_the_loop(job, size):
    def program(rank):
        with rank.function("mesh", line=30, called_at=1):
            rank.compute(8000 * (rank.number == 1), line=31)
        rank.barrier(line=2)
        for _ in range(20):
            with rank.function("step", line=10, called_at=3):
                rank.compute(200, line=11)
                with rank.function("census", line=20, called_at=12):
                    rank.compute(25 * (rank.number == 0), line=21)
                rank.allreduce(line=13)

    findings = summarise(job, size, program)["findings"]
    assert [(f["name"], f["saving_s"]) for f in findings] == [
        ("census", exactly(0.5)),
        ("mesh", exactly(8)),
    ]


def test_the_workers_of_a_very_wide_farm_are_not_blamed(job):
    size = 1100

    def program(rank):
        for _ in range(2):
            if rank.number:
                rank.recv(0, line=2)
                with rank.function("work", line=10, called_at=3):
                    rank.compute(300 if rank.number == 7 else 100, line=11)
                rank.send(0, line=4)
            else:
                for worker in range(1, size):
                    rank.send(worker, line=5)
                for worker in range(1, size):
                    rank.recv(worker, line=6)

    write_trace(job.trace, size, program)
    (finding,) = job.summary()["findings"]
    assert (finding["kind"], finding["rank"]) == ("imbalance", 7)
    assert finding["saving_s"] == exactly(0.4)


@pytest.mark.parametrize("rewrites", [False, True])
def test_a_file_that_is_read_again_and_again(job, rewrites):
    script = f"""
import json
text = json.dumps(list(range(30000)))
def write():
    with open("table.json", "w") as file:
        file.write(text)
def look_up(step):
    with open("table.json") as file:
        return json.load(file)[step]
write()
for step in range(150):
    if {rewrites}:
        write()
    look_up(step)
"""
    job.alone("py3.11", job.script(script))
    findings = [f for f in job.summary()["findings"] if f["kind"] == "repeated_reads"]
    assert [f["user_line"]["source"] for f in findings] == ["return json.load(file)[step]"] * (
        not rewrites
    )


@pytest.mark.parametrize(("beside_ms", "saving_s"), [(0, 0.8), (5, 0.6)])
def test_sharing_out_a_moving_imbalance_uncovers_other_work(job, beside_ms, saving_s):
    """Ranks take 60 and 20 ms in turns, and the quicker one may do something else meanwhile."""

    def program(rank):
        for step in range(40):
            is_slow = step % 2 == rank.number
            with rank.function("work", line=10, called_at=2):
                rank.compute(60 if is_slow else 20, line=11)
            with rank.function("log", line=20, called_at=3):
                rank.compute(0 if is_slow else beside_ms, line=21)
            rank.allreduce(line=4)

    (finding,) = summarise(job, 2, program)["findings"]
    assert (finding["kind"], finding["replayed"]) == ("moving_imbalance", True)
    assert finding["balancing_saves_s"] == exactly(saving_s)


def test_another_worker_is_replayed(job):
    def program(rank):
        for _ in range(10):
            if rank.number:
                rank.recv(0, line=2)
                with rank.function("work", line=10, called_at=3):
                    rank.compute(100, line=11)
                rank.send(0, line=4)
            else:
                for worker in range(1, 4):
                    rank.send(worker, line=5)
                for worker in range(1, 4):
                    rank.recv(worker, line=6)

    (finding,) = summarise(job, 4, program)["findings"]
    assert (finding["kind"], finding["replayed"]) == ("idle_master", True)
    assert finding["saving_s"] == exactly(0.25)


def test_a_core_of_its_own_saves_only_until_another_rank_is_the_slowest(job):
    """Rank 0 lacks a core for half of its 100 ms a step, and rank 1 takes 70 ms."""

    def program(rank):
        for _ in range(20):
            rank.compute(70 if rank.number else 100, line=2)
            rank.allreduce(line=3)
        lost_ns = 0 if rank.number else 10**9
        rank.set(running_ns=2 * 10**9 - lost_ns, queued_ns=lost_ns, off_core_ns=lost_ns)

    first = summarise(job, 2, program)["findings"][0]
    assert (first["kind"], first["replayed"]) == ("busy_node", True)
    assert first["saving_s"] == pytest.approx(0.6, abs=1e-3)


def test_a_message_is_pickled_and_then_unpickled(job):
    """Neither rank can go on meanwhile, so the cure saves both times."""

    def program(rank):
        for _ in range(5):
            if rank.number == 0:
                rank.compute(30, line=2)
                rank.send(1, line=2, bytes=10**7)
            else:
                rank.recv(0, line=3, bytes=10**7)
                rank.compute(20, line=3)
            rank.allreduce(line=4)

    texts = {2: "comm.send(data, 1)", 3: "data = comm.recv()"}
    first = summarise(job, 2, program, texts=texts)["findings"][0]
    assert (first["kind"], first["replayed"]) == ("pickling", True)
    assert first["saving_s"] == exactly(0.25)


def test_the_cure_of_a_very_wide_job_is_replayed_on_its_sample(job):
    def program(rank):
        for _ in range(4):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(300 if rank.number == 777 else 100, line=11)
            with rank.function("log", line=20, called_at=3):
                rank.compute(0 if rank.number == 777 else 50, line=21)
            rank.allreduce(line=4)

    write_trace(job.trace, 1100, program)
    summary = job.summary()
    (finding,) = summary["findings"]
    assert summary["waits_sample"]["ranks"] < 1100
    assert (finding["rank"], finding["replayed"], finding["saving_s"]) == (777, True, exactly(0.6))


@pytest.mark.parametrize(("probe_ns", "found"), [(1100, True), (1250, False)])
def test_unsteady_cores_make_a_moving_imbalance_less_certain(job, probe_ns, found):
    """Ranks take 14 and 10 ms in turns, and every other probe of their cores is slower."""

    def program(rank):
        for step in range(100):
            with rank.function("work", line=10, called_at=2):
                rank.compute(14 if step % 2 == rank.number else 10, line=11)
            rank.allreduce(line=3)

    write_trace(job.trace, 2, program)
    with h5py.File(job.trace, "r+") as trace:
        rows = np.flatnonzero(trace["line_samples/state"][:] == RUNNING)
        trace["line_samples/probe_ns"][rows] = np.where(
            np.arange(len(rows)) % 4 < 1, probe_ns, 1000
        )
    findings = job.summary()["findings"]
    assert [(f["kind"], f["uncertain"]) for f in findings] == [("moving_imbalance", True)] * found
    assert all("speeds varied" in finding["advice"] for finding in findings)


def test_a_slower_core_does_not_explain_a_line_that_one_rank_alone_runs(job):
    """Late in a long script, rank 0 also plots. Its core is 2% slower all along."""

    def program(rank):
        for step in range(120):
            rank.compute(51 if rank.number == 0 else 50, line=2)
            rank.compute(25 * (step >= 100 and rank.number == 0), line=3)
            rank.allreduce(line=4)

    write_trace(job.trace, 2, program)
    with h5py.File(job.trace, "r+") as trace:
        rows = np.diff(trace["index/line_samples"])
        trace["line_samples/probe_ns"][:] = np.repeat([1020, 1000], rows)
    (finding,) = job.summary()["findings"]
    assert (finding["kind"], finding["user_line"]["line"]) == ("serial_work", 3)
    assert finding["saving_s"] == exactly(0.5)
