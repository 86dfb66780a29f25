"""All figures of a summary are sums over one ledger, so they agree, whatever the program is."""

import csv
import io
import random
import re
from collections import Counter

import h5py
import pytest
from harness import usually
from made_up import ASLEEP, PACKAGES, RUNNING, exactly, write_trace
from random_programs import random_program

SIZES = [2, 3, 4, 7, 16]


def in_runtime(summary, key, **wanted):
    """The main threads' time within the runtime, by one column of the ledger."""
    sums = Counter()
    for row in summary["ledger"]:
        if row["thread"] == 0 and all(row[name] == value for name, value in wanted.items()):
            sums[row[key]] += row["in_runtime_s"] * row["weight"]
    return sums


def assert_ranks_agree(summary):
    for rank in summary["per_rank"]:
        classes = in_runtime(summary, "class", rank=rank["rank"])
        assert sum(classes.values()) == exactly(rank["wall_s"])
        assert classes.pop("communication", 0) == exactly(rank["comm_s"])
        assert sum(classes.values()) == exactly(rank["useful_s"])
        assert classes["io"] == exactly(rank["io_s"])
        assert classes["device_wait"] == exactly(rank["device_wait_s"])
    assert all(-1e-9 <= row["in_runtime_s"] <= row["time_s"] + 1e-9 for row in summary["ledger"])


def assert_efficiencies_agree(summary):
    walls = in_runtime(summary, "rank")
    talks = in_runtime(summary, "rank", **{"class": "communication"})
    ranks = [rank["rank"] for rank in summary["per_rank"]]
    useful = [walls[rank] - talks[rank] for rank in ranks]
    runtime = max(walls.values())
    mean = sum(useful) / len(useful)
    efficiency = summary["efficiency"]
    assert summary["wall_s"] == exactly(runtime)
    assert efficiency["load_balance"] == exactly(mean / max(useful))
    assert efficiency["communication"] == exactly(max(useful) / runtime)
    assert efficiency["parallel"] == exactly(mean / runtime)
    losses = {loss["kind"]: loss["share"] for loss in summary["losses"]}
    whole = runtime * len(ranks)
    # JSON leaves out each loss of less than 0.01%.
    shorter = losses.pop("shorter_ranks", 0)
    assert shorter == pytest.approx(1 - sum(walls.values()) / whole, abs=1e-4)
    assert sum(losses.values()) == pytest.approx(sum(talks.values()) / whole, abs=2e-4)


def assert_phases_agree(summary):
    if not summary["phases"]:
        return
    longest = max(summary["per_rank"], key=lambda rank: rank["wall_s"])["rank"]
    rows = in_runtime(summary, "phase", rank=longest)
    for phase in summary["phases"]:
        assert phase["in_runtime_s"] == exactly(rows[phase["name"]])
    assert sum(phase["in_runtime_s"] for phase in summary["phases"]) == exactly(summary["wall_s"])


def assert_hot_lines_agree(summary):
    for hot in summary["hot_lines"]:
        time_s = sum(
            row["time_s"]
            for row in summary["ledger"]
            if (row["file"], row["line"]) == (hot["file"], hot["line"])
            and row["phase"] in ("main loop", None)
            and row["class"] not in ("communication", "idle")
        )
        assert hot["mean_s"] == exactly(time_s / len(summary["per_rank"]))


def assert_all_agree(summary):
    assert_ranks_agree(summary)
    assert_efficiencies_agree(summary)
    assert_phases_agree(summary)


def framed(seed, size):
    """A random program within a region, with files, and with work before the job and after it."""
    body = random_program(seed, size)

    def program(rank):
        chance = random.Random(f"{seed} {rank.number}")
        launch_ms, write_ms = chance.uniform(5, 80), chance.uniform(1, 30)
        rank.compute(launch_ms, line=2)
        with rank.region("solve"):
            body(rank)
            with rank.function("write", kind="io", called_at=3):
                rank.compute(write_ms)
        rank.set(span_start_ns=round(launch_ms * 1e6))

    return program


def write_framed(job, seed):
    size = SIZES[seed % len(SIZES)]
    write_trace(job.trace, size, framed(seed, size), latency_ms=0.05, call_ms=0.001)
    with h5py.File(job.trace, "r+") as file:
        file["ranks/useful_ns"][:] -= file["ranks/span_start_ns"][:]


@pytest.mark.parametrize("seed", usually(range(15), *range(30)))
def test_any_program_agrees_with_its_ledger(job, seed):
    write_framed(job, seed)
    summary = job.summary("--ledger")
    assert_all_agree(summary)
    assert_hot_lines_agree(summary)
    plain = job.summary()
    for key in ("efficiency", "losses", "phases", "per_rank"):
        assert plain[key] == summary[key]
    assert_all_agree(job.summary("--ledger", "--region", "solve"))
    assert_all_agree(job.summary("--ledger", "--region", "phase0"))
    assert_all_agree(job.summary("--ledger", "--ranks", "1"))


