"""mpyprof-summary's options, formats and refusals."""

import csv
import io
import re
import shutil

import h5py
import pytest
from harness import PROGRAMS, TOP, said
from made_up import exactly, working_for, write_trace


@pytest.fixture(scope="module")
def ran(module_job):
    module_job.mpirun(4, PROGRAMS / "imbalance.py")
    return module_job


@pytest.fixture
def uneven(job):
    """The times of programs/imbalance.py, exactly."""
    write_trace(job.trace, 4, working_for([100, 200, 300, 400]))
    return job


def fits_one_screen(text):
    lines = text.splitlines()
    return len(lines) <= 40 and max(map(len, lines)) <= 100


def test_text_has_every_section(ran):
    text = ran.text()
    assert fits_one_screen(text)
    assert "\nParallel efficiency " in text
    for part in (
        "peak memory",
        "host: CPUs",
        "imbal.",
        "bandwidth",
        "MPI_Barrier",
        "Estimated profiler",
    ):
        assert part in text


def test_text_leads_with_the_waiting_and_has_a_bar_for_each_rank(uneven):
    text = uneven.text()
    assert text.startswith("1. Ranks 0-2 waited ")
    bars = [re.search(r" ([-#!]+)\.* ", line)[1] for line in text.splitlines() if " MiB " in line]
    assert list(map(len, bars)) == [5, 10, 15, 20]


def test_a_number_stays_beside_its_unit(job):
    """The function's name moves every later word of the finding along the line."""
    for length in range(1, 22, 2):

        def program(rank, name="w" * length):
            with rank.function(name, line=10, called_at=2):
                rank.sleep(100 + 100 * rank.number, line=11)
            rank.barrier(line=3)

        write_trace(job.trace, 2, program)
        assert not re.search(r"\d\n +m?s\b", job.text())


def test_tree(ran):
    text = ran.text("--tree")
    assert "  <module> (imbalance.py:1)\n" in text
    assert "    work (imbalance.py:12)\n" in text
    assert len(ran.text("--tree", "--top", 500).splitlines()) > 400


def test_top_and_ranks(uneven):
    assert [f["name"] for f in uneven.summary("--top", 1)["functions"]] == ["work"]
    assert uneven.text("--top", 1).split("\n\n", 1)[1].count("MPI_") == 1
    summary = uneven.summary("--ranks", "0, 2")
    assert [rank["rank"] for rank in summary["per_rank"]] == [0, 2]
    assert summary.function("work")["inclusive_s"] == exactly([0.1, 0.3])
    assert summary["efficiency"]["load_balance"] == exactly(2 / 3)
    assert uneven.summary("--ranks", 1).function("work")["imbalance_pct"] is None


def test_csv_agrees_with_json(uneven):
    work = uneven.summary().function("work")
    (row,) = (r for r in csv.DictReader(io.StringIO(uneven.text("--csv"))) if r["name"] == "work")
    assert (row["calls"], row["slowest_rank"], row["line"]) == ("4", "3", "10")
    assert float(row["mean_s"]) == pytest.approx(work["mean_s"])
    rows = csv.DictReader(io.StringIO(uneven.text("--csv", "--per-rank")))
    assert [float(r["inclusive_s"]) for r in rows if r["name"] == "work"] == pytest.approx(
        work["inclusive_s"]
    )


def test_imbalance_of_the_interfaces_example(job):
    others = (16 * 3958.183 - 4841.430) / 15
    write_trace(job.trace, 16, working_for([others] * 15 + [4841.430]))
    assert job.summary().function("work")["imbalance_pct"] == pytest.approx(19.5, abs=0.05)


def test_a_thousand_ranks_stay_one_screen(job):
    write_trace(job.trace, 1000, working_for([200 if r == 737 else 100 for r in range(1000)]))
    text = job.text()
    assert fits_one_screen(text)
    assert "Slowest is rank 737" in text
    summary = job.summary("--top", 1)
    assert "messages" not in summary
    assert "calls" not in summary["functions"][0]
    assert len(job.summary("--top", 1, "--per-rank")["functions"][0]["calls"]) == 1000


def test_names_stay_text(job):
    script = job.script(r"""
        import time
        def f(): time.sleep(0.05)
        name = '=1+1,"q";\x1b[31m\n\u00e9\U0001f600'
        f.__code__ = f.__code__.replace(co_qualname=name, co_filename="bad\udcff.py")
        f()
    """)
    job.alone("py3.11", script)
    assert job.summary().function('=1+1,"q";\x1b[31m\n\u00e9\U0001f600')["file"] == r"bad\xff.py"
    shown = '=1+1,"q";\\x1b[31m\\x0a\u00e9\U0001f600'
    assert shown in job.text()
    assert "'" + shown in [row["name"] for row in csv.DictReader(io.StringIO(job.text("--csv")))]


def spoil(ran, path, how):
    if how == "truncated":
        path.write_bytes(ran.trace.read_bytes()[:20000])
    elif how in ("empty", "text"):
        path.write_text("" if how == "empty" else "rank,time\n0,1\n")
    elif how == "folder":
        path.mkdir()
    elif how != "missing":
        shutil.copy(ran.trace, path)
        with h5py.File(path, "w" if how == "foreign" else "r+") as file:
            if how == "newer":
                file.attrs["format_version"] = 99
            elif how == "gutted":
                del file["totals/calls"]
            elif how == "corrupt":
                file["totals/function"][0] = -5


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("missing", "No such file"),
        ("empty", "is empty"),
        ("text", "not an HDF5 file"),
        ("folder", "is a folder"),
        ("truncated", "truncated"),
        ("foreign", "not an mpyprof trace"),
        ("newer", "format version 99"),
        ("gutted", "is damaged"),
        ("corrupt", "is damaged"),
    ],
)
def test_bad_files_get_one_line(ran, job, how, cause):
    spoil(ran, job.trace, how)
    result = job.run("mpyprof-summary", "trace.h5", status=1)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in said(result)[0]


@pytest.mark.parametrize(
    "arguments",
    ["", "--nope trace.h5", "--top 0 trace.h5", "--ranks 4 trace.h5", "--ranks x trace.h5",
     "--json --csv trace.h5", "trace.h5 trace.h5", "trace.h5 --top"],
)  # fmt: skip
def test_wrong_usage(ran, arguments):
    (line,) = said(ran.run("mpyprof-summary", *arguments.split(), status=2))
    assert line.endswith("see mpyprof-summary --help")


def test_files_of_every_released_version_open(job):
    """Each holds examples/ring.c on two ranks."""
    job.run("tar", "-xf", TOP / "tests/data/spool-v1.tar.gz")
    job.run("mpyprof-recover", "spool-v1", "-o", "trace.h5")
    job.run("mpyprof-recover", "checkpoint-v1", "-o", "other.h5")
    for trace in (job.trace, "other.h5", TOP / "tests/data/trace-v1.h5"):
        summary = job.summary("--tree", trace=trace)
        assert summary.messages() == {(0, 1): (1000, 800_000), (1, 0): (1000, 800_000)}
        assert [rank["timeline_events"] for rank in summary["per_rank"]] == [1003, 1003]
        assert summary["complete"]
