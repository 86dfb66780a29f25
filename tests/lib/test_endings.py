"""The end of a job does it no harm, whatever is short and however it comes."""

import os
import shlex
from pathlib import Path

import limits_sweep
import pytest
from harness import FAILED, LIBRARY, STACKS, TWO_NODES, compiled, python, said
from trace_reader import facts


def limited(stack="debian"):
    return compiled("limited.c", compiler=STACKS[stack].mpicc)


def run_printed_command(job, line):
    job.run("bash", "-c", line[line.index("mpyprof-recover") :].replace("TRACE", "trace.h5"))


@pytest.mark.parametrize("stack", ["debian", "openmpi4"])
@pytest.mark.parametrize(
    "left", ["memory 4 1", "memory 30 1", "data 20 0", "descriptors 4 0", "descriptors 9 1"]
)
def test_one_rank_is_short_at_the_end(job, stack, left):
    result = job.mpirun(2, limited(stack), *left.split(), stack=stack, WRITER="parallel")
    assert (result.stdout, said(result)) == ("21\n21\n", [f"wrote {job.trace}"])
    summary = job.summary()
    assert (summary["writer"], summary["complete"]) == ("serial", True)
    assert (summary.calls("MPI_Allreduce"), job.files()) == ([3, 3], ["trace.h5"])


@pytest.mark.parametrize("limit", [("-v", 2 << 20), ("-s", 256), ("-n", 64), ("cgroup", 96 << 10)])
def test_every_rank_is_limited_from_the_start(limit):
    if limit[0] == "cgroup" and not limits_sweep.has_cgroups():
        pytest.skip("needs the privilege to make a memory cgroup")
    assert limits_sweep.run("debian", [limited()], *limit, LIBRARY) == ((0, "21\n21\n"), "trace")


@pytest.mark.parametrize("ending", ["MPI.Finalize", "lambda: ctypes.CDLL(None).exit(0)"])
def test_ending_on_a_small_stack(job, ending):
    script = job.script(f"""
        import ctypes, threading
        from mpi4py import MPI
        threading.stack_size(48 << 10)
        thread = threading.Thread(target={ending})
        thread.start(); thread.join()
    """)
    assert said(job.alone("py3.13", script)) == [f"wrote {job.trace}"]


@pytest.mark.parametrize(("wish", "writer"), [("auto", "serial"), ("parallel", "parallel")])
def test_ranks_that_share_a_core_write_serially(job, wish, writer):
    job.run("taskset", "-c", min(os.sched_getaffinity(0)), *job.launch(2, limited(), WRITER=wish))
    assert facts(job.trace)["writer"] == writer


def test_os_exit_leaves_a_trace_and_children_stay_silent(job):
    script = job.script("""
        import os
        def work(): pass
        if not os.fork():
            work(); os._exit(0)
        os.wait(); work(); os._exit(5)
    """)
    assert said(job.alone("py3.11", script, status=5)) == [f"wrote {job.trace}"]
    assert (job.summary().calls("work"), job.spools()) == ([2], [])


def test_os_exit_in_ranks_gives_one_command_that_a_shell_can_run(job):
    output = job.folder / "it's a $folder\t;"
    output.mkdir()
    program = "import os; from mpi4py import MPI; MPI.COMM_WORLD.Barrier(); os._exit(4)"
    (line,) = said(job.mpirun(2, "-c", program, status=FAILED, OUTPUT=output))
    job.wait_for_keeper()
    run_printed_command(job, line)
    assert job.summary()["ranks"] == 2


def test_a_reader_quotes_its_command(job):
    trace = job.folder / "it's here.h5"
    job.alone("py3.11", "-c", "import os; os.kill(os.getpid(), 9)", status=-9, OUTPUT=trace)
    job.wait_for_keeper()
    (folder,) = job.checkpoints()
    (line,) = said(job.run("mpyprof-summary", trace, status=1))
    assert shlex.split(line.rpartition(": ")[2]) == ["mpyprof-recover", str(folder)]


FAILING = """import os, time
def setup():
    open(f"{os.getpid()}.py", "w").close()
    while len(os.listdir()) < 2: time.sleep(0.01)
setup(); import no_such_module"""


@pytest.mark.parametrize("stack", ["debian", "openmpi4"])
def test_failure_before_mpi_gives_one_trace(job, stack):
    result = job.mpirun(2, "-c", FAILING, stack=stack, status=FAILED)
    assert (said(result), job.files()) == ([f"wrote {job.trace}"], ["trace.h5"])
    assert (job.summary().calls("setup"), job.spools()) == ([1, 1], [])


def test_failure_before_mpi_on_two_nodes_gives_one_command(job):
    ranks = ["-np", 2, *job.preload(), python("py3.11"), "-c", FAILING]
    (line,) = said(job.run(*TWO_NODES, *ranks, status=FAILED))
    run_printed_command(job, line)
    assert (job.summary()["ranks"], len(job.checkpoints())) == (2, 1)


def test_null_device_discards_the_trace(job):
    result = job.mpirun(2, limited(), OUTPUT="/dev/null")
    assert said(result) == ["wrote no trace, since the output is /dev/null"]
    assert (job.files(), job.spools(), list(Path("/dev").glob("null.*"))) == ([], [], [])


def test_a_pipe_is_refused_and_the_run_kept(job):
    os.mkfifo(job.folder / "pipe")
    first, last = said(job.mpirun(2, limited(), OUTPUT="pipe"))
    assert "not a device or a pipe" in first
    run_printed_command(job, last)
    assert job.summary().calls("MPI_Allreduce") == [3, 3]
    assert not list(job.folder.glob("pipe.*"))
