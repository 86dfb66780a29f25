"""Traces with more or less than this release writes: other columns, kinds, tracks and tables."""

import csv
import importlib
import json
import pstats
import shutil
import sys

import h5py
import numpy as np
import pytest
from harness import PREFIX, TOP, Job, python, said
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from playwright.sync_api import sync_playwright
from trace_editor import copy_editable
from trace_reader import table

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")

MS = 1_000_000
RANK = 2  # the last, so that its rows can be appended
STREAM = "<b>stream</b> 7"
LINE, IO, GPU_KERNEL, WRITE, FUTURE = 7, 10, 11, 20, 99
TEXT = h5py.string_dtype("utf-8", 512)
TABLES = ("--tree", "--lines", "--waits", "--messages", "--roofline")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A job with the first release's traces, and as trace.h5 an editable copy of one."""
    job = Job(tmp_path_factory.mktemp("growth"))
    job.run("tar", "-xf", TOP / "tests/data/traces-v1.tar.xz")
    copy_editable(job.folder / "mpi.h5", job.trace)
    return job


def append(file, name, /, **cells):
    """Adds a row for the last rank, and gives its number. Cells left out are 0 or empty."""
    for key, column in list(file[name].items()):
        value = cells.get(key, "" if column.dtype.kind == "S" else 0)
        values = [*column[:].tolist(), value.encode() if isinstance(value, str) else value]
        del file[name][key]
        file[name][key] = np.array(values, TEXT if column.dtype.kind == "S" else "i8")
    if name not in file["index"]:
        return len(values) - 1
    file["index"][name][-1] += 1
    return len(values) - 1 - int(file["index"][name][RANK])


def add_call(file, function, start_ns, ms, operation=None, **node):
    times = {"calls": 1, "inclusive_ns": ms * MS, "exclusive_ns": ms * MS}
    row = append(file, "nodes", function=function, **{"parent": -1, "origin": -1} | node, **times)
    append(file, "totals", function=function, primitive_calls=1, **times)
    event = {"start_ns": start_ns, "duration_ns": ms * MS, "calls": 1}
    append(file, "timeline", node=row, operations=int(bool(operation)), **event)
    if operation:
        nobody = {"communicator": -1, "peer": -1, "tag": -1}
        envelope = append(file, "envelopes", kind=operation, bytes=4096, **nobody)
        append(file, "operations", envelope=envelope, request=1)
    return row


@pytest.fixture(scope="module")
def grown(old):
    """Rank 2 gets a track, a later thread that issued its work and writes a file, and a retired table."""
    path = shutil.copy(old.trace, old.folder / "grown.h5")
    with h5py.File(path, "r+") as file:
        file["threads/name"] = np.zeros(len(file["threads/pid"]), TEXT)
        file["nodes/origin"] = np.full(len(file["nodes/parent"]), -1)
        file["index/metrics"] = np.zeros(4, "i8")
        for key in ("name", "node", "site", "value"):
            file[f"metrics/{key}"] = np.zeros(0, TEXT if key == "name" else "i8")
        kinds = {"saxpy": GPU_KERNEL, "write": IO, "novel": FUTURE, "train": 0}
        ids = {name: append(file, "functions", name=name, kind=k) for name, k in kinds.items()}
        site = append(file, "functions", kind=LINE, file="/src/model.py", line=12)
        start, pid = int(file["ranks/span_start_ns"][RANK]), int(file["ranks/pid"][RANK])

        track = append(file, "threads", pid=pid, name=STREAM, events=1)
        train = int(np.diff(file["index/nodes"])[RANK]) + 1
        add_call(file, ids["saxpy"], start, 9000, thread=track, origin=train, site=site)
        thread = append(file, "threads", pid=pid, thread_id=5, events=3, operations=2)
        add_call(file, ids["train"], start, 1, thread=thread)
        below = {"thread": thread, "parent": train, "site": site}
        write = add_call(file, ids["write"], start + 2 * MS, 8000, WRITE, **below)
        add_call(file, ids["novel"], start + 9000 * MS, 7000, FUTURE, **below)
        for node, line, value in [(write, site, 4000), (write, site, 96), (-1, -1, 4)]:
            append(file, "metrics", name="bytes written", node=node, site=line, value=value)
        append(file, "metrics", name="=heap", node=train, site=-1, value=-5)
    return path


