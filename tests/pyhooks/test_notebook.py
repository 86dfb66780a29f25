"""%%mpyprof in real kernels, which were started without the preload unless a test says otherwise."""

import html
import json
import re
import textwrap

import pytest
from harness import ENV, LIBRARY, PREFIX, PROGRAMS, Job, python

SETUP = """
    import asyncio, concurrent.futures, ctypes, multiprocessing, os, signal, sys, threading, time
    import joblib, numpy

    def nap(seconds):
        time.sleep(seconds)

    def state():
        threads = os.popen(f"cat /proc/{os.getpid()}/task/*/comm 2>&1").readlines()
        maps = open("/proc/self/maps").read()
        return dict(os.environ), threads.count("mpyprof\\n"), maps.count("mpyprof.cell-")

    def keep_busy():
        while not done.wait(0.001):
            matrix @ matrix
            os.stat(".")

    def interrupt_nap(thread):
        while sys._current_frames()[thread].f_code.co_name != "nap":
            time.sleep(0.01)
        signal.pthread_kill(thread, signal.SIGINT)

    matrix = numpy.ones((100, 100))
    early = concurrent.futures.ThreadPoolExecutor(2)
    list(early.map(nap, [0.01] * 4))
    done = threading.Event()
    before = state()
"""

# A cell's number is its place here, from 1.
CELLS = {
    "setup": SETUP,
    "load": "%load_ext mpyprof\nimport mpyprof",
    "plain": """
        %%mpyprof -o plain.h5
        start = time.perf_counter()

        nap(0.3)
        took = time.perf_counter() - start
        with open("data", "wb") as file, mpyprof.region("saving"):
            file.write(bytes(3_000_000))
        matrix @ matrix
        took
    """,
    "between": "nap(0.01)\n@mpyprof.trace\ndef marked(): pass\nprint(_ == took, state() == before)",
    "again": "%%mpyprof -o again.h5\nfor i in range(7): nap(0.001)\nmarked()",
    "pools": """
        %%mpyprof -o pools.h5
        list(early.map(nap, [0.02] * 5))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(nap, [0.02] * 6, chunksize=1)
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(time.sleep, [0.02] * 3))
        joblib.Parallel(2, batch_size=1)(joblib.delayed(nap)(0.02) for i in range(4));
    """,
    "thread": "busy = threading.Thread(target=keep_busy)\nbusy.start()",
    "raises": "%%mpyprof -o raises.h5\nawait asyncio.sleep(0.01)\nnap(0.05)\n1 / 0",
    "interrupted": """
        %%mpyprof -o interrupted.h5
        threading.Thread(target=interrupt_nap, args=[threading.get_ident()]).start()
        nap(60)
    """,
    "nested": "%%mpyprof -o nested.h5\n%%capture kept\nnap(0.01)\n%time print('inner')",
    "end": "done.set()\nbusy.join()\nprint(kept.stdout.split()[0], state() == before)",
    "unknown option": "%%mpyprof --fast\nprint('ran')",
    "other file": "%%mpyprof -o data\nprint('ran')",
    "open": "mpyprof.open('plain.h5')",
    "old": "def spin():\n    pass",
    "new": "def spin():\n    end = time.thread_time() + 0.15\n    while time.thread_time() < end: pass",
    "shipped": """
        %%mpyprof -o shipped.h5
        spin.__code__ = spin.__code__.replace(co_filename="<dynamic-code>")  # As cloudpickle does.
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.apply(spin)
    """,
}

ENGINE_CELLS = {
    "start": """
        import ipyparallel
        cluster = ipyparallel.Cluster(engines="mpi", n=2, log_level=40)
        cluster.start_and_connect_sync().activate()
        %load_ext mpyprof
    """,
    "setup": """
        %%px
        import time
        from mpi4py import MPI
        comm = MPI.COMM_WORLD.Dup()
        comm.allreduce(0)
        def work():
            time.sleep(0.01 + 0.1 * comm.rank)
    """,
    "first": "%%px\n%%mpyprof -o first.h5\nfor i in range(8):\n    work()\n    comm.Barrier()",
    "second": "%%mpyprof -o second.h5\n%%px\nfor i in range(8):\n    work()\n    comm.allreduce(i)",
    "fails": "%%px\n%%mpyprof -o fails.h5\ncomm.Barrier()\n1 / comm.rank",
    "stop": "cluster.stop_cluster_sync()",
}


