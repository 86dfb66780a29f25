"""One table lies under text, CSV, JSON and pandas, so they agree. Pages are in test_report.py."""

import csv
import io
import json
import re

import pytest
from harness import PREFIX, python
from made_up import working_for, write_trace

TIMES_MS = [100, 300, 200]


@pytest.fixture
def uneven(job):
    write_trace(job.trace, len(TIMES_MS), working_for(TIMES_MS))
    return job


def csv_rows(job, *options):
    return list(csv.DictReader(io.StringIO(job.text("--csv", *options))))


def test_a_function_has_the_same_figures_in_every_format(uneven):
    in_json = uneven.summary().function("work")
    [in_csv] = [row for row in csv_rows(uneven) if row["name"] == "work"]
    for key, expected in {"min_s": 0.1, "mean_s": 0.2, "max_s": 0.3, "slowest_rank": 1}.items():
        assert in_json[key] == float(in_csv[key]) == pytest.approx(expected)
    assert (in_json["total_calls"], in_csv["calls"]) == (3, "3")
    assert (in_json["flops"], in_csv["flops"]) == ([None] * 3, "")
    assert re.search(r"\n +3 +100 ms +200 ms +300 ms +50.0% +200 ms  work \(", uneven.text())


def test_a_list_by_rank_in_json_is_a_row_for_each_rank_in_csv(uneven):
    rows = [row for row in csv_rows(uneven, "--per-rank") if row["name"] == "work"]
    assert [(row["rank"], row["line"], row["calls"]) for row in rows] == [
        (rank, "10", "1") for rank in "012"
    ]
    in_json = uneven.summary().function("work")["inclusive_s"]
    assert [float(row["inclusive_s"]) for row in rows] == in_json == [0.1, 0.3, 0.2]
    [wait] = uneven.summary("--waits")["waits"]
    in_csv = [float(row["time_s"]) for row in csv_rows(uneven, "--waits")]
    assert in_csv == wait["time_s"] == pytest.approx([0.2, 0, 0.1])


@pytest.mark.parametrize("option", ["--gpu", "--io", "--memory", "--metrics"])
def test_a_table_without_rows_is_a_header_in_csv(uneven, option):
    [header] = uneven.text("--csv", option).splitlines()
    assert "file,line" in header


def test_an_estimate_is_marked_in_every_format(sampled):
    in_json = sampled.summary("--ledger")["ledger"]
    in_csv = csv_rows(sampled, "--ledger")
    assert [row["estimated"] for row in in_csv] == [str(int(row["estimated"])) for row in in_json]
    busy = [row for row in in_json if row["class"] != "idle"]
    text = sampled.text("--ledger", f"--top={len(busy)}").partition("(~ is an estimate)\n")[2]
    marked = [bool(re.search(r" ~\d", line[:50])) for line in text.splitlines()[: len(busy)]]
    assert any(marked) and marked.count(True) == sum(row["estimated"] for row in busy)


def test_pandas_tables_hold_what_the_json_does(uneven):
    script = """import json, mpyprof
trace = mpyprof.open("trace.h5")
tables = trace.findings, trace.ledger, trace.what_if("work=0.5")
print(json.dumps([json.loads(table.to_json(orient="records")) for table in tables]))"""
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    printed = uneven.run(python("py3.11"), "-c", script, env=env).stdout
    findings, ledger, [what_if] = json.loads(printed)
    summary = uneven.summary("--ledger")
    assert [(row["kind"], row["rank"]) for row in findings] == [("imbalance", 1)]
    assert findings[0].keys() == summary["findings"][0].keys()
    assert [row.keys() for row in ledger] == [row.keys() for row in summary["ledger"]]
    assert sum(row["time_s"] for row in ledger) == pytest.approx(0.9)
    assert what_if["predicted_s"] == pytest.approx(0.15)
