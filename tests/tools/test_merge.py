"""mpyprof-merge makes one trace of programs that were started separately."""

import contextlib
import json
import os
import shutil
import signal

import h5py
import pytest
from harness import ENV, FAILED, Job, needs_namespaces, python, said, wait_until
from trace_reader import events, facts, table

CLIENT = """
    import marshal, os, pathlib, time
    def fit():
        end = time.process_time() + 0.2
        while time.process_time() < end:
            best = sum(range(30_000))
    def ship(name, file):
        pathlib.Path("blob").write_bytes(marshal.dumps(fit.__code__.replace(co_filename=file)))
        os.rename("blob", f"{name}.task")
        while not os.path.exists(f"{name}.done"):
            time.sleep(0.01)
    ship("a", "<dynamic-code>")
    ship("b", "<dynamic-code>")
"""
WORKER = """
    import marshal, os, pathlib, sys, time, types
    name = sys.argv[1]
    while not os.path.exists(f"{name}.task"):
        time.sleep(0.01)
    def serve():
        began_ns = time.time_ns()
        types.FunctionType(marshal.loads(pathlib.Path(f"{name}.task").read_bytes()), globals())()
        return began_ns
    before_ns = time.time_ns()
    began_ns = serve()
    pathlib.Path(f"{name}.done").write_text(f"{before_ns} {began_ns}")
    time.sleep(100 if name == "b" else 0)
"""


def on_node(number):
    options = ["--uts", "--time", "--monotonic", 1000 * number, "--fork"]
    return ["unshare", *options, "sh", "-c", f'hostname node{number} && exec "$@"', "-"]


def run_cluster(job, places=((), ())):
    """A client, a worker that ends, and a worker that is killed."""
    program = [*job.preload(CLOCK="system"), python("py3.13")]
    client, worker = job.script(CLIENT, "client.py"), job.script(WORKER, "worker.py")
    with (
        job.start(*places[0], *program, worker, "a") as first,
        job.start(*places[1], *program, worker, "b"),
    ):
        wait_until(lambda: len(job.spools()) == 2)
        job.run(*program, client)
        assert first.wait() == 0
    job.wait_for_keeper()


def ranks_of(summary, *endings):
    commands = [rank["command"] for rank in summary["per_rank"]]
    return [next(r for r, text in enumerate(commands) if text.endswith(end)) for end in endings]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("cluster"))
    run_cluster(job)
    with h5py.File(job.folder / "results.h5", "w") as results:
        results["energy"] = [1.0]
    assert job.run("mpyprof-merge", ".", job.spool).stdout == f"{job.folder}/merged.h5\n"
    return job


def test_each_program_is_one_rank_with_its_own_calls(cluster):
    summary = cluster.summary(trace="merged.h5")
    client, ended, killed = ranks_of(summary, "client.py", " a", " b")
    assert (summary["ranks"], client) == (3, 2)
    assert [summary["per_rank"][r]["complete"] for r in (client, ended, killed)] == [1, 1, 0]
    assert (summary.calls("ship"), summary.calls("serve")) == ([0, 0, 2], [1, 1, 0])
    assert summary["per_rank"][killed]["last_stack"][0] == "<module>"
    assert not list(cluster.spool.glob("mpyprof.merge-*"))


def test_shipped_code_gets_the_text_of_the_client(cluster):
    summary = cluster.summary(trace="merged.h5")
    assert summary.function("fit")["file"] == str(cluster.folder / "client.py")
    assert "best = sum(range(30_000))" in [hot["source"] for hot in summary["hot_lines"]]


def test_no_balance_is_invented(cluster):
    summary = cluster.summary(trace="merged.h5")
    assert set(summary["efficiency"].values()) == {None}
    assert summary["verdict"]["slowest_rank"] is None
    assert {function["imbalance_s"] for function in summary["functions"]} == {None}
    text = cluster.text(trace="merged.h5")
    assert "  rank 2: client.py\n" in text and "Slowest" not in text


def test_the_other_commands_read_it(cluster):
    cluster.run("mpyprof-report", "merged.h5", "-o", "report.html")
    cluster.run("mpyprof-export", "--to=perfetto", "merged.h5", "-o", "out.pftrace")
    cluster.run("mpyprof-anonymize", "merged.h5", "-o", "shared.anonymous")
    assert b"client.py" not in (cluster.folder / "shared.anonymous").read_bytes()
    cluster.text("--waits", "--ledger", "--tree", "--io", "--memory", trace="merged.h5")
    cluster.run("mpyprof-merge", "merged.h5", ".", "-o", "again.h5")
    for name in ("programs", "timeline", "ranks"):
        assert table(cluster.folder / "again.h5", name) == table(cluster.folder / "merged.h5", name)


