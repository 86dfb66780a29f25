"""mpyprof.open(), in a process that has neither MPI nor the library."""

import importlib
import shutil
import sys

import h5py
import pytest
from harness import ODD_NAME, PREFIX, TOP
from trace_reader import events

PACKAGES = PREFIX / "lib/mpyprof/python"
sys.path.append(str(PACKAGES))
mpyprof = importlib.import_module("mpyprof")


def test_tables_agree_with_the_summary(viewed):
    summary = viewed.summary()
    with mpyprof.open(viewed.trace) as trace:
        assert trace.facts["load_balance"] == pytest.approx(summary["efficiency"]["load_balance"])
        for key in ("rank", "wall_s", "useful_s", "peak_memory_bytes"):
            assert trace.ranks[key].tolist() == pytest.approx([r[key] for r in summary["per_rank"]])
        work = trace.functions.query("name == 'work'")
        assert work[["rank", "calls", "line"]].values.tolist() == [[r, 3, 18] for r in range(3)]
        assert work["inclusive_s"].tolist() == pytest.approx(
            summary.function("work")["inclusive_s"]
        )
        assert (work["inclusive_s"] > [0.0595, 0.0595, 0.1795]).all()
        assert trace.messages.to_dict("records") == summary["messages"]
        odd = trace.totals(rank=[1]).set_index("name").loc[ODD_NAME]
        assert (odd["rank"], odd["kind"], odd["file"]) == (1, "python", r"<!--bad\xff.py")
    assert not mpyprof.active and "mpi4py" not in sys.modules


def test_events_and_operations_by_rank_and_time(viewed):
    with mpyprof.open(viewed.trace) as trace:
        assert len(trace.events()) == sum(
            r["timeline_events"] for r in viewed.summary()["per_rank"]
        )
        step = trace.events(rank=2).query("name == 'step'").iloc[1]
        window = {"start": step["start_s"] + 1e-9, "end": step["end_s"] - 1e-9}
        within = trace.events(rank=2, **window)
        outer = within[within["depth"] < 4][["name", "depth"]].values.tolist()
        assert outer[:4] == [["<module>", 0], ["main", 1], ["step", 2], ["work", 3]]
        done = trace.operations(rank=2, **window)[["name", "operation", "peer", "tag", "bytes"]]
        assert done.values.tolist()[1:] == [
            ["MPI_Send", "send", 0, 1, 800],
            ["MPI_Wait", "receive", 1, 1, 800],
            ["MPI_Allreduce", "all_to_all", -1, -1, 16],
        ]
        assert trace.events(start=1e6).empty and trace.operations(rank=[]).empty


def test_a_late_window_skips_the_early_rows(chatter, monkeypatch):
    expected = [e for e in events(chatter.trace, 1) if e.name == "burst"][-1]
    rows_read, read = [], h5py.Dataset.__getitem__
    monkeypatch.setattr(
        h5py.Dataset, "__getitem__", lambda d, i: rows_read.append((v := read(d, i)).size) or v
    )
    with mpyprof.open(chatter.trace) as trace:
        assert rows_read == []
        late = trace.events(rank=1, start=expected.start / 1e9, end=expected.end / 1e9)
    assert (late["name"] == "MPI_Sendrecv_replace").sum() == 50_000
    assert max(rows_read) < 51_000


def test_unknown_is_missing(sampled):
    with mpyprof.open(sampled.trace) as trace:
        work = trace.functions.query("name == 'work'")
        assert work["estimated"].tolist() == work["calls"].isna().tolist() == [True, True]
        assert trace.ranks["peak_flops_per_s"].isna().all()


def test_the_first_format_opens():
    with mpyprof.open(TOP / "tests/data/trace-v1.h5") as trace:
        assert trace.facts["format_version"] == 1
        assert set(trace.events()["name"]) == set(trace.functions["name"])
        assert (
            trace.operations().query("operation == 'send'")["bytes"].sum()
            == trace.messages["bytes"].sum()
            == 1_600_000
        )


def test_bad_input_names_its_cause(job, viewed):
    with pytest.raises(FileNotFoundError):
        mpyprof.open(job.trace)
    with pytest.raises(ValueError, match="not an HDF5 file"):
        mpyprof.open(job.script("pass"))
    job.trace.write_bytes(viewed.trace.read_bytes()[:9000])
    with pytest.raises(ValueError, match="truncated or damaged"):
        mpyprof.open(job.trace)
    with h5py.File(shutil.copy(viewed.trace, job.trace), "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match="format version 99"):
        mpyprof.open(job.trace)
    with mpyprof.open(viewed.trace) as trace, pytest.raises(IndexError, match="ranks 0 to 2"):
        trace.events(rank=3)
