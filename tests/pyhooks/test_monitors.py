"""Monitors that call the program back while it runs."""

import json

import pytest
from harness import PYTHONS, said
from own_times import within


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_communication_arrives_while_the_job_runs(job, stack):
    script = job.script("""
        import json, os, threading, time, numpy, mpyprof
        from mpi4py import MPI
        comm = MPI.COMM_WORLD.Dup(); comm.name = "solver"
        records, arrived = [], threading.Event()
        def helper(): MPI.COMM_SELF.Barrier()
        def on_comm(record):
            helper(); records.append(record); arrived.set()
        data, monitor, start = numpy.zeros(100), mpyprof.CommMonitor(), time.monotonic_ns()
        comm.Barrier()
        monitor.start(on_comm)
        for i in range(1000):
            comm.Send(data, 1, tag=7) if comm.rank == 0 else comm.Recv(data)
            assert arrived.wait(30)
        monitor.stop()
        comm.Barrier()
        assert all(start < r.start <= r.end < time.monotonic_ns() for r in records)
        assert all(r.bandwidth == r.bytes / (r.end - r.start) for r in records)
        assert {(r.process_id, r.thread_id) for r in records} == {(os.getpid(), threading.get_native_id())}
        seen = [len(records), monitor.dropped, *{(r.name, r.rank, r.comm_name, r.peer, r.tag, r.bytes) for r in records}]
        if seen := comm.gather(seen): print(json.dumps(seen))
    """)
    assert json.loads(job.mpirun(2, script, stack=stack).stdout) == [
        [1000, 0, ["MPI_Send", 0, "solver", 1, 7, 800]],
        [1000, 0, ["MPI_Recv", 1, "solver", 0, 7, 800]],
    ]
    summary = job.summary()
    assert summary.calls("MPI_Barrier") == [2, 2] and not summary.names() & {"on_comm", "helper"}


@pytest.mark.parametrize("version", PYTHONS)
def test_marks_and_ranges(job, version):
    script = job.script("""
        import json, time, mpyprof
        marks, ranges = [], []
        @mpyprof.trace
        def step(): time.sleep(0.02)
        monitor = mpyprof.MarkerMonitor()
        monitor.start(marks.append, lambda record: (ranges.append(record), mpyprof.mark("echo")))
        began = time.monotonic()
        with mpyprof.region("solve"):
            step(); mpyprof.mark("half"); step()
        print(time.monotonic() - began)
        monitor.stop()
        mpyprof.mark("after")
        assert len({r.id for r in marks + ranges}) == 4
        print(json.dumps([[r.name, (r.end - r.start) / 1e9] for r in marks + ranges]))
    """)
    took_s, records = map(json.loads, job.alone(version, script).stdout.splitlines())
    step = ["step", within(0.02, took_s - 0.02)]
    assert records == [["half", 0], step, step, ["solve", within(0.04, took_s)]]
    assert "echo" not in job.summary().names()


def test_a_failing_or_stuck_callback_leaves_the_job_alone(job):
    script = job.script("""
        import os, sys, threading, mpyprof
        def fails(record): raise SystemExit(9)
        with mpyprof.MarkerMonitor().start(fails) as failing:
            for _ in range(5): mpyprof.mark("m")
        gate, seen = threading.Event(), []
        slow = mpyprof.MarkerMonitor(capacity=100).start(lambda r: (gate.wait(), seen.append(r)))
        for _ in range(5000): mpyprof.mark("m")
        if not os.fork():
            slow.stop(); os._exit(0)
        os.wait(); gate.set(); slow.stop()
        print(failing.errors, len(seen) + slow.dropped, 100 <= len(seen) == slow.delivered <= 200)
        mpyprof.MarkerMonitor().start(lambda r: threading.Event().wait())
        for _ in range(3): mpyprof.mark("m")
        sys.exit(3)
    """)
    result = job.alone("py3.11", script, status=3, QUIET=1)
    assert result.stdout == "5 5000 True\n"
    raised, _, stuck = said(result)
    assert "raised SystemExit(9)" in raised and "dropped 2 records" in stuck
    assert job.summary().calls("m") == [5008]


def test_stop_after_finalize_delivers_what_is_pending(job):
    script = job.script("""
        import threading, mpyprof
        from mpi4py import MPI
        gate, names = threading.Event(), []
        monitor = mpyprof.CommMonitor().start(lambda r: (gate.wait(), names.append(r.name)))
        for _ in range(500): MPI.COMM_WORLD.Barrier()
        MPI.Finalize(); gate.set(); monitor.stop()
        assert names == ["MPI_Barrier"] * 500 + ["MPI_Finalize"]
    """)
    job.mpirun(2, script)
