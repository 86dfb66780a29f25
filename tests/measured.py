"""Compares a trace with the times that its program measured, so that a busy machine fails no test."""

import json

import h5py
import pytest
from harness import PYTHONS, usually
from trace_editor import copy_editable

# These take each of the ways in which calls are hooked. The other Pythons repeat one of them.
ONE_PYTHON_A_HOOK = usually(["py3.9", "py3.11", "py3.13", "py3.14t"], *PYTHONS)

# The recorder's clock and the program's may differ by this much.
CLOCK_ERROR_S = 0.0005


def between(least_s, most_s):
    """Equals a time from a planted sleep up to what the program measured around it."""
    assert least_s <= most_s + CLOCK_ERROR_S
    return pytest.approx((least_s + most_s) / 2, abs=(most_s - least_s) / 2 + CLOCK_ERROR_S)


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


def finding_of(summary, kind, **fields):
    """The first finding of a kind that has these fields. A busy machine may add others."""
    wanted = {"kind": kind, **fields}.items()
    found = [finding for finding in summary["findings"] if wanted <= finding.items()]
    assert found, [(each["kind"], each["evidence"]) for each in summary["findings"]]
    return found[0]
