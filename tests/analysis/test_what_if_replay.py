"""Polls in a changed run, and the runs for which the summary declines to predict."""

import h5py
import numpy as np
import pytest
from made_up import DONE, Envelope, Moment, Request, write_trace


def predict(job, *changes):
    return job.summary(*(f"--what-if={change}" for change in changes))["what_if"]


def probe(rank, source=None):
    """An MPI_Iprobe, which finds a message if it is given a source."""
    found = []
    if source is not None:
        found = [Request(Envelope("probe", rank.rank.world, source, 0, 8), DONE, Moment(), [])]
    rank.call("MPI_Iprobe", 4, found, found)


def chains(step_ms, ready_at):
    """Each rank takes 40 steps. Rank 0 asks for a meeting after 20; rank 1 looks after each step."""

    def program(rank):
        for step in range(1, 41):
            with rank.function(f"sample{rank.number}", line=10 + 10 * rank.number, called_at=2):
                rank.compute(step_ms[rank.number], line=11 + 10 * rank.number)
            if rank.number == 0 and step == 20:
                rank.send(1, line=3)
                rank.allreduce(line=6)
            elif rank.number == 1 and step == ready_at:
                probe(rank, source=0)
                rank.recv(0, line=5)
                probe(rank)
                rank.allreduce(line=6)
            else:
                probe(rank)

    return program


def test_a_rank_that_works_between_polls_answers_when_the_message_comes(job):
    write_trace(job.trace, 2, chains([15, 10], ready_at=30))
    assert predict(job, "sample0=1")["predicted_s"] == pytest.approx(0.6, abs=1e-4)
    # The meeting moves to rank 1's step 15, so neither rank waits, and rank 1 keeps all its steps.
    assert predict(job, "sample0=0.5")["predicted_s"] == pytest.approx(0.4, abs=1e-4)
    both = predict(job, "sample0=0.5", "sample1=0.75")
    assert both["predicted_s"] == pytest.approx(0.3, abs=1e-4)


def test_a_rank_that_polls_works_on_while_the_message_is_late(job):
    write_trace(job.trace, 2, chains([5, 10], ready_at=10))
    assert predict(job, "sample0=2")["predicted_s"] == pytest.approx(0.4, abs=1e-4)