def test_the_screens_phases_add_up_to_its_runtime(job):
    def program(rank):
        rank.compute(400, line=1)
        rank.compute(100, line=2)
        for _ in range(10):
            with rank.function("step", line=10, called_at=3):
                rank.compute(60, line=11)
            rank.barrier(line=4)
        with rank.function("save", line=20, called_at=5):
            rank.compute(200 if rank.number else 50, line=21)
        rank.set(span_start_ns=400_000_000, useful_ns=(900 if rank.number else 750) * 10**6)

    write_trace(job.trace, 2, program)
    text = job.text()
    assert "Start-up 100 ms, main loop 600 ms (10 steps of 60.0 ms), exit 200 ms.\n" in text
    assert "400 ms passed before the job had started" in text and "2 ranks, 900 ms:" in text
    summary = job.summary("--ledger")
    assert [phase["time_s"] for phase in summary["phases"]] == exactly([0.5, 0.6, 0.2])
    assert in_runtime(summary, "line", rank=1) == exactly({1: 0, 2: 0.1, 11: 0.6, 21: 0.2})


@pytest.mark.parametrize(("every_ms", "state"), [(5, ASLEEP), (0.01, RUNNING)])
def test_waiting_between_polls_is_communication_on_its_own_line(job, every_ms, state):
    def program(rank):
        for _ in range(10):
            if rank.number == 0:
                rank.compute(60, line=3)
                rank.send(1, line=4)
            else:
                request = rank.irecv(0, line=6)
                rank.sleep(10, line=2)
                rank.poll(request, every_ms, line=8, state=state)

    texts = {2: "    time.sleep(0.01)", 8: "    while not request.Test(): pass"}
    write_trace(job.trace, 2, program, call_ms=0.001, texts=texts)
    summary = job.summary("--ledger")
    assert_all_agree(summary)
    assert_hot_lines_agree(summary)
    assert summary["per_rank"][1]["comm_s"] > 0.45
    assert in_runtime(summary, "class", rank=1, line=8)["communication"] > 0.45
    assert [hot["line"] for hot in summary["hot_lines"]][:2] == [3, 2]
    rows = csv.DictReader(io.StringIO(job.text("--ledger", "--csv")))
    assert [row["class"] for row in rows] == [row["class"] for row in summary["ledger"]]


@pytest.mark.parametrize("size", usually([300], 1000))
def test_a_sample_of_ranks_gives_the_jobs_sums(job, size):
    def program(rank):
        rank.compute(500 if rank.number == 123 else 100, line=3)
        rank.barrier(line=4)

    write_trace(job.trace, size, program)
    summary = job.summary("--ledger")
    classes = in_runtime(summary, "class")
    assert classes["communication"] == exactly(0.4 * (size - 1))
    assert 1 - classes["communication"] / (0.5 * size) == exactly(summary["efficiency"]["parallel"])


def test_a_real_run_agrees_with_its_ledger(job):
    program = """
        import time
        time.sleep(0.1)
        from mpi4py import MPI
        import json, decimal
        world = MPI.COMM_WORLD
        def step():
            time.sleep(0.04 if world.rank else 0.01)
            with open(f"out{world.rank}", "wb") as file:
                file.write(bytes(1 << 20))
            request = world.Ibarrier()
            while not request.Test():
                time.sleep(0.002)
        for _ in range(10):
            step()
        MPI.Finalize()
        time.sleep(0.1)
    """
    job.mpirun(2, job.script(program))
    assert_all_agree(job.summary("--ledger"))
    assert_all_agree(job.summary("--ledger", "--region", "step"))


def transposing(through, waits_ms=0):
    def program(rank):
        for _ in range(10):
            rank.compute(30 + waits_ms * (rank.number == 1), line=3, native="multiply")
            if through == "python":
                with rank.function("resplit", file=f"{PACKAGES}/arrays/core.py", called_at=4):
                    rank.collective("MPI_Alltoallw", "all_to_all", line=77)
            else:
                rank.collective("MPI_Alltoallw", "all_to_all", line=4)

    return program


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize("through", ["python", "compiled code"])
def test_a_librarys_communication_counts_for_its_line(job, size, through):
    write_trace(
        job.trace, size, transposing(through), latency_ms=50, texts={4: "    b = a.resplit(1)"}
    )
    first = job.summary()["hot_lines"][0]
    assert (first["line"], first["mean_s"]) == (4, 0)
    assert (first["library_comm_s"], first["gain_s"]) == exactly((0.5, 0.5))
    assert re.match(
        r"Most to gain.*\n +app.py:4 .*~500 ms, 6[23]%\n +Its time is 100% communicating.\n"
        r" +Beneath it: 100% MPI_Alltoallw",
        job.text(),
    )


def test_waiting_in_a_library_is_not_its_lines_time(job):
    write_trace(job.trace, 4, transposing("python", waits_ms=100), latency_ms=2)
    lines = job.summary()["hot_lines"]
    assert [(hot["line"], hot["library_comm_s"]) for hot in lines] == [(3, 0), (4, exactly(0.02))]


def test_a_call_that_the_line_makes_itself_is_no_librarys(job):
    texts = {4: "    world.Alltoallw(a, b)"}
    write_trace(job.trace, 2, transposing("itself"), latency_ms=50, texts=texts)
    assert [hot["line"] for hot in job.summary()["hot_lines"]] == [3]
