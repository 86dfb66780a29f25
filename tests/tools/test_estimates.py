"""Every output marks the figures of calls that were only watched in part."""

import csv
import json

import h5py
import pytest
from harness import PREFIX, python
from made_up import write_trace
from trace_editor import copy_editable

CALLS_ESTIMATED = 64


def program(rank):
    for _ in range(20):
        with rank.function("tiny", line=10, called_at=2):
            rank.compute(10)
        with rank.function("exact", line=20, called_at=3):
            rank.compute(5)
        rank.barrier(line=4)


@pytest.fixture(scope="module")
def estimated(module_job):
    """Its trace has an estimate of 30 calls of `tiny` on each rank, and exact.h5 has none."""
    job = module_job
    exact = job.trace.with_name("exact.h5")
    write_trace(exact, 2, program)
    copy_editable(exact, job.trace)
    tiny = job.summary(trace="exact.h5").function("tiny")["id"]
    with h5py.File(job.trace, "r+") as trace:
        in_nodes = trace["nodes/function"][:] == tiny
        in_totals = trace["totals/function"][:] == tiny
        trace["nodes/flags"][in_nodes] = CALLS_ESTIMATED
        trace["nodes/calls"][in_nodes] = 30
        trace["totals/calls_estimated"][in_totals] = 1
        trace["totals/calls"][in_totals] = 30
    return job


def row_of(text, name):
    return next(line.split() for line in text.splitlines() if f" {name} (" in line)


@pytest.mark.parametrize("options", [(), ("--tree",)])
def test_the_text_marks_them_and_says_how_to_count_all(estimated, options):
    text = estimated.text(*options)
    assert row_of(text, "tiny")[0] == "~60"
    assert row_of(text, "tiny")[1].startswith("~")
    assert row_of(text, "exact")[0] == "40"
    assert text.count("MPYPROF_OVERHEAD=unlimited") == 1
    assert "MPYPROF_OVERHEAD" not in estimated.text(*options, trace="exact.h5")


@pytest.mark.parametrize("options", [(), ("--region", "<module>")])
def test_json_marks_functions_paths_and_the_ledger(estimated, options):
    summary = estimated.summary("--tree", "--ledger", *options)
    for rows in summary["functions"], summary["tree"]:
        assert [(row["name"], row["estimated"]) for row in rows if row["calls_estimated"]] == [
            ("tiny", True)
        ]
    assert summary.function("tiny")["calls"] == [30, 30]
    assert {row["estimated"] for row in summary["ledger"] if row["function"] == "tiny"} == {True}


@pytest.mark.parametrize("options", [(), ("--tree",), ("--per-rank",)])
def test_csv_has_a_column(estimated, options):
    rows = csv.DictReader(estimated.text("--csv", *options).splitlines())
    assert {row["name"] for row in rows if row["calls_estimated"] != "0"} == {"tiny"}


def test_an_estimate_is_not_taken_for_the_number_of_steps(estimated):
    assert [phase["steps"] for phase in estimated.summary()["phases"] if phase["steps"]] == [20]


def test_the_diff_sees_no_change_in_an_estimated_count(estimated):
    printed = estimated.run("mpyprof-diff", "--json", "exact.h5", "--vs", "trace.h5").stdout
    [comparison] = json.loads(printed)["comparisons"]
    assert not comparison["differs"]
    assert [row["name"] for row in comparison["functions"] if row["estimated"]] == ["tiny"]


@pytest.mark.parametrize("form", ["folded", "speedscope"])
def test_exports_of_totals_mark_the_name(estimated, form):
    printed = estimated.run("mpyprof-export", "--to", form, "trace.h5", "-o", "-").stdout
    assert "~tiny" in printed and "~exact" not in printed


@pytest.mark.parametrize("form", ["pstats", "perfetto", "otf2"])
def test_the_other_exports_say_so(estimated, form):
    for trace, is_said in ("trace.h5", True), ("exact.h5", False):
        result = estimated.run("mpyprof-export", "--to", form, trace, "-o", f"{form}-{is_said}")
        assert ("MPYPROF_OVERHEAD=unlimited" in result.stderr) == is_said


def test_the_report_marks_them(estimated):
    page = estimated.run("mpyprof-report", "trace.h5", "-o", "-").stdout
    assert "~60" in page and "MPYPROF_OVERHEAD=unlimited" in page


def test_the_python_reader_marks_them(estimated):
    script = """import mpyprof
table = mpyprof.open("trace.h5").functions
print(table[table.calls_estimated & table.estimated][["name", "calls"]].to_json(orient="values"))"""
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    printed = estimated.run(python("py3.11"), "-c", script, env=env).stdout
    assert json.loads(printed) == [["tiny", 30]] * 2