def prepared(job):
    job.env |= {
        "PYTHONPATH": str(PREFIX / "lib/mpyprof/python"),
        "PATH": f"{ENV / 'workers/bin'}:{job.env['PATH']}",
        "IPYTHONDIR": str(job.folder.parent / "ipython"),
    }
    return job


class Notebook:
    def __init__(self, job, cells, *variables):
        self.job = prepared(job)
        path = job.folder.parent / "cells.json"
        path.write_text(json.dumps({k: textwrap.dedent(v).strip() for k, v in cells.items()}))
        result = job.run(python("workers"), PROGRAMS / "run_notebook.py", path, *variables)
        self.outputs = {name: cell["outputs"] for name, cell in json.loads(result.stdout).items()}

    def of_type(self, cell, kind):
        return [output for output in self.outputs[cell] if output["output_type"] == kind]

    def printed(self, cell):
        return "".join(output["text"] for output in self.of_type(cell, "stream"))

    def errors(self, cell):
        return [output["ename"] for output in self.of_type(cell, "error")]

    def profiles(self, cell):
        shown = [output.get("data", {}) for output in self.outputs[cell]]
        return [data for data in shown if "<iframe" in data.get("text/html", "")]

    def summary(self, cell, *options):
        return self.job.summary("--top=1000", *options, trace=f"{cell}.h5")


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    return Notebook(Job(tmp_path_factory.mktemp("notebook")), CELLS)


def test_a_cell_runs_as_without_the_magic_and_its_time_is_on_its_lines(notebook):
    (result,) = notebook.of_type("plain", "execute_result")
    took_s = float(result["data"]["text/plain"])
    summary = notebook.summary("plain")
    assert summary.seconds("nap") == pytest.approx(took_s, rel=0.1)
    assert (summary.function("nap")["file"], summary.function("nap")["line"]) == ("Cell In[1]", 4)
    (shown,) = notebook.profiles("plain")
    assert "Cell In[1]:5 time.sleep(seconds)" in shown["text/plain"]
    page = html.unescape(re.search(r'srcdoc="([^"]*)"', shown["text/html"])[1])
    assert page.lower().startswith("<!doctype html>")
    assert page == notebook.job.run("mpyprof-report", "plain.h5", "-o", "-").stdout


def test_libraries_from_before_the_magic_are_followed(notebook):
    summary = notebook.summary("plain")
    assert summary.calls("dgemm") == summary.calls("saving") == [1]
    assert re.search(r"Cell In\[3\]:7", notebook.job.text("--io", trace="plain.h5"))
    assert summary.function("write")["bytes"] == [3_000_000]


def test_each_use_has_only_its_own_cell_and_nothing_of_the_kernel(notebook):
    summary = notebook.summary("again", "--ledger")
    assert (summary.calls("nap"), summary.calls("marked")) == ([7], [1])
    assert summary.function("marked")["kind"] == "region"
    assert summary.names() - {"<garbage collection>", "<waiting for the GIL>"} == {
        "<module>",
        "nap",
        "marked",
    }
    assert {row["thread"] for row in summary["ledger"]} == {0}


def test_nothing_is_left_between_uses_or_afterwards(notebook):
    assert notebook.printed("between") == "True True\n"
    assert notebook.printed("end") == "inner True\n"
    assert list(notebook.job.spool.glob("mpyprof*")) == []
    traces = "again interrupted nested plain pools raises shipped".split()
    assert notebook.job.files() == sorted(["data", *(f"{name}.h5" for name in traces)])


def test_pools_of_threads_and_of_forked_and_spawned_processes(notebook):
    summary = notebook.summary("pools", "--tasks")
    assert sorted(
        (p["file"], p["line"], p["library"], p["task_count"]) for p in summary["pools"]
    ) == [
        ("Cell In[6]", 2, "concurrent.futures", 5),
        ("Cell In[6]", 4, "multiprocessing", 6),
        ("Cell In[6]", 6, "concurrent.futures", 3),
        ("Cell In[6]", 7, "loky", 4),
    ]
    places = {
        (row["file"], row["line"]) for row in summary["hot_lines"] if row["function"] == "nap"
    }
    assert places == {("Cell In[1]", 5)}