@needs_namespaces("--uts", "--time")
def test_nodes_are_aligned_by_the_calendar(job):
    run_cluster(job, (on_node(1), on_node(2)))
    # A batch system wipes the nodes, and leaves only the checkpoint of the killed worker.
    shutil.rmtree(job.spools()[0])
    job.run("mpyprof-merge", ".")
    merged = job.folder / "merged.h5"
    summary = job.summary(trace=merged)
    for name, rank, host in zip("ab", ranks_of(summary, " a", " b"), ("node1", "node2")):
        assert summary["per_rank"][rank]["host"] == host
        (serve,) = (event for event in events(merged, rank) if event.name == "serve")
        before_ns, began_ns = map(int, (job.folder / f"{name}.done").read_text().split())
        start_ns = int(facts(merged)["start_unix_ns"]) + serve.start
        assert before_ns - 20e6 < start_ns < began_ns + 20e6


def altered_copy(job, cluster, **changes):
    shutil.copy(cluster.folder / "trace.h5", job.folder / "other.h5")
    with h5py.File(job.folder / "other.h5", "r+") as trace:
        for name, change in changes.items():
            trace.attrs[name] += change
    return "other.h5"


def test_inputs_that_cannot_be_merged(job, cluster):
    def refusal(*inputs):
        return said(job.run("mpyprof-merge", *inputs, status=1))[-1]

    first, second = cluster.folder / "trace.1.h5", cluster.folder / "trace.h5"
    assert "only one program" in refusal(first, first)
    assert "no program" in refusal(job.spool)
    assert "cannot open absent.h5" in refusal(first, "absent.h5")
    assert "not an mpyprof trace" in refusal(first, cluster.folder / "results.h5")
    assert "of different runs" in refusal(first, altered_copy(job, cluster, start_unix_ns=10**12))
    assert "different modes" in refusal(first, altered_copy(job, cluster, mode=1))
    job.run("mpyprof-anonymize", second, "-o", "shared.h5")
    assert "is anonymized" in refusal(first, "shared.h5")
    assert "cannot write" in refusal(first, second, "-o", "absent/merged.h5")
    assert job.files() == ["other.h5", "shared.h5"]


@pytest.mark.long
@needs_namespaces("--uts", "--time")
def test_dask(job):
    client = job.script("""
        import time
        from distributed import Client
        def fit(seconds):
            end = time.thread_time() + seconds
            while time.thread_time() < end:
                best = sum(range(30_000))
        with Client(scheduler_file="scheduler.json", timeout=200) as client:
            client.wait_for_workers(2)
            client.gather(client.map(fit, [0.3] * 8, pure=False))
    """)
    dask = [*job.preload(), ENV / "workers/bin/dask"]
    options = ["--host=127.0.0.1", "--scheduler-file=scheduler.json", "--no-dashboard"]
    options += ["--dashboard-address=127.0.0.1:0"]
    # The second worker's node lacks the client's script.
    hide = ["unshare", "--mount", "sh", "-c", f'mount --bind /dev/null {client} && exec "$@"', "-"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(job.start(*dask, "scheduler", "--port=0", *options))
        worker = [*dask, "worker", "--nthreads=1", *options]
        stack.enter_context(job.start(*on_node(1), *worker))
        killed = stack.enter_context(job.start(*hide, *on_node(2), *worker))
        job.run(*job.preload(), python("workers"), client, timeout=300)
        os.killpg(killed.pid, signal.SIGKILL)
        job.run("mpyprof-merge", ".", job.spool)
    summary = job.summary(trace="merged.h5")
    assert summary["ranks"] == 4 and sum(summary.calls("fit")) == 8
    assert {"node1", "node2"} <= {rank["host"] for rank in summary["per_rank"]}
    sums = [hot["source"] for hot in summary["hot_lines"] if hot["line"] == 7]
    assert sums == ["best = sum(range(30_000))"], json.dumps(summary["hot_lines"])
    assert ": dask worker\n" in job.text(trace="merged.h5")


@pytest.mark.long
def test_workers_under_a_launcher_of_which_one_fails(job):
    script = job.script("""
        import os, pathlib, time
        rank = os.environ["PMI_RANK"]
        pathlib.Path(rank).touch()
        while not all(map(os.path.exists, "012")):
            time.sleep(0.01)
        if rank == "1":
            raise OSError(28, "disk full")
    """)
    job.mpirun(3, script, status=FAILED)
    job.wait_for_keeper()
    job.run("mpyprof-merge", ".", job.spool)
    ranks = job.summary(trace="merged.h5")["per_rank"]
    raised = [rank["exception"]["message"] for rank in ranks if rank["exception"]]
    assert (len(ranks), raised) == (3, ["disk full"])
