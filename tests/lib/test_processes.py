"""Children, spawned worlds, and scripts that do not use MPI in the usual way."""

import pytest
from harness import (
    PREFIX,
    PROGRAMS,
    STACKS,
    TWO_NODES,
    between,
    measured,
    python,
    resting,
    said,
    shared,
    usually,
)
from trace_reader import facts, table


@pytest.mark.parametrize(
    "case",
    usually(
        ["debian fork", "conda fork", "conda forkserver", "debian spawn"],
        "debian forkserver",
        "conda spawn",
    ),
)
def test_children_count_under_their_rank(job, case):
    stack, method = case.split()
    script = job.script(f"""
        import multiprocessing, concurrent.futures
        def task(n): return n
        if __name__ == "__main__":
            from mpi4py import MPI
            count = 10 * (MPI.COMM_WORLD.rank + 1)
            task(0)
            context = multiprocessing.get_context("{method}")
            with context.Pool(2) as pool: pool.map(task, range(count))
            with concurrent.futures.ProcessPoolExecutor(1, context) as pool: list(pool.map(task, range(count)))
    """)
    assert said(job.mpirun(2, script, stack=stack)) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert (summary.calls("task"), summary["complete"]) == ([21, 41], True)
    assert len({thread["pid"] for thread in table(job.trace, "threads", 1)}) >= 3
    assert (job.files(), job.spools()) == (["trace.h5"], [])


def test_a_job_that_a_script_starts_takes_the_name(job):
    inner = ["mpirun.mpich", "-np", "2", str(python("py3.11")), str(PROGRAMS / "imbalance.py")]
    job.alone("py3.11", "-c", f"import subprocess; subprocess.run({inner})")
    assert [job.summary(trace=name)["ranks"] for name in ("trace.h5", "trace.1.h5")] == [2, 1]
    assert job.spools() == []


@pytest.mark.parametrize("stack", ["conda", "openmpi4"])
def test_spawned_world_has_its_own_trace(job, stack):
    script = job.script("""
        import sys
        from mpi4py import MPI
        parent = MPI.Comm.Get_parent()
        if parent == MPI.COMM_NULL:
            workers = MPI.COMM_SELF.Spawn(sys.executable, [__file__], 2)
            print(workers.recv(source=0) + workers.recv(source=1))
            workers.Disconnect()
        else:
            parent.send(parent.rank + 1, 0)
            parent.Disconnect()
    """)
    # Around the launcher, since spawned processes get its environment and not their parent's.
    known = STACKS[stack]
    assert job.run(*job.preload(), *known.mpirun, "-np", 1, known.python, script).stdout == "3\n"
    assert job.summary().calls("MPI_Mrecv") == [2]
    assert job.summary(trace="trace.1.h5").calls("MPI_Send") == [1, 1]
    assert (job.files(), job.spools()) == (["trace.1.h5", "trace.h5"], [])


def test_mpi4py_futures(job):
    script = job.script("""
        from mpi4py.futures import MPIPoolExecutor
        def square(n): return n * n
        if __name__ == "__main__":
            with MPIPoolExecutor(2) as pool: print(sum(pool.map(square, range(10))))
    """)
    assert job.mpirun(3, "-m", "mpi4py.futures", script, stack="conda").stdout == "285\n"
    calls = job.summary().calls("square")
    assert (calls[0], sum(calls)) == (0, 10)
    job.trace.unlink()
    known = STACKS["conda"]
    assert job.run(*job.preload(), *known.mpirun, "-np", 1, known.python, script).stdout == "285\n"
    assert sum(job.summary(trace="trace.1.h5").calls("square")) == 10
    assert "mpyprof-merge" in job.text()
    assert 0 <= job.summary()["cores"]["used"] < 1
    job.run(PREFIX / "bin/mpyprof-merge", "trace.h5", "trace.1.h5")
    (pool,) = job.summary(trace="merged.h5")["pools"]
    assert (pool["name"], pool["line"], pool["task_count"]) == ("square", 5, 10)


def test_script_that_never_finalizes(job):
    script = job.script("""
        import mpi4py
        mpi4py.rc.finalize = False
        from mpi4py import MPI
        MPI.COMM_WORLD.Barrier()
    """)
    # The launcher may object to a rank that ends unfinalized, and kill the other as it exits.
    result = job.mpirun(2, script, status=(0, 1, 9))
    assert said(result) == [f"wrote {job.trace}"]
    summary = job.summary()
    assert (summary.calls("MPI_Barrier"), summary["complete"]) == ([1, 1], True)
    assert job.spools() == []


@pytest.mark.parametrize(
    ("stack", "compiler"), [("debian", "mpifort.mpich"), ("openmpi4", "mpifort.openmpi")]
)
def test_fortran_calls_count_once(job, stack, compiler):
    script = job.script(f"""
        import ctypes
        from mpi4py import MPI
        extension = ctypes.CDLL("{shared("fortran_calls.f90", compiler=compiler)}")
        def f08(): extension.with_f08()
        def header(): extension.with_header()
        def module(): extension.with_module()
        f08(); header(); module()
    """)
    job.mpirun(2, script, stack=stack)
    summary = job.summary("--tree")
    for caller in ("f08", "header", "module"):
        for call in ("MPI_Barrier", "MPI_Sendrecv_replace"):
            assert summary.paths()["<module>", caller, call]["calls"] == 2
    assert summary.messages() == {(0, 1): (3, 120), (1, 0): (3, 120)}


@pytest.mark.parametrize("stack", ["debian", "conda"])
def test_mpi4py_profile_is_a_way_in(job, stack):
    script = job.script(f"""
        import mpi4py
        mpi4py.profile("mpyprof", path=["{PREFIX / "lib"}"])
        from mpi4py import MPI
        def meet(): MPI.COMM_WORLD.Barrier()
        meet()
    """)
    job.run(*STACKS[stack].mpirun, "-np", 2, STACKS[stack].python, script)
    assert job.summary("--tree").paths()["meet", "MPI_Barrier"]["calls"] == 2


def test_wrong_mpirun_is_named_once(job):
    result = job.run(
        "mpirun.mpich",
        "-np",
        2,
        *job.preload(QUIET=1),
        "/usr/bin/python3",
        PROGRAMS / "imbalance.py",
    )
    (line,) = said(result)
    assert "MPICH's mpirun started 2 processes, but each believes it is alone" in line
    assert "Open MPI" in line
    assert (job.files(), job.spools()) == (["trace.1.h5", "trace.h5"], [])


@pytest.mark.parametrize("writer", ["parallel", "serial"])
def test_two_nodes_have_separate_spools(job, writer):
    script = job.script("""
        import time
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        def work():
            time.sleep(0.1 * (rank + 1))
        began = time.monotonic()
        work()
        print(f"work{rank}={time.monotonic() - began}")
    """)
    preload = job.preload(resting(), WRITER=writer.replace("parallel", "auto"))
    times = measured(job.run(*TWO_NODES, "-np", 2, *preload, python("py3.11"), script))
    assert facts(job.trace)["writer"] == writer
    # The recorder's clock is set against the program's to about a thousandth.
    planted = [between(0.0999 * (rank + 1), 1.001 * times[f"work{rank}"]) for rank in range(2)]
    assert job.summary().function("work")["inclusive_s"] == planted
    assert (job.files(), job.spools()) == (["trace.h5"], [])
