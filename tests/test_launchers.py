"""A run's id is equal on all its ranks, and is no other run's. Slurm's cases are in test_batch.py."""

import json
import platform
import shutil

import pytest
from harness import ENV, FAILED, STACKS, TWO_NODES, python
from named_runs import NAMED_RUN, recovered_runs

INTEL_MPI = pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel MPI needs x86-64")
INTEL_NODES = ("-bootstrap", "fork", "-hosts", "localhost,127.0.0.1", "-ppn", 1)
SLURM_TASK = {
    "SLURM_JOB_ID": "77",
    "SLURM_STEP_ID": "0",
    "SLURM_PROCID": "0",
    "SLURM_STEP_NUM_TASKS": "2",
    "SLURM_STEP_TASKS_PER_NODE": "2",
}
FLUX_TASK = {
    "FLUX_JOB_ID": "f2b",
    "FLUX_JOB_ID_PATH": "/f1a/f2b",
    "FLUX_TASK_RANK": "0",
    "FLUX_JOB_SIZE": "2",
    "FLUX_JOB_NNODES": "2",
    "PMI_RANK": "0",
    "PMI_SIZE": "2",
}
PALS_TASK = {"PALS_APID": "5e1f", "PALS_RANKID": "0", "PALS_LOCAL_SIZE": "1"}


def run_id(job, variables):
    script = "import glob, os; print(*glob.glob(os.environ['TMPDIR'] + '/mpyprof-*'))"
    folder = job.run(*job.preload(), python("py3.13"), "-c", script, env=variables).stdout
    return folder.rpartition("/mpyprof-")[2][:12]


@pytest.mark.parametrize(
    "task, other_rank, other_run",
    [
        (SLURM_TASK, {"SLURM_PROCID": "1"}, {"SLURM_RESTART_COUNT": "1"}),
        (FLUX_TASK, {"FLUX_TASK_RANK": "1", "PMI_RANK": "1"}, {"FLUX_JOB_ID_PATH": "/f9z/f2b"}),
        (SLURM_TASK | PALS_TASK, {"PALS_RANKID": "1"}, {"PALS_APID": "77aa"}),
    ],
    ids=["srun", "Flux", "PALS"],
)
def test_id_follows_the_launchers_variables(job, task, other_rank, other_run):
    assert run_id(job, task) == run_id(job, task | other_rank) != run_id(job, task | other_run)


@pytest.mark.parametrize(
    "shell",
    [{"SLURM_STEP_ID": "4294967290"}, {"SLURM_STEP_NUM_TASKS": "1"}],
    ids=["salloc", "one task"],
)
def test_commands_of_one_slurm_shell_differ(job, shell):
    assert run_id(job, SLURM_TASK | shell) != run_id(job, SLURM_TASK | shell)


@pytest.mark.parametrize("index, name", [("0", "31"), ("4", "31_4")])
def test_lsf_array_element_has_its_own_job_id(job, index, name):
    words = [*job.preload(OUTPUT="%j.h5"), python("py3.13"), "-c", "pass"]
    job.run(*words, env={"LSB_JOBID": "31", "LSB_JOBINDEX": index})
    assert job.summary(trace=f"{name}.h5")["job_id"] == name


@pytest.mark.parametrize("left", ["spool", "checkpoint"])
def test_key_that_comes_again_names_a_new_run(job, left):
    """Both ranks' keys are fixed by making MPICH's launcher look like Open MPI's."""
    mpirun = [*TWO_NODES, "-np", 2, "sh", "-c", 'OMPI_COMM_WORLD_RANK=$PMI_RANK exec "$@"', "sh"]
    for name in "ab":
        words = [*mpirun, *job.preload(), python("py3.11"), NAMED_RUN, name, "kill"]
        job.run(*words, env={"PMIX_NAMESPACE": "same"}, status=FAILED)
        job.wait_for_keeper()
        if name == "a" and left == "spool":
            hidden = job.checkpoints()[0].rename(job.folder / "hidden")
        elif name == "a":
            shutil.rmtree(job.spools()[0])
    if left == "spool":
        assert len(job.spools()) == 2
        hidden.rename(job.folder / "a.checkpoint")
    assert recovered_runs(job) == [("run_a", [1, 1]), ("run_b", [1, 1])]


@pytest.mark.parametrize(
    "mpirun, interpreter",
    [
        pytest.param((*TWO_NODES, "-pmi-port"), "py3.11", id="pmi-port"),
        pytest.param(
            (ENV / "intel/bin/mpiexec", *INTEL_NODES), "intel", id="Intel MPI", marks=INTEL_MPI
        ),
    ],
)
def test_runs_on_two_nodes_from_one_slurm_shell(job, mpirun, interpreter):
    shell = {"SLURM_JOB_ID": "77", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0"}
    if interpreter == "intel":
        providers = str(ENV / "intel/lib/libfabric")
        shell |= {"FI_PROVIDER_PATH": providers, "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    words = [*mpirun, "-np", 2, *job.preload(), python(interpreter), NAMED_RUN]
    job.run(*words, "whole", env=shell)
    assert job.summary().calls("run_whole") == [1, 1]
    assert job.spools() == job.checkpoints() == []
    for name in "ab":
        job.run(*words, name, "kill", env=shell, status=FAILED)
    assert recovered_runs(job) == [("run_a", [1, 1]), ("run_b", [1, 1])]


def test_summary_is_printed_once_under_pmi_port(job):
    job.mpirun(2, NAMED_RUN, "a")
    words = [
        *STACKS["debian"].mpirun,
        "-pmi-port",
        "-np",
        2,
        "mpyprof-summary",
        "--json",
        "--waits",
    ]
    assert json.loads(job.run(*words, "trace.h5").stdout)["ranks"] == 2


def test_summary_finds_the_abi_library_by_its_standard_name(job):
    """A shell that is copied beside the library stands for its launcher."""
    job.mpirun(2, NAMED_RUN, "a")
    for folder in ("bin", "lib"):
        (job.folder / folder).mkdir()
    shutil.copy("/bin/sh", job.folder / "bin/launcher")
    library = (ENV / "py3.14/lib/libmpi_abi.so").resolve()
    (job.folder / "lib/libmpi_abi.so.1").symlink_to(library)
    start = (
        "LD_DEBUG=files PALS_APID=1 PALS_RANKID=0 PMI_SIZE=2 mpyprof-summary --waits trace.h5; true"
    )
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    loaded = job.run("bin/launcher", "-c", start, env=env).stderr
    assert f"calling init: {job.folder}/bin/../lib/libmpi_abi.so.1" in loaded
