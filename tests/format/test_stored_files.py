"""Every command gives the stored output for the files of a release, from record_files.py."""

import hashlib
import importlib
import json
import marshal
import re
import shutil
import sys

import h5py
import pytest
from expected_output import ExpectedOutput
from google.protobuf.json_format import MessageToDict
from harness import PREFIX, TOP, Job
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")

TRACES = ["mpi", "sampled", "hung", "serial", "one-rank", "emulated"]
WITH_TIMELINES_STORED = TRACES[:3]
RECOVERED = ["spool", "checkpoint", "spool-less-a-rank"]
# From sources-5f3690c.tar.xz, which has files, memory, GPUs, PyTorch and named sums.
OF_SOURCES = ["gpu", "torch", "metrics"]
RECOVERED_OF_SOURCES = ["gpu-spool", "gpu-checkpoint"]
TABLES_OF_SOURCES = "--io --memory --gpu --metrics --waits --messages --per-rank"
ALL_TABLES = "--tree --lines --waits --messages --roofline --per-rank"
SUMMARIES = ["", *ALL_TABLES.split(), "--top 3", "--ranks 0", "--csv"]
MOST_VALUES_LISTED = 1000


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A job whose folder holds the stored files, and the traces recovered from them."""
    job = Job(tmp_path_factory.mktemp("stored"))
    for archive in ("traces-v1.tar.xz", "killed-v1.tar.xz", "sources-5f3690c.tar.xz"):
        job.run("tar", "-xf", TOP / "tests/data" / archive)
    partial = shutil.copytree(job.folder / "spool", job.folder / "spool-less-a-rank")
    min(partial.glob("*.state"), key=lambda path: int(path.name.split(".")[0])).unlink()
    for name in RECOVERED + RECOVERED_OF_SOURCES:
        result = job.run("mpyprof-recover", name, "-o", f"{name}.h5")
        assert (result.stdout, result.stderr) == (f"{job.folder / name}.h5\n", "")
    return job


@pytest.fixture
def check(request):
    return ExpectedOutput(request.config.getoption("--store-expected")).check


def transcript(job, commands):
    results = [job.run(*command.split()) for command in commands]
    return "".join(f"$ {' '.join(r.args)}\n{r.stdout}{r.stderr}\n" for r in results)


def without_release(text):
    """The release's number, wherever a command signs its output."""
    return re.sub(r"(mpyprof(-export)?[ @])\d+\.\d+\.\d+", r"\1RELEASE", text)


def printed_json(job, command):
    return json.loads(without_release(job.run(*command.split()).stdout))


def export(job, name, to, *options):
    path = job.folder / "-".join([name, to, *options])
    job.run("mpyprof-export", "--to", to, *options, f"{name}.h5", "-o", path)
    return path


def test_the_files_fill_every_table_and_hold_every_kind(stored):
    filled, kinds = set(), {"functions": set(), "envelopes": set(), "communicators": set()}
    for name in TRACES:
        with h5py.File(stored.folder / f"{name}.h5") as file:
            tables = set(file)
            filled |= {table for table in file if len(next(iter(file[table].values())))}
            for table, found in kinds.items():
                found.update(file[table]["kind"][:].tolist())
    assert filled == tables
    assert kinds == {
        "functions": set(range(10)),
        "envelopes": set(range(1, 27)),
        "communicators": set(range(4)),
    }
    assert any(path.stat().st_size for path in stored.folder.glob("spool/*.events"))


def test_the_files_of_5f3690c_fill_every_table_that_it_added(stored):
    def filled(name):
        with h5py.File(stored.folder / f"{name}.h5") as file:
            return {table for table in file if len(next(iter(file[table].values())))}

    with h5py.File(stored.folder / "gpu.h5") as file:
        added = set(file) - set().union(*map(filled, TRACES))
    assert added == {"metrics", "line_samples", "files", "memory", "memory_lines"}
    assert added <= set().union(*map(filled, OF_SOURCES))


@pytest.mark.parametrize("name", ["gpu", *RECOVERED_OF_SOURCES])
def test_the_files_of_5f3690c_give_what_their_program_did(stored, name):
    summary = stored.summary("--io", "--gpu", trace=f"{name}.h5")
    assert [summary.calls(function) for function in ("task", "save")] == [[6, 6], [10, 10]]
    assert summary.function("nccl:all_reduce")["bytes"][1] == 10 * 4 * 10**6
    assert sum(row["calls"] for row in summary["gpu"]["kernels"]) == 40
    quick, slow = summary["per_rank"]
    assert quick["comm_s"] - slow["comm_s"] > 0.15, "ten steps of 18 ms"
    with h5py.File(stored.folder / f"{name}.h5") as file:
        assert (file["files/written_bytes"][:] == 100_000).sum() == 2


@pytest.mark.parametrize("name", OF_SOURCES + RECOVERED_OF_SOURCES)
def test_summary_of_sources(stored, check, name):
    command = f"mpyprof-summary --json {TABLES_OF_SOURCES} {name}.h5"
    check(f"{name}/summary.json", printed_json(stored, command))


@pytest.mark.parametrize("name", TRACES + RECOVERED)
def test_summary_as_text(stored, check, name):
    options = SUMMARIES if name in TRACES else [ALL_TABLES]
    if name in ("mpi", "sampled"):
        options = [*options, "--region step --waits"]
    commands = (f"mpyprof-summary {option} {name}.h5" for option in options)
    check(f"{name}/summary.txt", transcript(stored, commands))


@pytest.mark.parametrize("name", TRACES + RECOVERED)
def test_summary_as_json(stored, check, name):
    command = f"mpyprof-summary --json {ALL_TABLES} {name}.h5"
    check(f"{name}/summary.json", printed_json(stored, command))


