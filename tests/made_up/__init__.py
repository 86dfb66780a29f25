"""Builds the trace of a made-up program, so that a test of the analysis knows its answer exactly.

    def program(rank):
        for _ in range(10):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(30 if rank.number == 0 else 10, line=11)
            rank.barrier(line=3)

    write_trace(job.trace, 64, program)

The program is called once for each rank, and only lists what that rank does. The ranks then run
against each other on a perfect clock, so the waits come out by themselves. Times are milliseconds.
Every rank leaves MPI_Init at time 0, in the body of app.py, and ends with MPI_Finalize.
A line belongs to the file of the innermost Python function.
"""

import gc

import pytest
from harness import usually

from .model import (
    APP,
    ASLEEP,
    BLOCKED,
    DONE,
    IN_CALLEE,
    IN_KERNEL,
    IN_MPI,
    PACKAGES,
    RUNNING,
    Envelope,
    Function,
    Moment,
    Request,
    Run,
    to_ns,
)
from .program import Rank
from .simulation import Recorder, run_threads
from .writing import write_file

__all__ = [
    "APP",
    "ASLEEP",
    "BLOCKED",
    "DONE",
    "IN_CALLEE",
    "IN_KERNEL",
    "IN_MPI",
    "PACKAGES",
    "RUNNING",
    "Envelope",
    "Function",
    "Moment",
    "Request",
    "at_every_size",
    "at_sizes_from",
    "exactly",
    "summarise",
    "to_ns",
    "working_for",
    "write_trace",
]


def at_sizes_from(smallest):
    """The analysis takes other ways above 64 ranks and above 256, and then none up to 1,024."""
    return pytest.mark.parametrize("size", usually([smallest, 64, 300], 1000))


at_every_size = at_sizes_from(2)


def simulate(run, program):
    """Returns each rank's recorders, one for each thread, once all have ended."""
    recorders = {}
    for number in range(run.size):
        rank = Rank(run, number)
        with rank.main.function("<module>"):
            rank.main.call("MPI_Init_thread", ms=0)
            program(rank.main)
        rank.main.collective("MPI_Finalize", "barrier", bytes=0, ms=0)
        recorders[rank] = [Recorder(thread, index) for index, thread in enumerate(rank.threads)]
    run_threads(run, [recorder for own in recorders.values() for recorder in own])
    return recorders


def write_trace(
    path, size, program, latency_ms=0, call_ms=0, numbers=None, ranks_per_host=64, texts=None
):
    """Runs `program` on `size` ranks, and writes their trace.

    A message or a collective completes `latency_ms` after the last rank that it needs has arrived,
    and every MPI call takes at least `call_ms`. The program's rank r is written as `numbers[r]`.
    A test of a root's or a sender's wait needs a latency, since the analysis takes a call that
    ended just as its partner arrived not to have needed that partner. `texts` gives the source of app.py by line.
    """
    numbers = list(numbers or range(size))
    run = Run(size, to_ns(latency_ms), to_ns(call_ms), numbers, texts or {})
    # The collector would search the many small objects again and again, and all of them are in use.
    gc.disable()
    try:
        write_file(path, run, simulate(run, program), ranks_per_host)
    finally:
        gc.enable()
    return path


def summarise(job, size, program, **options):
    """Writes the job's trace, and returns its JSON summary with the waits of every rank."""
    write_trace(job.trace, size, program, **options)
    return job.summary("--waits", "--per-rank")


def exactly(value):
    """Equals a value that was rounded only for JSON."""
    return pytest.approx(value, rel=1e-5, abs=2e-6)


def working_for(times_ms):
    """A program in which each rank spends its time in `work`, and then meets the others."""

    def program(rank):
        with rank.function("work", line=10, called_at=2):
            rank.compute(times_ms[rank.number], line=11)
        rank.barrier(line=3)

    return program