@pytest.mark.parametrize("call", ["probe", "test"])
def test_a_look_between_other_calls_does_not_wait(job, call):
    def program(rank):
        if rank.number == 0:
            with rank.function("prepare", line=10, called_at=2):
                rank.compute(45, line=11)
            rank.send(1, line=3)
            return
        alone = rank.communicator([1])
        request = rank.irecv(0, line=3) if call == "test" else None
        for step in range(1, 21):
            rank.compute(10, line=6)
            rank.barrier(line=7, comm=alone)
            if call == "test":
                rank.call("MPI_Test", 4, ends=[request] if step == 5 else [])
            elif step == 5:
                probe(rank, source=0)
                rank.recv(0, line=5)
            else:
                probe(rank)

    write_trace(job.trace, 2, program)
    assert predict(job, "prepare=3")["saving_s"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("every_ms", [0.01, 2])
def test_a_loop_that_only_polls_waits_for_its_message(job, every_ms):
    def program(rank):
        for _ in range(10):
            if rank.number == 0:
                with rank.function("produce", line=10, called_at=2):
                    rank.compute(40, line=11)
                rank.send(1, line=3)
                rank.recv(1, line=4)
                continue
            with rank.function("fetch", line=20, called_at=5):
                rank.poll(rank.irecv(0, line=21), every_ms, line=22)
            rank.compute(10, line=6)
            rank.send(0, line=7)

    write_trace(job.trace, 2, program)
    assert predict(job, "produce=0.5")["saving_s"] == pytest.approx(0.2, abs=1e-4)
    assert predict(job, "produce=2")["saving_s"] == pytest.approx(-0.4, abs=1e-4)
    # A slower rank does not sleep for longer than the message takes.
    assert predict(job, "rank:1=2")["saving_s"] == pytest.approx(-0.1, abs=1e-4)


def exchanges(rank):
    """The ranks are slow in turns, for 200 steps of 3 ms."""
    for step in range(200):
        with rank.function("work", line=10, called_at=2):
            rank.compute(3 if step % 2 == rank.number else 1, line=11)
        rank.sendrecv(1 - rank.number, 1 - rank.number, line=3)


def declined(job):
    answer = predict(job, "work=0.5")
    assert (answer["predicted_s"] is None) == bool(answer["declined"])
    if answer["declined"]:
        assert answer["declined"] in job.text("--what-if", "work=0.5")
        assert {line["gain_s"] for line in job.summary()["hot_lines"]} == {None}
    return answer["declined"]


def put_clock_back(job, by_ms, error_ms=0):
    """Rank 1's clock falls behind steadily, by so much in all. It admits to an error."""
    with h5py.File(job.trace, "r+") as file:
        rows = slice(*file["index/timeline"][1:3])
        rate = 1 - by_ms * 1e6 / file["ranks/span_end_ns"][1]
        start_ns = file["timeline/start_ns"][rows]
        end_ns = start_ns + file["timeline/duration_ns"][rows]
        start_ns, end_ns = (np.round(ns * rate).astype("i8") for ns in (start_ns, end_ns))
        file["timeline/start_ns"][rows] = start_ns
        file["timeline/duration_ns"][rows] = end_ns - start_ns
        file["ranks/mpi_ns"][1] *= rate
        file["ranks/clock_error_ns"][1] = error_ms * 1e6


def test_wrong_clocks_are_declined(job):
    write_trace(job.trace, 2, exchanges, latency_ms=0.01)
    assert declined(job) is None
    put_clock_back(job, by_ms=20)
    assert "clocks disagree" in declined(job)


@pytest.mark.parametrize(("by_ms", "is_declined"), [(3, False), (12, True)])
def test_clock_corrections_may_lengthen_the_replay_by_a_hundredth(job, by_ms, is_declined):
    write_trace(job.trace, 2, exchanges, latency_ms=0.01)
    put_clock_back(job, by_ms, error_ms=1)
    assert job.summary()["matching"]["clock_corrections"] > 0
    assert ("unchanged replay over 1% too long" in (declined(job) or "")) == is_declined
    assert bool(declined(job)) == is_declined


def with_extra_call(ms):
    def program(rank):
        exchanges(rank)
        if rank.number == 0:
            rank.compute(ms, line=4)
            rank.send(1, line=5, tag=7)
        else:
            rank.recv(0, line=6, tag=7)

    return program


@pytest.mark.parametrize(("ms", "is_declined"), [(2, False), (20, True)])
def test_one_long_unmatched_call_is_declined(job, ms, is_declined):
    write_trace(job.trace, 2, with_extra_call(ms), latency_ms=0.01)
    with h5py.File(job.trace, "r+") as file:
        tags = file["envelopes/tag"]
        tags[np.flatnonzero(tags[:] == 7)[0]] = 8
    why = "calls that took over 1% of the runtime could not be matched"
    assert declined(job) == (why if is_declined else None)


def test_many_unmatched_calls_are_declined(job):
    write_trace(job.trace, 2, exchanges)
    with h5py.File(job.trace, "r+") as file:
        file["envelopes/tag"][: file["index/envelopes"][1]] = 9
    assert "over 1% of the messages or collectives could not be matched" in declined(job)


@pytest.mark.parametrize(("ms", "is_declined"), [(2, False), (20, True)])
def test_missing_events_are_declined(job, ms, is_declined):
    def program(rank):
        exchanges(rank)
        rank.call("MPI_Win_flush", line=4, ms=ms)

    write_trace(job.trace, 2, program)
    with h5py.File(job.trace, "r+") as file:
        # The totals keep the call, and the timeline gets an empty call of `work` in its place.
        nodes = file["timeline/node"][: file["index/timeline"][1]]
        names = file["functions/name"][:][file["nodes/function"][:][nodes]]
        row = np.flatnonzero(names == b"MPI_Win_flush")[0]
        file["timeline/node"][row] = nodes[names == b"work"][0]
        file["timeline/duration_ns"][row] = 0
    why = "calls that took over 1% of the runtime are missing from the timeline"
    assert declined(job) == (why if is_declined else None)


def test_a_callback_within_a_call_is_no_missing_event(job):
    def program(rank):
        exchanges(rank)
        with rank.function("MPI_Reduce_local", kind="mpi"), rank.function("add", line=20):
            rank.compute(50, line=21)

    write_trace(job.trace, 2, program)
    assert declined(job) is None