def test_flops_from_another_run(stored, check):
    command = "mpyprof-summary --roofline --flops-from emulated.h5 fast-1.h5"
    check("emulated/flops-from.txt", transcript(stored, [command]))


DIFFS = {
    "repeated": "fast-1.h5 fast-2.h5 --vs slow-1.h5 slow-2.h5",
    "single": "--top 5 fast-1.h5 --vs slow-1.h5",
    "region": "--region step fast-1.h5 --vs slow-1.h5",
    "scaling": "one-rank.h5 fast-1.h5 mpi.h5",
    "weak": "--weak one-rank.h5 fast-1.h5 mpi.h5",
}


def test_diff_as_text(stored, check):
    check("diff.txt", transcript(stored, (f"mpyprof-diff {words}" for words in DIFFS.values())))


def test_diff_as_json(stored, check):
    printed = {key: printed_json(stored, f"mpyprof-diff --json {DIFFS[key]}") for key in DIFFS}
    check("diff.json", printed)


def test_top(stored, check):
    text = transcript(stored, (f"mpyprof-top --once {name}" for name in RECOVERED))
    check("top.txt", re.sub(r", as of [^:]* ago", "", text))


def test_symbols_that_cannot_be_found_again_are_kept(stored, job):
    shutil.copy(stored.folder / "sampled.h5", job.trace)
    before = job.summary().function("mesh::relax<double>")
    job.run("mpyprof-symbols", "--local", job.trace)
    assert job.summary().function("mesh::relax<double>") == before


@pytest.mark.parametrize("name", TRACES)
def test_report(stored, check, name):
    page = stored.run("mpyprof-report", f"{name}.h5", "-o", "-").stdout
    data = re.search(r'<script type="application/json" id="data">(.*?)</script>', page, re.S)
    check(f"{name}/report.json", json.loads(without_release(data[1])))


@pytest.mark.parametrize("name", TRACES)
def test_export_of_totals(stored, check, name):
    folded = export(stored, name, "folded", "--per-rank").read_text()
    functions = marshal.loads(export(stored, name, "pstats").read_bytes())
    check(f"{name}/totals.txt", "\n".join([folded, *map(repr, functions.items()), ""]))


def test_export_of_a_window(stored, check):
    with mpyprof.open(stored.folder / "mpi.h5") as trace:
        step = trace.events(2).query("name == 'step'").iloc[1]
    options = ("--ranks=0,2", f"--start={step['start_s']}s", f"--end={step['end_s']}s")
    check("mpi/window.txt", export(stored, "mpi", "folded", *options).read_text())


@pytest.mark.parametrize("name", WITH_TIMELINES_STORED)
def test_export_to_speedscope(stored, check, name):
    text = export(stored, name, "speedscope").read_text()
    check(f"{name}/speedscope.json", json.loads(without_release(text)))


@pytest.mark.parametrize("name", WITH_TIMELINES_STORED)
def test_export_to_perfetto(stored, check, name):
    packets = Trace.FromString(export(stored, name, "perfetto").read_bytes()).packet
    lines = (json.dumps(MessageToDict(packet), sort_keys=True) + "\n" for packet in packets)
    check(f"{name}/perfetto.txt", without_release("".join(lines)))


@pytest.mark.parametrize("name", WITH_TIMELINES_STORED)
def test_export_to_otf2(stored, check, name):
    anchor = export(stored, name, "otf2") / "traces.otf2"
    parts = [stored.run("otf2-print", *o, anchor, env={"TZ": "UTC"}).stdout for o in (["-G"], [])]
    check(f"{name}/otf2.txt", re.sub(" +", " ", without_release("".join(parts))))


def columns_of(frame):
    """Each column's type and values, or for a long column their digest."""
    columns = {}
    for name, column in frame.items():
        values = column.astype(object).where(column.notna(), None).tolist()
        if len(values) > MOST_VALUES_LISTED:
            values = [len(values), hashlib.sha256(json.dumps(values).encode()).hexdigest()]
        columns[name] = [column.dtype.kind if len(values) else "", *values]
    return columns


@pytest.mark.parametrize("name", TRACES + RECOVERED)
def test_data_frames(stored, check, name):
    with mpyprof.open(stored.folder / f"{name}.h5") as trace:
        frames = {key: getattr(trace, key) for key in ("ranks", "functions", "messages")}
        frames |= {"events": trace.events(), "operations": trace.operations()}
        # A recovered trace is written by this release, in its own version of the format.
        own = ("producer", "format_version") if name in RECOVERED else ()
        facts = {key: value for key, value in trace.facts.items() if key not in own}
    check(f"{name}/frames.json", {"facts": facts} | {k: columns_of(f) for k, f in frames.items()})


@pytest.mark.parametrize("name", ["spool", "checkpoint"])
def test_version_2_of_the_spool_holds_what_version_1_of_the_same_job_does(stored, job, name):
    def counts(summary):
        ours = [f for f in summary["functions"] if f["kind"] in ("mpi", "kernel", "region")]
        ours = [f for f in ours if f["name"] != "MPI_Test"]  # it polls until a message has come
        return {f["name"]: (f["calls"], f["bytes"]) for f in ours}, summary.messages()

    job.run("tar", "-xf", TOP / "tests/data/killed-v2.tar.xz")
    assert job.run("mpyprof-recover", name, "-o", "trace.h5").stderr == ""
    calls, messages = counts(job.summary())
    assert len(calls) > 3 and messages
    assert (calls, messages) == counts(stored.summary(trace=f"{name}.h5"))
