"""Which time a changed line or a balanced function stands for, on made-up runs."""

import h5py
import numpy as np
import pytest
from made_up import IN_CALLEE, IN_MPI, PACKAGES, write_trace

LIBRARY = f"{PACKAGES}/solver.py"
FOLDED = 2


def saving_s(job, *changes):
    answer = job.summary(*(f"--what-if={change}" for change in changes))["what_if"]
    return pytest.approx(answer["saving_s"], abs=1e-4)


def two_callers(rank):
    """Line 2 calls `smooth` for 10 ms a step. Line 3 calls it for 30 ms, and `report` for 5."""
    for _ in range(10):
        with rank.function("smooth", line=10, called_at=2):
            rank.compute(10, line=11)
        with rank.function("smooth", line=10, called_at=3):
            rank.compute(30, line=11)
        with (
            rank.function("report", line=20, called_at=3),
            rank.function("format", 30, called_at=21),
        ):
            rank.compute(5, line=31)
        with rank.function("advance", line=40, called_at=4):
            rank.compute(5, line=41)
        rank.barrier(line=5)


@pytest.mark.parametrize("size", [2, 64])
def test_a_line_goes_with_the_functions_that_it_calls(job, size):
    write_trace(job.trace, size, two_callers)
    assert saving_s(job, "app.py:2=0") == 0.1
    assert saving_s(job, "app.py:3=0") == 0.35
    assert saving_s(job, "app.py:4=0.5") == 0.025
    assert saving_s(job, "app.py:21=0") == 0.05
    assert saving_s(job, "app.py:2=0", "app.py:3=0") == 0.45


@pytest.mark.parametrize("texts", [{}, {2: "smooth()", 3: "report(smooth())", 4: "advance()"}])
def test_a_callee_is_found_when_no_row_of_samples_begins_with_it(job, texts):
    def program(rank):
        for _ in range(10):
            for name, line, called_at in ("smooth", 10, 2), ("advance", 40, 4):
                with rank.function(name, line=line, called_at=called_at):
                    rank.compute(20 if called_at == 4 else 10, line=line + 1)
            rank.barrier(line=5)

    write_trace(job.trace, 2, program, texts=texts)
    with h5py.File(job.trace, "r+") as file:
        is_caller = file["line_samples/state"][:] == IN_CALLEE
        file["line_samples/first_ns"][:] += is_caller
        file["line_samples/last_ns"][:] -= is_caller
    # Without the text, the callees' times alone give each line its sum.
    assert saving_s(job, "app.py:4=0") == 0.2


def test_a_removed_line_takes_the_waits_of_its_callees_with_it(job):
    def program(rank):
        for step in range(10):
            rank.compute(30 if step % 2 == rank.number else 10, line=2)
            with rank.function("check", line=10, called_at=3):
                rank.compute(1, line=11)
                with rank.function("agree", file=LIBRARY, called_at=12):
                    rank.allreduce(line=100)

    write_trace(job.trace, 2, program, latency_ms=2)
    for change in "app.py:3=0", "check=0":
        assert saving_s(job, change) == 0.13
    assert saving_s(job, "app.py:12=0") == 0.12


def test_a_removed_line_leaves_the_unsampled_call_on_the_next_line(job):
    def program(rank):
        for step in range(10):
            rank.compute(50, line=2)
            with rank.function("work", line=10, called_at=3):
                rank.compute(30 if step % 2 == rank.number else 10, line=11)
            rank.barrier(line=4)

    write_trace(job.trace, 2, program)
    with h5py.File(job.trace, "r+") as file:
        file["line_samples/time_ns"][:] *= file["line_samples/state"][:] != IN_MPI
    assert saving_s(job, "app.py:2=0") == 0.5


def test_two_lines_of_one_function_add_up(job):
    def program(rank):
        for _ in range(10):
            for line in 2, 3, 4:
                rank.compute(10, line=line)
            rank.barrier(line=5)

    write_trace(job.trace, 2, program)
    answer = job.summary("--what-if=app.py:2=0", "--what-if=app.py:3=0")["what_if"]
    # Which line ran when within the first and the last step is not known.
    assert answer["saving_s"] == pytest.approx(0.2, abs=0.005)


def test_a_line_of_the_loop_is_not_spread_over_the_set_up(job):
    def program(rank):
        rank.compute(500, line=2)
        with rank.function("prepare", line=10, called_at=3):
            rank.compute(50, line=11)
        rank.barrier(line=4)
        for _ in range(10):
            if rank.number == 0:
                rank.compute(30, line=6)
            rank.barrier(line=7)

    write_trace(job.trace, 2, program)
    assert saving_s(job, "app.py:6=0") == 0.3


