"""The real PAPI, with events that count on any machine."""

import json
import os
from pathlib import Path

import pytest
from counter_probe import HAS_PMU, NEWER_PAPI, counts_flops, counts_software_events
from harness import PREFIX, python, said, shared
from trace_reader import table

SOFTWARE = {"PAPI_LIBRARY": NEWER_PAPI / "lib/libpapi.so"}
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
REFUSED = """
    import sys, mpyprof
    for events in sys.argv[1:]:
        try:
            with mpyprof.count(*events.split()): pass
        except ValueError as error: print(error)
"""


@pytest.fixture
def software_events():
    if not counts_software_events():
        pytest.skip("needs the privilege to call perf_event_open, on a CPU that PAPI knows")


def test_flops_by_rank_and_function_from_an_sde_event(job):
    script = job.script("""
        import ctypes, time
        from mpi4py import MPI
        count = ctypes.CDLL(None).count_operations
        def kernel(operations):
            time.sleep(0.002); count(operations); time.sleep(0.002)
        def idle(): time.sleep(0.002)
        def solve():
            for _ in range(3): kernel(1000 * (MPI.COMM_WORLD.rank + 1))
            count(5); time.sleep(0.002)
        solve(); idle()
    """)
    counter = shared("sde_counter.c", "-lsde")
    job.mpirun(2, script, libraries=[counter], COUNTERS="flops=sde:::TEST::ops")
    summary = job.summary()
    assert summary.function("kernel")["flops"] == [3000, 6000]
    assert summary.function("solve")["flops"] == [3005, 6005]
    assert summary.function("idle")["flops"] == [0, 0]
    assert [rank["flops"] for rank in summary["per_rank"]] == [3005, 6005]
    text = job.text()
    assert "GFLOP/s" in text
    assert "9010 in all; a short function's share is an estimate" in text


def test_software_events_on_every_thread(job, software_events):
    script = job.script("""
        import mmap, threading, time
        from mpi4py import MPI
        def touch():
            memory = mmap.mmap(-1, 5000 * mmap.PAGESIZE)
            memory.madvise(mmap.MADV_NOHUGEPAGE)
            for page in range(5000): memory[page * mmap.PAGESIZE] = 1
        def spin():
            end = time.thread_time() + 0.2
            while time.thread_time() < end: pass
        thread = threading.Thread(target=touch); thread.start(); thread.join()
        spin()
    """)
    result = job.mpirun(
        1, script, COUNTERS="perf::TASK-CLOCK, perf::PAGE-FAULTS, MISSPELT", **SOFTWARE
    )
    warning, last = said(result)
    assert "PAPI knows no event called MISSPELT" in warning and last == f"wrote {job.trace}"
    names = [row["name"] for row in table(job.trace, "functions")]
    counts = {
        (r["counter"], names[r["function"]]): r["inclusive"] for r in table(job.trace, "counts")
    }
    assert 0.19e9 < counts[0, "spin"] < 0.4e9
    assert counts[1, "touch"] == pytest.approx(5000, rel=0.05)
    summary = job.summary()
    assert summary["per_rank"][0]["counters"]["perf::PAGE-FAULTS"] > 5000
    assert (summary.function("spin")["flops"], summary["writer"]) == ([None], "parallel")


WORKERS = {
    "none": "",
    # The test's counter is shared, and a thread reads it once more after join has returned.
    "python": "thread = threading.Thread(target=spin); thread.start(); thread.join(); gone(thread)",
    "blas": "square @ square",
    "forked": "os.wait() if os.fork() else (spin(), os._exit(0))",
}


@pytest.mark.parametrize("worker", WORKERS)
def test_flops_are_unknown_if_threads_without_counters_did_the_work(job, worker):
    script = job.script(f"""
        import ctypes, os, threading, time, mpyprof, numpy
        libc, square = ctypes.CDLL(None), numpy.ones((2000, 2000))
        def spin():
            end = time.thread_time() + 0.2
            while time.thread_time() < end: pass
        def gone(thread):
            while os.path.exists(f"/proc/self/task/{{thread.native_id}}"): time.sleep(0.001)
        def solve():
            {WORKERS[worker]}
            libc.count_operations(1000); time.sleep(0.002)
        with mpyprof.region("all"): solve()
    """)
    preload = job.preload(shared("sde_counter.c", "-lsde"), COUNTERS="flops=sde:::TEST::ops")
    threads = {"OPENBLAS_NUM_THREADS": "2" if worker == "blas" else "1"}
    job.run(*preload, python("py3.11"), script, env=threads)
    flops = 1000 if worker in ("none", "python") else None
    for summary in (job.summary(), job.summary("--region", "all")):
        rank = summary["per_rank"][0]
        assert rank["flops"] == rank["counters"]["sde:::TEST::ops"] == flops
        assert (rank["gflops_per_s"] is None) == (flops is None)
        assert summary.function("solve")["flops"] == [flops]
    assert ("FLOPs are unknown" in job.text()) == (flops is None)


