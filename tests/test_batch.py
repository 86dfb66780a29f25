"""The example job scripts. Slurm's runs on a real Slurm, in a network namespace of its own."""

import shlex
import shutil

import pytest
from harness import ENV, PROGRAMS, TOP, needs_namespaces, python, usually, wait_until
from named_runs import NAMED_RUN, recovered_runs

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
@pytest.mark.parametrize("ending", usually(["scancel"], "time limit"))
def test_slurm_job_that_is_stopped(job, slurm, ending):
    number = submit(job, slurm, job.script(ENDLESS))
    wait_until((job.folder / "ready").exists)
    stuck = "MPI_Barrier on MPI_COMM_WORLD holds rank 0; not there: rank 1."
    wait_until(lambda: stuck in job.run("mpyprof-top", "--once", job.spool).stdout, step=0.2)
    if ending == "scancel":
        job.run(*slurm, "scancel", number)
    else:
        job.run(*slurm, "scontrol", "update", f"job={number}", "EndTime=now+2")
    log = log_when_done(job, slurm, number)
    assert ("TIME LIMIT" in log) == (ending == "time limit")
    assert stuck in log
    shutil.rmtree(job.spools()[0])
    job.run("mpyprof-recover", f"job-{number}", "-o", "again.h5")
    for trace in (f"trace-{number}.h5", "again.h5"):
        assert job.summary(trace=trace).calls("finished") == [1000, 1000]


def recorded(job, *arguments, **settings):
    words = [*job.preload(**settings), python("py3.11"), NAMED_RUN, *arguments]
    return shlex.join(map(str, words))


@needs_namespaces(*NAMESPACES)
def test_requeued_job_is_another_run(job, slurm):
    """A requeued job waits two minutes, unless its start time is set anew."""
    script = job.script(
        f"""\
        #!/bin/sh
        srun sh -c {shlex.quote(recorded(job, COLLECT="later") + " ${SLURM_RESTART_COUNT:-0}")}
        [ -n "$SLURM_RESTART_COUNT" ] || {{ touch ready; sleep 100; }}
        """,
        "job.sh",
    )
    options = ["--parsable", f"--chdir={job.folder}", "--output=log", "--ntasks=2"]
    number = job.run(*slurm, "sbatch", *options, script).stdout.strip()
    wait_until((job.folder / "ready").exists)
    job.run(*slurm, "scontrol", "requeue", number)
    state = [*slurm, "squeue", "--noheader", "--format=%t", "--jobs", number]
    wait_until(lambda: job.run(*state).stdout.strip() == "PD", step=0.3)
    # slurmd refuses a job that starts in the second in which it was stopped.
    job.run(*slurm, "scontrol", "update", f"job={number}", "StartTime=now+2")
    log_when_done(job, slurm, number)
    assert recovered_runs(job) == [("run_0", [1, 1]), ("run_1", [1, 1])]


@needs_namespaces(*NAMESPACES)
def test_commands_typed_into_srun_pty_are_separate_runs(job, slurm):
    """They run at the same time, in a step of two tasks."""
    both = " & ".join(recorded(job, name, COLLECT="later") for name in "ab") + "; wait"
    shell = ["sh", "-c", '[ "$SLURM_PROCID" = 1 ] || exec bash --norc -ic "$0"', both]
    srun = ["srun", f"--chdir={job.folder}", "--mpi=none", "--ntasks=2", "--pty", *shell]
    terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    job.run(*slurm, python("py3.11"), "-c", terminal, *srun)
    assert recovered_runs(job) == [("run_a", [1]), ("run_b", [1])]


@needs_namespaces(*NAMESPACES)
def test_srun_with_the_cray_plugin_is_not_taken_for_pals(job, slurm):
    """This MPICH cannot use the plugin, so the warning about lone processes names the launcher."""
    srun = ["srun", f"--chdir={job.folder}", "--mpi=cray_shasta", "--ntasks=2"]
    result = job.run(*slurm, *srun, "sh", "-c", "echo $PALS_RANKID; " + recorded(job, "a"))
    assert sorted(result.stdout.split()) == ["0", "1"]
    assert "srun started 2 processes, but each believes it is alone" in result.stderr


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
