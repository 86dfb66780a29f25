"""Wait states, their causes and the imbalance that they show, in made-up traces."""

import pytest
from made_up import RUNNING, at_every_size, at_sizes_from, exactly, summarise


def delay(rank, ms, name="delay"):
    with rank.function(name, line=50, called_at=2):
        rank.compute(ms, line=51)


def waited(summary, kind, name):
    """Each rank's time in a wait state."""
    (wait,) = [wait for wait in summary["waits"] if (wait["kind"], wait["name"]) == (kind, name)]
    return wait["time_s"]


def send_to_first(rank, last):
    rank.send(0)


# For each wait state and call: what rank 0 does, and what the last rank does after its delay.
MESSAGES = {
    ("late_sender", "MPI_Recv"): (lambda rank, last: rank.recv(last), send_to_first),
    ("late_sender", "MPI_Wait"): (
        lambda rank, last: rank.wait(rank.irecv(last, wildcard=True)),
        lambda rank, last: rank.wait(rank.isend(0)),
    ),
    ("late_receiver", "MPI_Ssend"): (
        lambda rank, last: rank.send(last, synchronous=True),
        lambda rank, last: rank.recv(0),
    ),
    ("polling", "MPI_Test"): (
        lambda rank, last: rank.poll(rank.irecv(last), 0, line=3, state=RUNNING),
        send_to_first,
    ),
}


@at_every_size
@pytest.mark.parametrize(("kind", "name"), MESSAGES)
def test_wait_for_a_message(job, size, kind, name):
    waiter, latecomer = MESSAGES[kind, name]
    last = size - 1

    def program(rank):
        for _ in range(2):
            if rank.number == 0:
                waiter(rank, last)
            if rank.number == last:
                delay(rank, 300)
                latecomer(rank, last)
            rank.barrier()

    summary = summarise(job, size, program, latency_ms=1e-4, call_ms=1e-4)
    assert waited(summary, kind, name) == exactly([0.6] + [0] * last)
    matching = summary["matching"]
    assert (matching["messages"], matching["unmatched_messages"]) == (2, 0)
    cause = summary["causes"][0]
    assert (cause["name"], cause["rank"], cause["wait_s"]) == ("delay", last, exactly(0.6 * last))


@at_every_size
@pytest.mark.parametrize(
    ("kind", "name", "collective"),
    [
        ("wait_at_collective", "MPI_Allreduce", lambda rank: rank.allreduce()),
        ("late_broadcast", "MPI_Bcast", lambda rank: rank.bcast(root=rank.size - 1)),
    ],
)
def test_wait_in_a_collective(job, size, kind, name, collective):
    last = size - 1

    def program(rank):
        for _ in range(2):
            if rank.number == last:
                delay(rank, 300)
            collective(rank)
            rank.barrier()

    summary = summarise(job, size, program, latency_ms=1e-4)
    assert waited(summary, kind, name) == exactly([0.6] * last + [0])
    matching = summary["matching"]
    assert (matching["collectives"], matching["unmatched_collectives"]) == (5, 0)
    cause = summary["causes"][0]
    assert (cause["name"], cause["rank"], cause["wait_s"]) == ("delay", last, exactly(0.6 * last))


@at_every_size
def test_only_the_root_waits_in_a_reduction(job, size):
    last = size - 1

    def program(rank):
        if rank.number == last:
            delay(rank, 300)
        rank.reduce(root=0)
        if 0 < rank.number < last:
            delay(rank, 300.0001, "other_work")

    summary = summarise(job, size, program, latency_ms=1e-4)
    assert waited(summary, "early_reduce", "MPI_Reduce") == exactly([0.3] + [0] * last)
    cause = summary["causes"][0]
    assert (cause["name"], cause["rank"], cause["wait_s"]) == ("delay", last, exactly(0.3))


@at_every_size
def test_blame_passes_through_the_root_of_a_reduction(job, size):
    def program(rank):
        for _ in range(2):
            if rank.number == size - 1:
                delay(rank, 150)
            rank.reduce(0)
            rank.barrier()

    cause = summarise(job, size, program, latency_ms=0.01)["causes"][0]
    assert (cause["name"], cause["rank"]) == ("delay", size - 1)
    assert cause["wait_s"] == pytest.approx(0.3 * (size - 1), rel=0.001)


@at_every_size
def test_only_the_members_of_a_communicator_wait_in_it(job, size):
    def program(rank):
        delay(rank, 400 if rank.number == 0 else 100)
        members = range(2) if rank.number < 2 else range(2, size)
        rank.allreduce(comm=rank.communicator(members))

    summary = summarise(job, size, program)
    assert waited(summary, "wait_at_collective", "MPI_Allreduce") == exactly(
        [0, 0.3] + [0] * (size - 2)
    )


@at_every_size
def test_chain_is_followed_to_its_origin(job, size):
    def program(rank):
        if rank.number == 0:
            delay(rank, 600, "origin")
        else:
            with rank.function("relay", line=10, called_at=3):
                rank.recv(rank.number - 1, line=11)
        if rank.number < size - 1:
            rank.send(rank.number + 1, line=4)
        rank.barrier(line=5)

    summary = summarise(job, size, program)
    causes = [(cause["name"], cause["rank"], cause["wait_s"]) for cause in summary["causes"]]
    assert causes == [("origin", 0, exactly(0.6 * (size - 1)))]
    path = [(step["name"], step["rank"], step["time_s"]) for step in summary["critical_path"]]
    assert path == [("origin", 0, exactly(0.6))]
    waiters = "Rank 1" if size == 2 else f"Ranks 1-{size - 1}"
    assert job.text().startswith(f"1. {waiters} waited ")


