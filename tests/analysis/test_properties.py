"""What must hold of the summary of any program, checked on random ones."""

import os
import random

import pytest
from harness import usually
from made_up import exactly, summarise
from random_programs import random_program

SEEDS = int(os.environ.get("PROPERTY_SEEDS", "24"))
pytestmark = pytest.mark.parametrize("seed", usually(range(min(SEEDS, 12)), *range(SEEDS)))

SIZES = [2, 3, 4, 7, 16, 64]


def size_for(seed):
    return SIZES[seed % len(SIZES)]


def run(job, seed, numbers=None, sound_ranks=0):
    size = size_for(seed)
    program = random_program(seed, size)
    return summarise(
        job, size + sound_ranks, program, latency_ms=0.05, call_ms=0.001, numbers=numbers
    )


def objects_in(value):
    """Every JSON object at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def test_no_saving_exceeds_the_runtime(job, seed):
    summary = run(job, seed)
    assert summary["efficiency"]["ideal_s"] <= summary["wall_s"]
    for row in objects_in(summary):
        for key in ("saving_s", "balancing_saves_s", "gain_s"):
            assert 0 <= (row.get(key) or 0) <= summary["wall_s"], row


def test_no_mean_exceeds_its_maximum(job, seed):
    run(job, seed)
    summary = job.summary("--waits", "--tree", "--lines")
    pairs = [
        (row, key, key.replace("mean", "max"))
        for row in objects_in(summary)
        for key in row
        if "mean" in key and key.replace("mean", "max") in row
    ]
    assert pairs
    for row, mean, most in pairs:
        assert row[mean] <= row[most], row


def test_renumbering_the_ranks_renumbers_the_findings(job, seed):
    size = size_for(seed)
    numbers = [*random.Random(seed).sample(range(1, size), size - 1), 0]
    before = run(job, seed)["findings"]
    after = run(job, seed, numbers=numbers)["findings"]
    assert [(f["kind"], f["name"], f["rank"]) for f in after] == [
        (f["kind"], f["name"], None if f["rank"] is None else numbers[f["rank"]]) for f in before
    ]
    for key in ("saving_s", "balancing_saves_s", "wait_s"):
        assert [f[key] for f in after] == exactly([f[key] for f in before])


def cause_of(finding):
    return finding["kind"], finding["name"], finding["rank"]


def is_barely_shown(finding, runtime_s):
    """Whether less than twice the least of docs/internals/analysis.md is at stake."""
    at_stake_s = finding["balancing_saves_s"] or finding["saving_s"]
    if finding["kind"] == "moving_imbalance":
        at_stake_s /= 2
    return at_stake_s < 2 * max(0.05 * runtime_s, 0.02)


def test_adding_a_sound_rank_changes_no_cause(job, seed):
    """A further rank takes a share of balanced work, so a small loss may become worth showing."""
    before = [cause_of(finding) for finding in run(job, seed)["findings"]]
    summary = run(job, seed, sound_ranks=1)
    after = [
        cause_of(finding)
        for finding in summary["findings"]
        if cause_of(finding) in before or not is_barely_shown(finding, summary["wall_s"])
    ]
    assert set(after) == set(before)