def test_missing_counters_are_explained_in_one_line(job):
    job.alone("py3.11", "-c", "pass", COUNTERS="none")
    assert "No FLOP counts: MPYPROF_COUNTERS is none.\n" in job.text()
    assert said(job.alone("py3.11", "-c", "pass")) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert (summary["per_rank"][0]["flops"] is None) == bool(summary["flops_note"])
    assert bool(summary["flops_note"]) != counts_flops()
    if not HAS_PMU:
        causes = ["no hardware counters"]
        if not counts_software_events():
            causes += ["perf_event_paranoid", "forbids perf_event_open"]
        assert any(cause in summary["flops_note"] for cause in causes)
        assert f"No FLOP counts: {summary['flops_note']}.\n" in job.text()


@pytest.mark.parametrize("preloaded", [True, False])
def test_count_gives_exact_deltas_in_each_precision(job, preloaded):
    counter = shared("sde_counter.c", "-lsde")
    script = job.script("""
        import ctypes, mpyprof
        count = ctypes.CDLL(None).count_operations
        count(999)
        with mpyprof.count() as outer, mpyprof.region("brief"):
            count(100)
            with mpyprof.count() as inner: count(20)
        count(999)
        print(outer.flops, outer.source, outer.flops_double, outer.flops_single, inner.counters)
    """)
    env = {
        "LD_PRELOAD": f"{PREFIX}/lib/libmpyprof.so:{counter}" if preloaded else str(counter),
        "PYTHONPATH": str(PREFIX / "lib/mpyprof/python"),
        "MPYPROF_COUNTERS": "double=sde:::TEST::ops, single=sde:::TEST::calls",
    }
    assert (
        job.run(python("py3.11"), script, env=env).stdout
        == "122 hardware 120 2 {'sde:::TEST::ops': 20, 'sde:::TEST::calls': 1}\n"
    )
    if preloaded:
        summary = job.summary()
        assert summary.function("brief")["flops"] == [122]
        assert (summary["per_rank"][0]["flops_double"], summary["per_rank"][0]["flops_single"]) == (
            2118,
            4,
        )


def test_count_covers_old_and_new_threads_by_any_event(job, software_events):
    script = job.script("""
        import json, mmap, threading, mpyprof
        def touch(gate):
            gate.wait()
            memory = mmap.mmap(-1, 5000 * mmap.PAGESIZE)
            memory.madvise(mmap.MADV_NOHUGEPAGE)
            for page in range(5000): memory[page * mmap.PAGESIZE] = 1
        gate = threading.Event()
        old = threading.Thread(target=touch, args=[gate], daemon=True); old.start()
        with mpyprof.count("perf::PAGE-FAULTS") as outer:
            gate.set(); old.join()
            with mpyprof.count("perf::CONTEXT-SWITCHES") as inner:
                new = threading.Thread(target=touch, args=[gate]); new.start(); new.join()
            touch(gate)
        print(json.dumps([outer.all_threads, outer.counters["perf::PAGE-FAULTS"], inner.counters["perf::PAGE-FAULTS"]]))
    """)
    all_threads, *faults = json.loads(
        job.alone("py3.11", script, COUNTERS="none", **SOFTWARE).stdout
    )
    assert all_threads == HAS_PMU
    assert faults == pytest.approx([15000, 5000] if all_threads else [5000, 0], abs=300)


