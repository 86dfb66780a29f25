"""Recording outlasts a shortage, and what is lost is stated with its cause and size."""

import textwrap

import pytest

CALLS_LOST, NO_DESCRIPTORS, TOO_MANY_THREADS, ANNOTATIONS_MERGED = 4, 1 << 20, 1 << 22, 1 << 23

HELPERS = """
    import contextlib, os, resource, threading, time
    @contextlib.contextmanager
    def limit(kind, low):
        usual = resource.getrlimit(kind)
        resource.setrlimit(kind, (low, usual[1]))
        yield
        resource.setrlimit(kind, usual)
    def leaf(): pass
"""


def program(job, text):
    return job.script(textwrap.dedent(HELPERS) + textwrap.dedent(text))


def first_rank(job):
    return job.summary()["per_rank"][0]


def test_nothing_is_lost_in_a_time_without_descriptors(job):
    script = program(
        job,
        """
        from mpi4py import MPI
        with limit(resource.RLIMIT_NOFILE, 3):
            for _ in range(20000): MPI.COMM_SELF.Barrier()
            for i in range(4000): exec(f"def f{i}(): pass\\nf{i}()")
        for _ in range(20000): MPI.COMM_SELF.Barrier()
    """,
    )
    job.mpirun(1, script)
    summary = job.summary()
    rank = summary["per_rank"][0]
    assert (summary.calls("MPI_Barrier"), summary.calls("f3999")) == ([40000], [1])
    assert (rank["shortfalls"], rank["dropped_events"]) == (0, 0)
    assert rank["timeline_events"] > 40000


def test_events_that_are_never_written_are_counted(job):
    script = program(
        job,
        """
        if os.fork() == 0:
            leaf()
            with limit(resource.RLIMIT_NOFILE, 3):
                for _ in range(20000): leaf()
                os._exit(0)
        os.wait()
    """,
    )
    job.alone("py3.13", script, MIN_DURATION=0)
    rank = first_rank(job)
    assert job.summary().calls("leaf") == [20001]
    assert rank["shortfalls"] == NO_DESCRIPTORS
    assert 20001 <= rank["dropped_events"] < 20200
    assert f"which ends early: {rank['dropped_events']}." in job.text()


def test_calls_are_counted_again_once_the_spool_can_grow(job):
    script = program(
        job,
        """
        def make(i):
            exec(f"def f{i}(): pass", scope := {})
            return scope[f"f{i}"]
        functions = [make(i) for i in range(8000)]
        with limit(resource.RLIMIT_FSIZE, 0):
            for function in functions: function()
        time.sleep(0.01)
        for function in functions: function()
    """,
    )
    job.alone("py3.13", script, MIN_DURATION="1s", MAX_TIMELINE="1k")
    calls = [f["calls"][0] for f in job.summary()["functions"] if f["name"][1:].isdigit()]
    assert (len(calls), set(calls)) == (8000, {1, 2})
    text = job.text()
    (line,) = (line for line in text.splitlines() if "found no room" in line)
    assert 0 <= int(line.split()[-1].rstrip(".")) - calls.count(1) < 10
    assert "totals are exact" not in text


def test_threads_are_recorded_after_a_burst(job):
    script = program(
        job,
        """
        threading.stack_size(256 << 10)
        go = threading.Event()
        burst = [threading.Thread(target=go.wait) for _ in range(2020)]
        for thread in burst: thread.start()
        go.set()
        for thread in burst: thread.join()
        for _ in range(100):
            thread = threading.Thread(target=leaf)
            thread.start()
            thread.join()
    """,
    )
    job.alone("py3.13", script)
    assert job.summary().calls("leaf") == [100]
    assert first_rank(job)["shortfalls"] == CALLS_LOST | TOO_MANY_THREADS
    assert "Threads that went unrecorded, wholly or at first: 2" in job.text()


@pytest.mark.parametrize(
    ("kind", "low", "cause"),
    [("NOFILE", 3, "file descriptors"), ("AS", 1 << 20, "memory"), ("FSIZE", 0, "room")],
)
def test_children_that_cannot_record_are_counted(job, kind, low, cause):
    script = program(
        job,
        f"""
        with limit(resource.RLIMIT_{kind}, {low}):
            for _ in range(3):
                if os.fork() == 0:
                    leaf()
                    os._exit(0)
                os.wait()
    """,
    )
    job.alone("py3.13", script)
    text = job.text()
    assert "Child processes that went unrecorded, wholly or at first: 3." in text
    assert f"ran out of {cause}" in text
    assert job.spools() == []


def test_child_records_once_it_can(job):
    script = program(
        job,
        """
        with limit(resource.RLIMIT_NOFILE, 3):
            child = os.fork()
        if child == 0:
            time.sleep(0.05)
            for _ in range(100): leaf()
            os._exit(0)
        os.wait()
    """,
    )
    job.alone("py3.13", script)
    assert job.summary().calls("leaf") == [100]


def test_marks_leave_room_for_functions_and_regions(job):
    script = program(
        job,
        """
        import mpyprof
        for step in range(70000): mpyprof.mark(f"step {step}")
        with mpyprof.region("late"): leaf()
    """,
    )
    job.alone("py3.13", script)
    summary = job.summary()
    assert (summary.calls("leaf"), summary.calls("late")) == ([1], [1])
    assert summary["per_rank"][0]["shortfalls"] == ANNOTATIONS_MERGED


def test_one_warning_for_each_pattern_that_matched_nowhere(job):
    script = program(
        job,
        """
        from mpi4py import MPI
        def in_child(): pass
        if MPI.COMM_WORLD.rank == 1:
            leaf()
            if os.fork() == 0:
                in_child()
                os._exit(0)
            os.wait()
    """,
    )
    job.mpirun(
        2,
        script,
        MODULES="__main__,leaf,in_child,absent",
        GROUPS="user,torch",
        EXCLUDE="leaf,nowhere",
        LINES="in_child,missing",
    )
    warned = [line.split()[1] for line in job.text().splitlines() if "matched nothing" in line]
    assert warned == [
        f"MPYPROF_{pattern}"
        for pattern in ("MODULES=absent", "GROUPS=torch", "EXCLUDE=nowhere", "LINES=missing")
    ]
