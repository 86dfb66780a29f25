"""The real PAPI, with events that count on any machine."""

import pytest
from harness import ENV, said, shared, succeeds
from trace_reader import table

HAS_PMU = succeeds("sh", "-c", "ls /sys/bus/event_source/devices | grep -Eq '^(cpu|armv8)'")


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


def test_software_events_on_every_thread(job):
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
    # Debian's PAPI turns software events off on a CPU that is newer than its libpfm.
    settings = {"PAPI_LIBRARY": ENV / "papi/lib/libpapi.so"}
    result = job.mpirun(
        1, script, COUNTERS="perf::TASK-CLOCK, perf::PAGE-FAULTS, MISSPELT", **settings
    )
    if any("cannot count perf::" in line for line in said(result)):
        pytest.skip("needs the privilege to call perf_event_open, on a CPU that PAPI knows")
    assert "cannot count MISSPELT" in said(result)[0]
    names = [row["name"] for row in table(job.trace, "functions")]
    counts = {
        (r["counter"], names[r["function"]]): r["inclusive"] for r in table(job.trace, "counts")
    }
    assert 0.19e9 < counts[0, "spin"] < 0.4e9
    assert counts[1, "touch"] == pytest.approx(5000, rel=0.05)
    summary = job.summary()
    assert summary["per_rank"][0]["counters"]["perf::PAGE-FAULTS"] > 5000
    assert (summary.function("spin")["flops"], summary["writer"]) == ([None], "parallel")


def test_missing_counters_are_explained_in_one_line(job):
    job.alone("py3.11", "-c", "pass", COUNTERS="none")
    assert "No FLOP counts: MPYPROF_COUNTERS is none.\n" in job.text()
    assert said(job.alone("py3.11", "-c", "pass")) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert (summary["per_rank"][0]["flops"] is None) == bool(summary["flops_note"])
    if not HAS_PMU:
        causes = ("no hardware counters", "perf_event_paranoid", "forbids perf_event_open")
        assert any(cause in summary["flops_note"] for cause in causes)
        assert f"No FLOP counts: {summary['flops_note']}.\n" in job.text()
