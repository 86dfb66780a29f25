"""A script with neither MPI nor torch.distributed has a keeper, which it cannot notice."""

import shutil
import signal
import stat
import time

import pytest
from harness import PYTHONS, TWO_NODES, needs_namespaces, python, wait_until

HANGS = """
    import os, time
    def step():
        pass
    for _ in range(7):
        step()
    def hang():
        open(f"ready-{os.getpid()}", "w")
        time.sleep(60)
    hang()
"""


def wait_for_scripts(job, count=1):
    wait_until(lambda: len(list(job.folder.glob("ready-*"))) == count)


def recover_without_spool(job):
    job.wait_for_keeper()
    shutil.rmtree(job.spool)
    job.run("mpyprof-recover", *job.checkpoints())
    return job.summary()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_script_outlives_its_node_and_lasts_until_it_died(job, number):
    with job.start(*job.preload(), python("py3.13"), job.script(HANGS)) as process:
        wait_for_scripts(job)
        time.sleep(1)
        process.send_signal(number)
        assert process.wait() == -number
        assert number == signal.SIGKILL or job.checkpoints(), "it is there as the script ends"
    summary = recover_without_spool(job)
    assert (summary.calls("step"), summary["complete"]) == ([7], False)
    assert summary.seconds("hang") > 0.5


def test_checkpoints_are_private_whatever_the_umask(job):
    command = [*job.preload(CHECKPOINT="100ms"), python("py3.13"), job.script(HANGS)]
    with job.start("sh", "-c", 'umask 0 && exec "$@"', "-", *command):
        wait_until(lambda: list(job.folder.glob("*.checkpoint/*.checkpoint")))
        (folder,) = job.checkpoints()
        (file,) = folder.glob("*.checkpoint")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, file)] == [0o700, 0o600]


def test_a_script_that_ends_leaves_no_checkpoint_and_no_keeper(job):
    script = job.script("import glob, time\nwhile not glob.glob('*.checkpoint/*'): time.sleep(.01)")
    job.alone("py3.13", script, CHECKPOINT="100ms")
    job.wait_for_keeper()
    assert (job.files(), job.spools()) == (["trace.h5"], [])


def test_the_keeper_stays_for_the_last_of_independent_tasks(job):
    script = job.script(f"""
    import os
    if os.environ["PMI_RANK"] == "0":
        raise SystemExit{HANGS}""")
    with job.start(*job.launch(2, script)) as process:
        wait_for_scripts(job)
        wait_until(lambda: job.trace.exists() and len(list(job.spool.glob("*/*.state"))) == 1)
        job.trace.unlink()
        time.sleep(0.5)
        (ready,) = job.folder.glob("ready-*")
        job.run("kill", "-KILL", ready.name.removeprefix("ready-"))
        process.wait()
    assert recover_without_spool(job).calls("step") == [7]


def test_a_checkpoint_before_mpi_starts_does_not_split_the_job(job):
    script = job.script("from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()")
    command = [*job.preload(CHECKPOINT="100ms"), python("py3.11"), script]
    late = [
        "sh",
        "-c",
        'until [ -s *.checkpoint/*.checkpoint ]; do sleep .05; done; exec "$@"',
        "-",
    ]
    job.run(*TWO_NODES, "-np", 1, *command, ":", "-np", 1, *late, *command)
    assert job.summary().calls("MPI_Barrier") == [1, 1]
    assert (job.files(), job.spools()) == (["trace.h5"], [])


NOTICES = """
    import os, signal
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and not signal.sigpending()
    try:
        os.wait()
    except ChildProcessError:
        print("no child")
"""


@pytest.mark.parametrize("interpreter", PYTHONS)
def test_the_script_sees_no_handler_and_no_child(job, interpreter):
    assert job.alone(interpreter, job.script(NOTICES)).stdout == "no child\n"


@needs_namespaces("--pid", "--mount-proc")
def test_the_first_process_of_a_container_has_a_keeper_but_no_child(job):
    script = job.script(f"""{NOTICES}
    import glob, time
    while not glob.glob("*.checkpoint/*"):
        time.sleep(0.01)
    """)
    container = ["unshare", "--pid", "--mount-proc", "--fork"]
    done = job.run(*container, *job.preload(CHECKPOINT="100ms"), python("py3.13"), script)
    assert (done.stdout, job.files()) == ("no child\n", ["trace.h5"])
