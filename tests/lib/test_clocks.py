"""Ranks whose clocks differ in offset and in rate."""

import time

import pytest
from harness import STACKS, needs_namespaces, resting, shared
from trace_reader import matched_messages, table


def run_on_two_clocks(job, skew_ppm, *libraries):
    """Checks what must hold within the error that the trace states, and returns rank 1's row."""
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
    program = [
        *job.preload(shared("skewed_clock.c"), *libraries, CLOCK="system"),
        stack.python,
        script,
    ]
    elsewhere = ["unshare", "--time", "--monotonic", 1000, "--fork", "env", f"SKEW_PPM={skew_ppm}"]
    started_s = time.monotonic()
    job.run(
        *stack.mpirun, "-bind-to", "core", "-np", 1, *program, ":", "-np", 1, *elsewhere, *program
    )
    ended_s = time.monotonic()
    reference, other = table(job.trace, "ranks")
    assert (reference["clock_offset_ns"], reference["clock_drift_ppb"]) == (0, 0)
    assert other["clock_error_ns"] > 0
    least_ns, most_ns = (
        1000e9 + (now_s + 1000) * skew_ppm * 1000 for now_s in (started_s, ended_s)
    )
    margin_ns = other["clock_error_ns"] + 1000
    assert least_ns - margin_ns <= -other["clock_offset_ns"] <= most_ns + margin_ns
    early_ns = [send.start - receive.end for send, receive, _ in matched_messages(job.trace)]
    assert len(early_ns) == 40
    assert max(early_ns) <= 2 * other["clock_error_ns"] + 10_000
    return other


@needs_namespaces("--time")
def test_the_offset_is_removed_within_the_stated_error(job):
    # The error is half of a round trip, which a busy machine lengthens by its time slices.
    assert run_on_two_clocks(job, 0, resting())["clock_error_ns"] < 0.1e9


@needs_namespaces("--time")
@pytest.mark.long
@pytest.mark.parametrize("skew_ppm", [0, 800])
def test_on_idle_cores_the_error_is_small_and_the_drift_is_removed(job, skew_ppm):
    other = run_on_two_clocks(job, skew_ppm)
    assert other["clock_drift_ppb"] / 1000 == pytest.approx(-skew_ppm, abs=40)
    assert other["clock_error_ns"] < 100_000