def test_code_that_was_sent_without_its_file_is_found_in_the_latest_cell_that_defines_it(notebook):
    summary = notebook.summary("shipped")
    assert (summary.function("spin")["file"], summary.function("spin")["line"]) == (
        "Cell In[16]",
        1,
    )
    assert "Cell In[16]:3 while time.thread_time() < end" in notebook.job.text(trace="shipped.h5")


@pytest.mark.parametrize(
    ("cell", "errors"),
    [("raises", ["ZeroDivisionError"]), ("interrupted", ["KeyboardInterrupt"]), ("nested", [])],
)
def test_awaits_errors_and_other_magics_beside_a_thread_that_outlives_them(notebook, cell, errors):
    assert notebook.errors(cell) == errors
    assert len(notebook.profiles(cell)) == 1
    summary = notebook.summary(cell)
    assert summary.calls("nap") == [1]
    assert cell == "nested" or summary.calls("dgemm")[0] > 0


def test_bad_options_are_refused_before_the_cell_runs(notebook):
    assert "takes only -o FILE" in notebook.printed("unknown option")
    assert "which is not a trace" in notebook.printed("other file")
    assert (
        "ran" not in (notebook.printed("unknown option") + notebook.printed("other file")).split()
    )


def test_an_opened_trace_is_shown_in_the_same_way(notebook):
    (opened,) = notebook.profiles("open")
    assert opened["text/plain"] == notebook.profiles("plain")[0]["text/plain"]


def check_engines(job, *variables):
    notebook = Notebook(job, ENGINE_CELLS, *variables)
    # mpi4py sends the size of a pickle, and then the pickle.
    for cell, number, call, count in (
        ("first", 3, "MPI_Barrier", 8),
        ("second", 4, "MPI_Recv", 16),
    ):
        (shown,) = notebook.profiles(cell)
        summary = notebook.summary(cell)
        assert summary.calls(call)[0] == count
        assert (summary.function("work")["file"], summary.function("work")["line"]) == (
            "Cell In[2]",
            6,
        )
        lag_s = summary.seconds("work", 1) - summary.seconds("work", 0)
        assert summary["per_rank"][0]["mpi_s"] > 0.8 * lag_s
        assert "imbalance" in [finding["kind"] for finding in summary["findings"]]
        assert notebook.summary(cell, "--waits")["matching"]["unmatched_collectives"] == 0
        assert f"Cell In[{number}]:5" in job.text("--waits", trace=f"{cell}.h5")
        assert "2 ranks" in shown["text/plain"]
    assert notebook.errors("fails")
    assert notebook.summary("fails").calls("MPI_Barrier") == [1, 1]
    assert list((job.folder.parent / "ipython").glob("mpyprof*")) == []


def test_mpi_engines_give_one_result_with_their_waits(job):
    check_engines(job)
    assert list(job.spool.glob("mpyprof*")) == []


@pytest.mark.long
def test_engines_and_a_kernel_that_were_started_with_the_preload(job):
    check_engines(job, f"LD_PRELOAD={LIBRARY}")


def test_the_terminal_under_the_preload_writes_its_own_trace_at_the_first_use(job):
    cells = [
        "def step(): pass",
        "for i in range(5): step()",
        "%load_ext mpyprof",
        "%%mpyprof -o cell.h5\nfor i in range(3): step()",
    ]
    script = job.script(f"for cell in {cells!r}: get_ipython().run_cell(cell, store_history=True)")
    result = prepared(job).alone("workers", "-m", "IPython", script)
    assert "1 rank" in result.stdout
    assert job.summary("--top=100000").calls("step") == [5]
    summary = job.summary(trace="cell.h5")
    assert (summary.calls("step"), summary.function("step")["file"]) == ([3], "Cell In[1]")
    assert not any("IPython" in (function["file"] or "") for function in summary["functions"])
    assert job.spools() == []
