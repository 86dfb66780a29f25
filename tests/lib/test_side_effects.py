"""A program must not be able to tell, by its results, that it is being profiled."""

import subprocess

import pytest
from harness import ENV, LIBRARY, STACKS, compiled, python, shared, usually
from mpi4py_suite import SUITE_STACKS, outcomes
from trace_reader import facts


def same_without_us(job, launcher, *program, status=0, **settings):
    plain = job.run(*launcher, *program, status=status)
    assert (
        job.run(*launcher, *job.preload(**settings), *program, status=status).stdout == plain.stdout
    )
    return plain.stdout


def test_other_programs_are_left_alone(job):
    for command in ("git --version", "sh -c env", "mpiexec.mpich --version"):
        result = job.run(*job.preload(), "LD_BIND_NOW=1", *command.split())
        ours = ("LD_PRELOAD=", "LD_BIND_NOW=")
        lines = [line for line in result.stdout.splitlines() if not line.startswith(ours)]
        assert lines and sorted(lines) == sorted(job.run(*command.split()).stdout.splitlines())
        assert result.stderr == ""
    assert same_without_us(job, [], compiled("probing.c", compiler="cc")) == "0\n"
    assert (job.files(), job.spools()) == ([], [])


def test_functions_that_the_mpi_lacks_stay_absent_or_work(job):
    program = compiled("probing.c", "-DWITH_MPI", compiler="mpicc.openmpi")
    assert same_without_us(job, [*STACKS["openmpi4"].mpirun, "-np", 2], program) == "0 0 0 40\n" * 2
    assert job.summary().function("MPI_Bcast")["bytes"] == [4, 4]


def test_errno_exceptions_signals_callbacks_and_own_hdf5(job):
    hdf5 = subprocess.check_output(["pkg-config", "--cflags", "--libs", "hdf5-serial"], text=True)
    program = compiled("bystander.cc", *hdf5.split(), compiler="mpicxx.mpich")
    output = same_without_us(job, ["mpirun.mpich", "-np", 1], program, status=3)
    for line in ("errno kept 20000 times", "caught: from", "within finalize: 0", "own file: 0"):
        assert line in output
    assert facts(job.trace)["writer"] == "parallel"
    # One comes after the exception, and one in the delete callback.
    assert job.summary().calls("MPI_Barrier") == [2]


H5PY = {
    "wheel": (STACKS["wheels"].mpirun, python("wheels")),
    "conda": (STACKS["conda"].mpirun, python("py3.13")),
    "conda-mpi": ((ENV / "h5py-mpich/bin/mpirun",), python("h5py-mpich")),
    "debian-mpi": (STACKS["openmpi4"].mpirun, "/usr/bin/python3"),
}


@pytest.mark.parametrize("flavour", H5PY)
def test_h5py_and_every_library_stay_the_programs_own(job, flavour):
    script = job.script(f"""
        from mpi4py import MPI
        import h5py
        world, together = MPI.COMM_WORLD, {flavour.endswith("mpi")}
        rank, version = world.rank, MPI.Get_library_version()[:30]
        options = dict(driver="mpio", comm=world) if together else {{}}
        with h5py.File("own.h5" if together else f"own{{rank}}.h5", "w", **options) as file:
            file.create_dataset("x", (2,), "i4")[rank] = 7 + rank
        with h5py.File("own.h5" if together else f"own{{rank}}.h5", **options) as file:
            found = file["x"][:], version, h5py.version.hdf5_version
        MPI.Finalize()
        import ssl, zlib
        if rank == 0: print(*found, ssl.OPENSSL_VERSION, zlib.ZLIB_RUNTIME_VERSION)
    """)
    mpirun, interpreter = H5PY[flavour]
    output = same_without_us(job, [*mpirun, "-np", 2], interpreter, script)
    assert output.startswith("[7 8]" if flavour.endswith("mpi") else "[7 0]")
    assert facts(job.trace)["writer"] == "parallel"
    assert ("MPI_File_open" in job.summary().names()) == flavour.endswith("mpi")


def test_python_papi_keeps_its_own_papi(job):
    script = job.script("""
        from pypapi import papi_low as papi
        print(papi.is_initialized(), papi.library_init(), papi.create_eventset())
    """)
    settings = {"COUNTERS": "perf::TASK-CLOCK", "PAPI_LIBRARY": ENV / "papi/lib/libpapi.so"}
    assert same_without_us(job, [], python("wheels"), script, **settings).startswith("0 ")


SUITE_RUNS = [f"{stack} {ranks}" for stack in SUITE_STACKS for ranks in (1, 2)]


@pytest.mark.parametrize("run", usually(["conda 2", "wheel-openmpi 1"], *SUITE_RUNS))
def test_part_of_mpi4pys_own_suite(run, monkeypatch):
    """`make check-mpi4py` runs all of it."""
    stack, ranks = run.split()[0], int(run.split()[1])
    polite = shared("yield_when_idle.c")
    monkeypatch.setenv("LD_PRELOAD", str(polite))
    names = "attributes comm comm_inter cco_obj cco_ngh_obj errhandler p2p_buf_matched p2p_buf_part p2p_obj request win"
    modules = [f"test_{name}" for name in names.split()]
    results, status, _ = outcomes(stack, ranks, modules)
    assert len(results[0]) > 300
    assert outcomes(stack, ranks, modules, f"{LIBRARY}:{polite}") == (results, status, True)