@at_every_size
def test_rotating_delay_is_found(job, size):
    def program(rank):
        for turn in range(8):
            delay(rank, 100 if turn % 2 != rank.number % 2 else 0)
            rank.barrier(line=3)

    summary = summarise(job, size, program)
    assert summary.function("delay")["imbalance_s"] == exactly(0)
    barrier, finding = summary["findings"]
    assert (barrier["kind"], barrier["saving_s"]) == ("needless_barrier", exactly(0.4))
    assert (finding["kind"], finding["name"]) == ("moving_imbalance", "delay")
    assert finding["balancing_saves_s"] == exactly(0.4)
    assert summary["imbalance_over_time"][0]["changes_of_slowest"] == 7


@at_every_size
def test_predicted_savings_are_what_the_cures_save(job, size):
    def run(usual_ms, last_ms):
        def program(rank):
            for _ in range(5):
                delay(rank, last_ms if rank.number == size - 1 else usual_ms)
                rank.barrier(line=3)

        return summarise(job, size, program, latency_ms=0.01)

    faulty = run(50, 200)
    without_excess = run(50, 50)
    balanced = run(50 + 150 / size, 50 + 150 / size)
    (finding,) = faulty["findings"]
    assert (finding["kind"], finding["name"], finding["rank"]) == ("imbalance", "delay", size - 1)
    assert finding["saving_s"] == exactly(faulty["wall_s"] - without_excess["wall_s"])
    assert finding["balancing_saves_s"] == exactly(faulty["wall_s"] - balanced["wall_s"])
    assert without_excess["findings"] == balanced["findings"] == []


@at_every_size
def test_serial_work(job, size):
    def program(rank):
        if rank.number == 0:
            delay(rank, 500)
        rank.barrier(line=3)

    (finding,) = summarise(job, size, program)["findings"]
    assert (finding["kind"], finding["name"], finding["rank"]) == ("serial_work", "delay", 0)
    assert finding["saving_s"] == exactly(0.5)
    assert finding["balancing_saves_s"] == exactly(0.5 - 0.5 / size)


def test_tiny_messages(job):
    def program(rank):
        for _ in range(10_000):
            rank.sendrecv(1 - rank.number, 1 - rank.number, line=3)

    (finding,) = summarise(job, 2, program, latency_ms=0.01)["findings"]
    assert (finding["kind"], finding["user_line"]["line"]) == ("tiny_messages", 3)
    assert finding["saving_s"] == pytest.approx(0.1, abs=2e-5), "one message would remain"


def test_waiting_for_a_slow_rank_is_no_cost_of_tiny_messages(job):
    def program(rank):
        for _ in range(10_000):
            if rank.number == 1:
                delay(rank, 0.015)
            rank.sendrecv(1 - rank.number, 1 - rank.number, line=3)

    findings = summarise(job, 2, program, call_ms=1e-4)["findings"]
    assert [(f["kind"], f["saving_s"]) for f in findings] == [("serial_work", exactly(0.15))]


@at_sizes_from(4)
def test_master_and_workers_are_compared_within_their_roles(job, size):
    def program(rank):
        delay(rank, 600, "worker" if rank.number else "master")
        rank.barrier(line=3)

    summary = summarise(job, size, program)
    roles = {role["name"]: role["ranks"] for role in summary["roles"]}
    assert roles == {"master": "0", "worker": f"1-{size - 1}"}
    assert summary["findings"] == []


@at_sizes_from(4)
def test_imbalance_between_nodes_stands_apart(job, size):
    def program(rank):
        delay(rank, 200 if rank.number < size // 2 else 800)
        rank.barrier(line=3)

    assert summarise(job, size, program, ranks_per_host=size // 2)["nodes"] == {
        "count": 2,
        "slowest": "node1",
        "imbalance_between_s": exactly(0.3),
        "imbalance_within_s": exactly(0),
    }


@at_every_size
def test_serialisation_is_told_from_transfer(job, size):
    def program(rank):
        if rank.number % 2:
            rank.recv(rank.number - 1)
        delay(rank, 400)
        if rank.number % 2 == 0:
            rank.send(rank.number + 1)

    efficiency = summarise(job, size, program, latency_ms=200)["efficiency"]
    assert efficiency["ideal_s"] == exactly(0.8)
    assert efficiency["serialisation"] == exactly(0.5)
    assert efficiency["transfer"] == exactly(0.8)


@at_every_size
def test_imbalance_by_occurrence_of_a_region(job, size):
    def program(rank):
        for turn in range(6):
            with rank.region("step"):
                delay(rank, 100 if turn % 2 == rank.number % 2 else 0)

    over_time = summarise(job, size, program)["imbalance_over_time"]
    (step,) = [rounds for rounds in over_time if rounds["region"] == "step"]
    assert (step["rounds"], step["changes_of_slowest"]) == (6, 5)
    assert (step["by_round_s"], step["in_total_s"]) == exactly((0.3, 0))