def test_a_library_function_is_told_apart_in_the_set_up_and_in_the_loop(job):
    def step(rank, called_at):
        with rank.function("step", file=LIBRARY, called_at=called_at):
            if called_at == 2:
                with rank.function("plan", line=50, file=LIBRARY):
                    rank.compute(300)
            rank.compute(20, line=101)
            rank.allreduce(line=102)

    def program(rank):
        step(rank, called_at=2)
        rank.compute(50, line=3)
        for _ in range(10):
            step(rank, called_at=5)

    write_trace(job.trace, 2, program, latency_ms=1)
    with h5py.File(job.trace, "r+") as file:
        # No sample met the plan.
        names = file["functions/name"][:][file["nodes/function"][:]]
        nodes = file["line_samples/node"][:]
        file["line_samples/node"][:] = np.where(names[nodes] == b"plan", -1, nodes)
    assert saving_s(job, "app.py:5=0") == 0.21


def test_a_function_that_communicates_gets_its_own_time_and_no_more(job):
    def program(rank):
        rank.compute(400, line=2)
        rank.barrier(line=3)
        for _ in range(10):
            rank.compute(5, line=5)
            with rank.function("step", line=10, called_at=6):
                rank.compute(20, line=11)
                rank.barrier(line=12)

    write_trace(job.trace, 2, program)
    assert saving_s(job, "step=0.5") == 0.1


def test_a_line_gains_the_time_of_folded_library_calls(job):
    def program(rank):
        for _ in range(10):
            with rank.function("run", file=LIBRARY, called_at=2):
                rank.compute(10, line=101)
                with rank.function("helper", line=50, file=LIBRARY):
                    rank.compute(30, line=51)
            rank.compute(10, line=3)
            rank.barrier(line=4)

    write_trace(job.trace, 2, program)
    with h5py.File(job.trace, "r+") as file:
        is_helper = file["functions/name"][:][file["nodes/function"][:]] == b"helper"
        file["nodes/parent"][:] = np.where(is_helper, -1, file["nodes/parent"][:])
        file["nodes/flags"][:] |= is_helper * FOLDED
    assert saving_s(job, "app.py:2=0") == 0.4
    assert saving_s(job, "run=0.5") == 0.2
    assert saving_s(job, "helper=0") == 0.3
    assert saving_s(job, "rank:0=2") == -0.5


def sampled_unevenly(first_ms):
    """Rank r is seen on line 2 for `first_ms[r % 2]` of each 100 ms, and else on line 3."""

    def program(rank):
        own_ms = first_ms[rank.number % 2]
        for _ in range(10):
            rank.compute(own_ms / 2, line=2)
            rank.compute(100 - own_ms, line=3)
            rank.compute(own_ms / 2, line=2)
            rank.barrier(line=4)

    return program


@pytest.mark.parametrize("size", [2, 6])
def test_ranks_pool_samples_that_differ_by_chance(job, size):
    write_trace(job.trace, size, sampled_unevenly([40, 50]))
    assert saving_s(job, "app.py:2=0") == 0.45
    write_trace(job.trace, size, sampled_unevenly([20, 80]))
    assert saving_s(job, "app.py:2=0") == 0.2


def test_balancing_leaves_what_all_ranks_do_alike(job):
    def program(rank):
        with rank.function("solve", line=10, called_at=2):
            with rank.function("load", line=20, called_at=11):
                rank.compute(300, line=21)
            rank.barrier(line=12)
            for _ in range(10):
                with rank.function("relax", line=30, called_at=14):
                    rank.compute(30 if rank.number else 10, line=31)
                rank.barrier(line=15)

    write_trace(job.trace, 2, program)
    assert saving_s(job, "solve=balanced") == 0.1
    assert saving_s(job, "app.py:2=balanced") == 0.1


@pytest.mark.parametrize(("other_ms", "step_ms"), [(0, 20), (15, 35), (30, 50)])
def test_a_rank_pays_for_the_work_that_it_takes_over(job, other_ms, step_ms):
    def program(rank):
        for _ in range(10):
            if rank.number == 0:
                with rank.function("plot", line=10, called_at=2):
                    rank.compute(40, line=11)
            else:
                rank.compute(other_ms, line=3)
            rank.barrier(line=4)

    write_trace(job.trace, 2, program)
    assert saving_s(job, "plot=balanced") == (40 - step_ms) / 100