def test_count_shares_each_threads_set_with_the_trace(job, software_events):
    script = job.script("""
        import json, mmap, threading, mpyprof
        def touch():
            memory = mmap.mmap(-1, 5000 * mmap.PAGESIZE)
            memory.madvise(mmap.MADV_NOHUGEPAGE)
            for page in range(5000): memory[page * mmap.PAGESIZE] = 1
        def early(): touch(); ready.set(); gate.wait(); touch()
        def late(): touch(); touched.set(); closed.wait(); touch()
        ready, gate, touched, closed = (threading.Event() for _ in range(4))
        old, new = threading.Thread(target=early), threading.Thread(target=late)
        old.start(); ready.wait(); touch()
        with mpyprof.count() as outer:
            gate.set(); old.join()
            try: mpyprof.count("MISSPELT").__enter__()
            except ValueError: pass
            with mpyprof.count("perf::MINOR-FAULTS") as inner:
                new.start(); touched.wait()
            touch()
        closed.set(); new.join(); touch()
        print(json.dumps([outer.all_threads, outer.counters, inner.counters]))
    """)
    # Naming an SDE event, though none exists, loads PAPI where the stand-in reaches it.
    names, pmu = "perf::PAGE-FAULTS,sde:::NONE::none", shared("one_pinned_group.c")
    preload = job.preload(pmu, COUNTERS=names, **SOFTWARE)
    all_threads, outer, inner = json.loads(job.run(*preload, python("py3.11"), script).stdout)
    assert all_threads
    assert outer == pytest.approx({"perf::PAGE-FAULTS": 15000}, abs=1500)
    assert inner == pytest.approx({"perf::PAGE-FAULTS": 5000, "perf::MINOR-FAULTS": 5000}, abs=1500)
    total = job.summary()["per_rank"][0]["counters"]["perf::PAGE-FAULTS"]
    assert total == pytest.approx(7 * 5000 + 2000, abs=2000)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_one_precision_is_named_and_further_events_join_the_threads_set(job, precision):
    script = job.script("""
        import ctypes, mpyprof
        count = ctypes.CDLL(None).count_operations
        count(1000)
        with mpyprof.count("sde:::TEST::calls") as block: count(20); count(3)
        count(400)
        print(block.precision, block.flops, block.counters["sde:::TEST::calls"], block)
    """)
    counter = shared("sde_counter.c", "-lsde")
    preload = job.preload(counter, COUNTERS=f"{precision}=sde:::TEST::ops")
    printed = job.run(*preload, python("py3.11"), script).stdout
    assert printed.startswith(f"{precision} 23 2 <Count flops=23 ({precision} precision only)")
    summary = job.summary()
    assert (summary["flops_precision"], summary["per_rank"][0]["flops"]) == (precision, 1423)
    job.run("mpyprof-report", job.trace, "-o", "report.html")
    for text in (job.text(), (job.folder / "report.html").read_text()):
        assert f"FLOPs and GFLOP/s are {precision} precision only" in text


def refusals(job, *events, wrapper=()):
    preload = job.preload(COUNTERS="none", **SOFTWARE)
    return job.run(*wrapper, *preload, python("py3.11"), job.script(REFUSED), *events).stdout


def test_each_refusal_has_its_own_message(job, software_events):
    nine = "TASK-CLOCK CPU-CLOCK PAGE-FAULTS MINOR-FAULTS MAJOR-FAULTS FAULTS CS MIGRATIONS CPU-MIGRATIONS"
    too_many = " ".join(f"perf::{event}" for event in nine.split())
    misspelt, misfit = refusals(job, "PAPI_TOT_CYK", too_many).splitlines()
    assert misspelt.startswith("PAPI knows no event called PAPI_TOT_CYK")
    assert misfit.startswith("perf::CPU-MIGRATIONS does not fit")


@pytest.mark.skipif(PARANOID < 2, reason="needs a kernel that keeps its own events from users")
def test_a_forbidden_event_names_the_kernels_setting(job, software_events):
    without_rights = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    wrapper = without_rights if os.geteuid() == 0 else ()
    forbidden = refusals(job, "perf::TASK-CLOCK:k=1", wrapper=wrapper)
    assert forbidden.startswith("perf::TASK-CLOCK:k=1 is forbidden: perf_event_paranoid is")


def test_the_hardware_counts_a_known_sum(job):
    if not counts_flops(("PAPI_DP_OPS", "PAPI_FP_OPS")):
        pytest.skip("needs hardware that counts floating-point operations")
    script = job.script("""
        import numpy, mpyprof
        x = numpy.ones(10_000_000)
        with mpyprof.count(source="hardware") as count: x * 2.0 + x
        print(count.flops or count.note)
    """)
    answer = job.alone("py3.11", script).stdout
    assert int(answer) == pytest.approx(20_000_000, rel=0.02)
