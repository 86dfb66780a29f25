"""Every call of torch.distributed, with its group, bytes, times and line."""

import json

import pytest
from harness import PREFIX, PROGRAMS, Job, python
from own_times import within
from torch_jobs import NEWEST, OLDEST, forked, line_of

PROGRAM = "torch_calls.py"
# The name, the root, and the bytes on rank 0.
COLLECTIVES = [
    ("broadcast", 2, 4),
    ("reduce", 1, 16),
    ("gather", 2, 12),
    ("scatter", 1, 16),
    ("all_reduce", None, 5),
    ("all_gather", None, 24),
    ("all_gather", None, 28),
    ("reduce_scatter", None, 96),
    ("all_to_all", None, 108),
    ("barrier", None, 0),
    ("monitored_barrier", None, 0),
]


@pytest.fixture(scope="module", params=[NEWEST, pytest.param(OLDEST, marks=pytest.mark.long)])
def calls(request, tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("calls"))
    return job, job.run(*forked(job, 3, PROGRAMS / PROGRAM, torch=request.param))


def test_the_monitor_gets_each_collective(calls):
    _, done = calls
    expected = [[f"gloo:{name}", *rest, "the default group"] for name, *rest in COLLECTIVES]
    assert json.loads(done.stdout.splitlines()[-1]) == expected


def test_groups_sequences_and_bytes(calls):
    job, _ = calls
    code = "import mpyprof; print(mpyprof.open('trace.h5').collectives.to_json(orient='records'))"
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    rows = json.loads(job.run(python("py3.11"), "-c", code, env=env).stdout)
    first = [row for row in rows if row["rank"] == 0]
    (paired,) = (row for row in first if row["members"] == [0, 2])
    assert (paired["group"], paired["sequence"], paired["bytes"]) == ("group 1", 1, 48)
    first.remove(paired)
    assert [row["sequence"] for row in first] == list(range(1, len(first) + 1))
    assert all(row["members"] == [0, 1, 2] and row["done_s"] > row["start_s"] for row in first)
    # DTensor's reduction, and then FSDP's shard of the weights and its whole gradient.
    assert [(row["name"], row["bytes"]) for row in first[-3:]] == [
        ("gloo:all_reduce", 56),
        ("gloo:all_gather", 80),
        ("gloo:reduce_scatter", 240),
    ]
    summary = job.summary("--per-rank")
    assert [group["members"] for group in summary["groups"]] == [[0, 1, 2], [0, 2]]
    assert summary.messages() == {(0, 1): (1, 44), (0, 2): (1, 40)}
    assert summary.function("gloo:recv")["bytes"] == [0, 44, 40]
    assert all(rank["shortfalls"] == 0 for rank in summary["per_rank"])


def test_waits_are_at_the_lines_that_block(calls):
    job, _ = calls
    summary = job.summary("--waits", "--per-rank")
    by_line = {(wait["line"], wait["kind"]): wait["time_s"] for wait in summary["waits"]}
    took_s = [json.loads((job.spool / f"times.{rank}").read_text()) for rank in range(3)]
    # Each wait is for a sleep of 0.6 s, less any time by which the waiting rank came late.
    late_s = by_line[line_of(PROGRAM, "late sender"), "late_sender"][2]
    assert late_s == within(0.3, took_s[2]["messages"])
    for way in ("work", "future"):
        first_s, *others_s = by_line[line_of(PROGRAM, f"for the {way}"), "wait_at_collective"]
        assert first_s == 0
        assert others_s == [within(0.3, took_s[rank][way] - 0.1) for rank in (1, 2)]
    assert summary.calls("gloo:is_completed")[1] > 10
    # Twice while it sleeps before waiting, and all the while that it polls.
    assert summary["per_rank"][1]["hidden_comm_s"] == within(0.6, sum(took_s[1].values()) - 0.6)
    assert "not matched" not in job.text("--waits")