def export(job, trace, to):
    path = job.folder / to
    job.run("mpyprof-export", "--to", to, trace, "-o", path)
    return path


def assert_damaged(job, column):
    (line,) = said(job.run("mpyprof-summary", job.trace, status=1))
    assert f"is damaged: its {column.split('/')[0]} table" in line


def test_what_a_reader_does_not_know_is_ignored(old, job):
    with h5py.File(shutil.copy(old.trace, job.trace), "r+") as file:
        file.attrs["novel"] = [1.5, 2.5]
        file["novel/column"] = file["index/novel"] = [1, 2]
        for name in ("ranks", "totals", "timeline", "envelopes", "messages"):
            file[f"{name}/a_novel_column"] = ["of another type and length"]
        file["nodes/flags"][:] |= 1 << 40
        file["ranks/shortfalls"][:] |= 1 << 40
    assert job.text(*TABLES) == old.text(*TABLES)
    with mpyprof.open(job.trace) as new, mpyprof.open(old.trace) as before:
        assert new.ranks.columns.equals(before.ranks.columns)
        assert new.functions.equals(before.functions) and new.messages.equals(before.messages)
        assert new.operations().equals(before.operations())


def test_an_older_trace_has_no_tracks(old):
    assert old.summary()["tracks"] == []
    assert "No named track was recorded." in old.text("--metrics")
    with mpyprof.open(old.trace) as trace:
        assert trace.tracks.empty


@pytest.mark.parametrize("lost", ["nodes/site", "waits", "index/waits"])
def test_a_trace_that_lacks_what_it_must_have_is_damaged(grown, job, lost):
    with h5py.File(shutil.copy(grown, job.trace), "r+") as file:
        del file[lost]
    assert_damaged(job, lost)
    with pytest.raises(ValueError, match=f"is damaged: it lacks {lost}"):
        mpyprof.open(job.trace)


def test_a_reference_to_no_row_is_damage(grown, job):
    with h5py.File(shutil.copy(grown, job.trace), "r+") as file:
        file["nodes/origin"][-1] = 1 << 30
    assert_damaged(job, "nodes/origin")


def test_the_summary_as_json(old, grown):
    summary, before = old.summary(*TABLES, trace=grown), old.summary(*TABLES)
    kinds = [summary.function(name)["kind"] for name in ("saxpy", "write", "novel")]
    assert kinds == ["gpu_kernel", "io", "unknown"]
    place = {"file": "/src/model.py", "line": 12}
    issued = {**place, "total_s": 9, "path": ["train", "saxpy"]}
    assert summary["tracks"] == [
        {"name": STREAM, "total_s": 9, "time_s": [0, 0, 9], "lines": [issued]}
    ]
    assert "metrics" not in summary
    for key in ("efficiency", "verdict", "matching", "waits"):
        assert summary[key] == before[key], key


def test_the_summary_as_text_and_csv(old, grown):
    lines = [" ".join(line.split()) for line in old.text(trace=grown).splitlines()]
    assert {
        f"9.00 s {STREAM}",
        "9.00 s train > saxpy at model.py:12",
    } <= set(lines)
    for label in ("saxpy [gpu_kernel]", "write [io]", "novel [unknown]"):
        assert any(line.endswith(label) for line in lines)
    assert list(csv.reader(old.text("--csv", "--metrics", trace=grown).splitlines()))[1:] == [
        ["track", STREAM, "saxpy", "/src/model.py", "12", "9.000000000"],
    ]


