"""Compares a trace with the times that its program measured, so that a busy machine fails no test."""

import json

import h5py
from harness import PYTHONS, between, usually
from trace_editor import copy_editable

# These take each of the ways in which calls are hooked. The other Pythons repeat one of them.
ONE_PYTHON_A_HOOK = usually(["py3.9", "py3.11", "py3.13", "py3.14t"], *PYTHONS)

# The recorder's clock and the program's may differ by this much.
CLOCK_ERROR_S = 0.0005


def within(least_s, most_s):
    """Equals a time from a planted sleep up to what the program measured around it."""
    return between(least_s - CLOCK_ERROR_S, most_s + CLOCK_ERROR_S)


def printed_by_rank(result):
    """Each rank has printed one line of JSON, a list that begins with its rank. Returns the rests."""
    rows = sorted(json.loads(line) for line in result.stdout.splitlines())
    return [row[1:] for row in rows]


def load_balance(useful_s):
    return sum(useful_s) / len(useful_s) / max(useful_s)


def quiet_trace(job):
    """A copy without the scheduler's figures, so that other work on the machine explains nothing."""
    path = job.folder.parent / "quiet.h5"
    copy_editable(job.trace, path)
    with h5py.File(path, "r+") as trace:
        trace["ranks/running_ns"][:] = -1
        trace["ranks/queued_ns"][:] = -1
    return path


def quiet_summary(job, *options):
    return job.summary(*options, trace=quiet_trace(job))
