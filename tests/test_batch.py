"""The example job scripts. Slurm's runs on a real Slurm, in a network namespace of its own."""

import shutil
import time

import pytest
from harness import ENV, PROGRAMS, TOP, needs_namespaces, python, wait_until

pytestmark = pytest.mark.untimed

NAMESPACES = ["--net", "--pid", "--mount", "--uts"]
ENDLESS = """
    import pathlib, time
    from mpi4py import MPI
    def finished(): pass
    def stuck(): time.sleep(999) if MPI.COMM_WORLD.rank else MPI.COMM_WORLD.Barrier()
    for _ in range(1000): finished()
    MPI.COMM_WORLD.Barrier()
    pathlib.Path("ready").touch()
    stuck()
"""


@pytest.fixture(scope="module")
def slurm(module_job):
    """The words that run a command within the cluster."""
    folder = module_job.folder
    cluster = [
        "unshare",
        *NAMESPACES,
        "--fork",
        "--kill-child",
        "--mount-proc",
        PROGRAMS / "slurm_cluster.sh",
        folder,
    ]
    with module_job.start(*cluster) as process:
        wait_until(lambda: (folder / "slurm.conf").exists() or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        first = module_job.run("pgrep", "-P", process.pid).stdout.strip()
        yield ["nsenter", "--target", first, *NAMESPACES, "env", f"SLURM_CONF={folder}/slurm.conf"]


def submit(job, slurm, script):
    options = ["--parsable", f"--chdir={job.folder}", "--output=log"]
    return job.run(
        *slurm, "sbatch", *options, TOP / "examples/batch/slurm.sh", python("py3.11"), script
    ).stdout.strip()


def log_when_done(job, slurm, number):
    wait_until(
        lambda: not job.run(*slurm, "squeue", "--noheader", "--jobs", number).stdout,
        seconds=120,
        step=0.3,
    )
    return (job.folder / "log").read_text()


@needs_namespaces(*NAMESPACES)
def test_slurm_job_that_finishes(job, slurm):
    number = submit(job, slurm, PROGRAMS / "imbalance.py")
    assert "Most unbalanced: work" in log_when_done(job, slurm, number)
    summary = job.summary(trace=f"trace-{number}.h5")
    assert (summary["ranks"], summary["complete"], summary["job_id"]) == (2, True, number)
    assert (job.files(), job.spools()) == (["log", f"trace-{number}.h5"], [])


@needs_namespaces(*NAMESPACES)
@pytest.mark.parametrize("ending", ["scancel", "time limit"])
def test_slurm_job_that_is_stopped(job, slurm, ending):
    number = submit(job, slurm, job.script(ENDLESS))
    wait_until((job.folder / "ready").exists)
    time.sleep(1)
    if ending == "scancel":
        job.run(*slurm, "scancel", number)
    else:
        job.run(*slurm, "scontrol", "update", f"job={number}", "EndTime=now+2")
    log = log_when_done(job, slurm, number)
    assert ("TIME LIMIT" in log) == (ending == "time limit")
    assert "MPI_Barrier on MPI_COMM_WORLD holds rank 0; not there: rank 1." in log
    shutil.rmtree(job.spools()[0])
    job.run("mpyprof-recover", f"job-{number}", "-o", "again.h5")
    for trace in (f"trace-{number}.h5", "again.h5"):
        assert job.summary(trace=trace).calls("finished") == [1000, 1000]


def test_pbs_script_names_the_trace_after_the_job(job):
    env = {
        "PBS_O_WORKDIR": str(job.folder),
        "PBS_JOBID": "12.server",
        "APP": str(PROGRAMS / "imbalance.py"),
    }
    job.run(
        TOP / "examples/batch/pbs.sh", env=env | {"PATH": f"{ENV}/py3.13/bin:{job.env['PATH']}"}
    )
    assert job.files() == ["trace-12.server.h5"]
