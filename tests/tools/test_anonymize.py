"""An anonymous copy holds nothing private, and gives the same figures and findings."""

import json
import re
import shutil
import socket

import h5py
import numpy as np
import pytest
from harness import TOP, Job

PRIVATE = """
    import time
    from mpi4py import MPI
    import mpyprof
    import private_solver
    world = MPI.COMM_WORLD
    for step in range(4):
        with mpyprof.region("train/step"):
            private_solver.solve(world.rank)  # private remark
        world.allreduce(step)  # private remark
    with mpyprof.region("save /private/place"), open("private.dat", "w") as data:
        data.write("x" * 100_000)
    MPI.File.Open(world, "private.bin", MPI.MODE_CREATE | MPI.MODE_WRONLY).Close()
"""
ALL_TABLES = ["--tree", "--lines", "--waits", "--messages", "--roofline", "--per-rank"]


def figures(value):
    """A JSON value without its texts."""
    if isinstance(value, dict):
        return {key: figures(item) for key, item in value.items() if key != "source"}
    if isinstance(value, list):
        return [figures(item) for item in value]
    return None if isinstance(value, str) else value


def assert_same_results(job, name):
    before = (job.folder / name).read_bytes()
    job.run("mpyprof-anonymize", name, "-o", "copy.h5")
    assert (job.folder / name).read_bytes() == before
    original, copy = (job.summary(*ALL_TABLES, trace=trace) for trace in (name, "copy.h5"))
    assert figures(copy) == figures(original)
    assert [f["kind"] for f in copy["findings"]] == [f["kind"] for f in original["findings"]]
    with h5py.File(job.folder / name) as first, h5py.File(job.folder / "copy.h5") as second:
        for table in first.values():
            for column in table.values():
                # Some released traces have a table of metrics, which nothing reads.
                if column.dtype.kind == "i" and "metrics" not in column.name.split("/"):
                    assert np.array_equal(column, second[column.name]), column.name
        hosts = [list(trace["ranks/host"]) for trace in (first, second)]
        assert len(set(zip(*hosts))) == len(set(hosts[0])) == len(set(hosts[1]))
        assert all(re.fullmatch(rb"(host\d+)?", host) for host in hosts[1])
    return copy


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("private"), ranks_rest=True)
    job.script("import time\ndef solve(rank):\n    time.sleep(0.2 * rank)\n", "private_solver.py")
    script = job.script(PRIVATE, "private_app.py")
    env = {"SLURM_JOB_ID": "private7"}
    job.mpirun(2, script, "--private", env=env, EXCLUDE="private_nothing", MODE="trace,sample")
    return job


def test_nothing_private_is_left(recorded):
    copy = assert_same_results(recorded, "trace.h5")
    with h5py.File(recorded.folder / "copy.h5") as trace:
        columns = (column for table in trace.values() for column in table.values())
        texts = {text for column in columns if column.dtype.kind == "S" for text in column[:]}
    everything = b"\n".join(texts) + (recorded.folder / "copy.h5").read_bytes()
    for private in ("private_[sant]", r"private[./7 ]", "--private", "time.sleep", str(TOP)):
        assert re.search(private.encode(), recorded.trace.read_bytes())
        assert not re.search(private.encode(), everything)
    assert socket.gethostname().encode() not in texts
    assert {"solve", "train/step"} <= copy.names()
    assert re.fullmatch(r"(/name\d+)+/code\d+\.py", copy.finding(name="solve")["user_line"]["file"])
    assert re.search(r"allreduce > MPI_\w+ at code\d+\.py:10", recorded.text(trace="copy.h5"))


def test_the_other_commands_read_the_copy(recorded):
    recorded.run("mpyprof-anonymize", "trace.h5", "-o", "copy.h5")
    recorded.run("mpyprof-report", "copy.h5", "-o", "report.html")
    assert "private_" not in (recorded.folder / "report.html").read_text()
    results = []
    for name in ("trace.h5", "copy.h5"):
        diff = recorded.run("mpyprof-diff", "--json", name, "--vs", name).stdout
        folded = recorded.run("mpyprof-export", "--to", "folded", name, "-o", "-").stdout
        results.append((figures(json.loads(diff)), sorted(re.findall(r"\d+$", folded, re.M))))
    assert results[0] == results[1]


def test_what_a_later_release_adds_is_left_out(recorded):
    with h5py.File(shutil.copy(recorded.trace, recorded.folder / "later.h5"), "r+") as later:
        later.attrs["owner"] = np.bytes_("somebody")
        later["ranks/owner"] = later["owners/name"] = np.array([b"somebody"] * 2)
    recorded.run("mpyprof-anonymize", "later.h5", "-o", "copy.h5")
    assert b"somebody" not in (recorded.folder / "copy.h5").read_bytes()


def test_it_replaces_no_trace(recorded):
    before = recorded.trace.read_bytes()
    shutil.copy(recorded.trace, recorded.folder / "other.h5")
    for words, complaint in (
        ("trace.h5 --force -o trace.h5", "it is the trace itself"),
        ("trace.h5 -o other.h5", "--force replaces it"),
        ("trace.h5 -o /dev/null", "a trace must be a file"),
        ("private_app.py -o never.h5", "not an mpyprof trace"),
    ):
        assert complaint in recorded.run("mpyprof-anonymize", *words.split(), status=1).stderr
    assert recorded.trace.read_bytes() == (recorded.folder / "other.h5").read_bytes() == before
    assert not [*recorded.folder.glob(".mpyprof-*"), *recorded.folder.glob("never.h5")]


def test_every_released_trace(job):
    for archive in (TOP / "tests/data").glob("*.tar.xz"):
        job.run("tar", "-xf", archive)
    shutil.copy(TOP / "tests/data/trace-v1.h5", job.folder)
    traces = sorted(job.folder.rglob("*.h5"))
    assert len(traces) > 6
    for trace in traces:
        assert_same_results(job, trace)
