"""A new source is one file and one row: programs/toy_source.c, linked with the build's objects."""

import importlib
import sys

import pytest
import toy_library
from harness import BUILD, PREFIX, TOP, python, said
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from playwright.sync_api import sync_playwright

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")


@pytest.fixture(scope="module")
def toy(module_job):
    job = module_job
    library = toy_library.build(job, TOP, BUILD)
    preload = ["env", f"LD_PRELOAD={library}", "MPYPROF_MIN_DURATION=0"]
    result = job.run(
        "mpirun.mpich", "-np", 2, *preload, python("py3.13"), job.script(toy_library.PROGRAM)
    )
    assert said(result) == [f"wrote {job.trace}"]
    return job


def test_it_makes_a_job_without_mpi(toy):
    summary = toy.summary()
    assert (summary["complete"], summary["mpi_library"]) == (True, "toy 1.0")
    assert summary.calls("tiny") == [30000, 30000]
    assert toy.spools() == []


def test_the_summary_has_its_calls_and_none_of_the_recorders(toy):
    summary = toy.summary("--tree")
    assert summary.calls("toy_write") == summary.calls("toy_kernel") == [5, 5]
    assert summary.function("toy_write")["kind"] == "io"
    assert ("<module>", "save", "toy_write") in summary.paths()
    (track,) = summary["tracks"]
    assert (track["name"], track["time_s"]) == ("toy stream", pytest.approx([0.005] * 2, rel=0.05))
    assert [(row["line"], row["path"][-2:]) for row in track["lines"]] == [
        (5, ["save", "toy_kernel"])
    ]
    text = " ".join(toy.text().split())
    assert "save > toy_kernel at app.py:5" in text


def test_pandas(toy):
    with mpyprof.open(toy.trace) as trace:
        assert trace.events(rank=1)["name"].value_counts()["toy_kernel"] == 5
        operations = trace.operations(rank=1)
    # Each write and the work that it issued share a correlation id.
    assert sorted(operations["request"]) == sorted([1, 2, 3, 4, 5] * 2)
    assert set(zip(operations["operation"], operations["bytes"])) == {("write", 100)}


def test_perfetto(toy):
    toy.run("mpyprof-export", "--to=perfetto", "trace.h5", "-o", "out.pftrace")
    packets = Trace.FromString((toy.folder / "out.pftrace").read_bytes()).packet
    tracks = {p.track_descriptor.uuid: p.track_descriptor.name for p in packets}
    begun = [
        tracks[p.track_event.track_uuid]
        for p in packets
        if p.track_event.type == TrackEvent.TYPE_SLICE_BEGIN
    ]
    assert begun.count("toy stream") == 10
    assert "toy_write" in {name.name for p in packets for name in p.interned_data.event_names}


def test_report(toy):
    toy.run("mpyprof-report", "trace.h5", "-o", "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium")
        page = browser.new_page()
        page.goto((toy.folder / "report.html").as_uri())
        text = page.inner_text("body")
        browser.close()
    assert all(name in text for name in ("toy stream", "toy_kernel"))
