"""A program that calls exec leaves its trace, and nothing else."""

import pytest
from harness import STACKS, said

BEFORE = "import os, sys\ndef before(): pass\nbefore()\n"
TO_PYTHON = "os.execv(sys.executable, [sys.executable, 'next.py'])"


def assert_leaves(job, *files):
    job.wait_for_keeper()
    assert (job.files(), job.spools()) == (list(files), [])


@pytest.mark.parametrize(
    "call",
    [
        "os.execlp('sh', 'sh', '-c', 'exit 3')",
        "os.execve('/bin/sh', ['sh', '-c', 'exit 3'], {})",
        "os.execve(os.open('/bin/sh', os.O_RDONLY), ['sh', '-c', 'exit 3'], {})",
    ],
)
def test_the_trace_is_written_first(job, call):
    job.alone("py3.13", job.script(BEFORE + call), status=3)
    assert job.summary().calls("before") == [1]
    assert_leaves(job, "trace.h5")


def test_the_next_python_gets_a_trace_of_its_own(job):
    job.script("def after(): pass\nafter()", "next.py")
    job.alone("py3.11", job.script(BEFORE + TO_PYTHON))
    assert job.summary(trace="trace.1.h5").calls("before") == job.summary().calls("after") == [1]
    assert_leaves(job, "trace.1.h5", "trace.h5")


def test_an_exec_that_fails(job):
    script = """
for path in ("/nowhere", "/", "/bin/true"):
    try:
        os.execv(path, ["true", "x" * 200_000])
    except OSError as error:
        print(error.errno)
    before()
"""
    plain = job.run(STACKS["conda"].python, job.script(BEFORE + script))
    result = job.alone("py3.13", "app.py")
    assert result.stdout == plain.stdout
    assert job.summary().calls("before") == [3]
    assert said(result)[-1].endswith("the rest of the program is not recorded")
    assert_leaves(job, "trace.h5")


@pytest.mark.parametrize("launched", [False, True])
@pytest.mark.parametrize("last", ["MPI.COMM_WORLD.Barrier()", "MPI.Finalize()"])
def test_after_mpi_init(job, launched, last):
    script = job.script(f"{BEFORE}from mpi4py import MPI\n{last}\nos.execv('/bin/true', ['true'])")
    if launched:
        job.mpirun(2, script, status=range(256))
    else:
        job.alone("py3.11", script)
    assert job.summary().calls("before") == [1] * (1 + launched)
    assert_leaves(job, "trace.h5")


def test_ranks_that_start_python_anew_give_one_trace(job):
    job.script("from mpi4py import MPI\ndef after(): pass\nafter()", "next.py")
    job.mpirun(2, job.script(BEFORE + TO_PYTHON))
    summary = job.summary()
    assert summary.calls("before") == summary.calls("after") == [1, 1]
    assert_leaves(job, "trace.h5")


def test_a_wrapper_around_another_program_says_what_is_dropped(job):
    result = job.mpirun(2, job.script(BEFORE + "os.execv('/bin/true', ['true'])"))
    assert sorted(said(result)) == [
        f"rank {rank} calls exec before MPI_Init; what it has recorded so far is dropped"
        for rank in range(2)
    ]
    assert_leaves(job)
