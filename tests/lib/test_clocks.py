"""Ranks whose clocks differ in offset and in rate."""

import time

import pytest
from harness import STACKS, needs_namespaces, shared
from trace_reader import matched_messages, table


@needs_namespaces("--time")
@pytest.mark.parametrize("skew_ppm", [0, pytest.param(800, marks=pytest.mark.long)])
def test_offset_and_drift_are_removed(job, skew_ppm):
    script = job.script("""
        import time
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        for _ in range(20):
            world.Barrier()
            world.Sendrecv_replace(bytearray(8), 1 - world.rank)
        time.sleep(1.5)
    """)
    stack = STACKS["debian"]
    program = [*job.preload(shared("skewed_clock.c"), CLOCK="system"), stack.python, script]
    elsewhere = ["unshare", "--time", "--monotonic", 1000, "--fork", "env", f"SKEW_PPM={skew_ppm}"]
    started_s = time.monotonic()
    job.run(
        *stack.mpirun, "-bind-to", "core", "-np", 1, *program, ":", "-np", 1, *elsewhere, *program
    )
    ended_s = time.monotonic()
    reference, other = table(job.trace, "ranks")
    assert (reference["clock_offset_ns"], reference["clock_drift_ppb"]) == (0, 0)
    assert other["clock_drift_ppb"] / 1000 == pytest.approx(-skew_ppm, abs=40)
    # The checks below allow for the error that the trace states, so that must itself be small.
    assert 0 < other["clock_error_ns"] < 100_000
    least_ns, most_ns = (
        1000e9 + (now_s + 1000) * skew_ppm * 1000 for now_s in (started_s, ended_s)
    )
    margin_ns = other["clock_error_ns"] + 1000
    assert least_ns - margin_ns <= -other["clock_offset_ns"] <= most_ns + margin_ns
    early_ns = [send.start - receive.end for send, receive, _ in matched_messages(job.trace)]
    assert len(early_ns) == 40
    assert max(early_ns) <= 2 * other["clock_error_ns"] + 10_000