def test_a_region_holds_the_work_that_it_issued(old, grown):
    train = old.summary("--region", "train", trace=grown)
    assert [track["total_s"] for track in train["tracks"]] == [9]
    assert train["per_rank"][RANK]["useful_s"] == 0.001
    assert old.summary("--region", "write", trace=grown).names() == {"write"}
    assert old.summary("--region", "saxpy", trace=grown)["per_rank"][RANK]["useful_s"] == 0
    for options in (("--region", "step"), ("--ranks", "0")):
        elsewhere = old.summary(*options, trace=grown)
        assert elsewhere["tracks"] == []


def test_perfetto(job, grown):
    names, kinds, tracks, slices = {}, {}, {}, {}
    for packet in Trace.FromString(export(job, grown, "perfetto").read_bytes()).packet:
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        kinds |= {entry.iid: entry.name for entry in packet.interned_data.event_categories}
        track, event = packet.track_descriptor, packet.track_event
        tracks[track.uuid] = track.name or track.thread.thread_name
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            arguments = {a.name: a.string_value or a.int_value for a in event.debug_annotations}
            kind = kinds[event.category_iids[0]]
            slices[names[event.name_iid]] = (tracks[event.track_uuid], kind, arguments)
    assert slices["saxpy"] == (STREAM, "gpu_kernel", {"origin": "train"})
    assert slices["write"] == ("thread 5", "io", {"bytes": 4096, "correlation": 1})
    assert slices["novel"] == ("thread 5", "unknown", {"bytes": 4096, "correlation": 1})


def test_the_other_exports_and_diff(old, job, grown):
    speedscope = json.loads(export(job, grown, "speedscope").read_text())
    assert {"saxpy", "write", "novel"} <= {f["name"] for f in speedscope["shared"]["frames"]}
    assert f"rank 2, {STREAM}" in [profile["name"] for profile in speedscope["profiles"]]
    assert "\nsaxpy [gpu_kernel] 9000000\n" in export(job, grown, "folded").read_text()
    assert pstats.Stats(str(export(job, grown, "pstats"))).stats["~", 0, "write"][2] == 8

    def mpi_records(trace):
        text = job.run("otf2-print", export(job, trace, "otf2") / "traces.otf2").stdout
        return [line for line in text.splitlines() if line.startswith("MPI_")], text

    records, text = mpi_records(grown)
    assert records == mpi_records(old.trace)[0] != [] and '"saxpy"' in text
    diff = json.loads(job.run("mpyprof-diff", "--json", old.trace, "--vs", grown).stdout)
    (changes,) = diff["comparisons"]
    assert changes["parallel"]["change"] == 0
    assert [f["name"] for f in changes["functions"][:3]] == ["saxpy", "write", "novel"]


def test_the_report(job, grown):
    job.run("mpyprof-report", grown, "-o", "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((job.folder / "report.html").as_uri())
        shown = " ".join(page.inner_text("#tracks").split())
        rows = page.evaluate("data.shown.at(-1).threads.map((thread) => thread.name)")
    assert f"9.00 s {STREAM} 9.00 s train > saxpy at model.py:12" in shown
    assert STREAM in rows and errors == []


def test_pandas(grown):
    with mpyprof.open(grown) as trace:
        (track,) = trace.tracks.to_dict("records")
        thread = track.pop("thread")
        assert table(grown, "threads", RANK)[thread]["name"] == STREAM
        assert track == {
            **{"rank": RANK, "track": STREAM, "name": "saxpy", "kind": "gpu_kernel"},
            **{"origin": ("train",), "file": "/src/model.py", "line": 12},
            **{"calls": 1, "inclusive_s": 9},
        }
        assert trace.events(RANK).query(f"thread == {thread}")["name"].tolist() == ["saxpy"]
        assert trace.operations(RANK)[["kind", "operation", "request"]].values.tolist()[-2:] == [
            ["io", "write", 1],
            ["unknown", "unknown", 1],
        ]


def test_the_package_from_pip_carries_the_tables(job, grown):
    job.install_annotations()
    code = f"import mpyprof; print(*mpyprof.open('{grown}').tracks['kind'])"
    done = job.run(python("py3.11"), "-c", code, env={"PYTHONPATH": "site"})
    assert done.stdout == "gpu_kernel\n"
