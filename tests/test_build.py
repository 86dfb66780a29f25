"""configure, the tarball, and the README's first command."""

import os

import pytest
from harness import (
    BUILD,
    ENV,
    PREFIX,
    PROGRAMS,
    STACKS,
    TOP,
    build_unit_test,
    git_origin,
    project_files,
    python,
    said,
    usually,
)

COMMANDS = sorted(path.name for path in (PREFIX / "bin").iterdir())


def profile_with(job, prefix, *, np=2):
    """Profiles a job with an installation other than the usual one, and returns its summary."""
    preload = [
        "env",
        f"LD_LIBRARY_PATH={prefix}/lib",
        "LD_PRELOAD=libmpyprof.so",
        "MPYPROF_SUMMARY=1",
    ]
    return job.run(
        "mpirun.mpich", "-np", np, *preload, python("py3.11"), PROGRAMS / "imbalance.py"
    ).stderr


@pytest.mark.parametrize(
    ("option", "package"),
    [
        ("MPICC=/nonexistent", "libmpich-dev"),
        ("--with-hdf5=/nonexistent", "libhdf5-mpich-dev"),
        ("--with-papi=/nonexistent", "libpapi-dev"),
    ],
)
def test_configure_names_the_missing_package(job, option, package):
    assert package in job.run(TOP / "configure", option, status=1).stderr


@pytest.mark.long
def test_distcheck(job):
    flags = "DISTCHECK_CONFIGURE_FLAGS=MPICC=mpicc.mpich CFLAGS=-O0"
    result = job.run("make", "-C", BUILD, f"-j{os.cpu_count()}", "distcheck", flags, timeout=600)
    assert f"# PASS:  {len(project_files('tests/unit/test_*.c'))}\n" in result.stdout
    assert "ready for distribution" in result.stdout


@pytest.mark.long
def test_smallest_build_from_the_tarball_works_when_moved(job):
    job.run("make", "-C", BUILD, "dist")
    job.run(
        "tar",
        "-xf",
        next(BUILD.glob("mpyprof-*.tar.gz")),
        "--one-top-level=source",
        "--strip-components=1",
    )
    options = (
        "--without-papi --without-libunwind --without-openmpi --without-hdf5-mpich --without-otf2"
        " --without-isal --enable-werror CFLAGS=-O0"
    )
    build = f"./configure --prefix={job.folder}/first {options} && make -j{os.cpu_count()} install"
    job.run(
        "sh", "-c", f"cd source && {build} && cd .. && rm -r source && mv first moved", timeout=600
    )
    summary = profile_with(job, job.folder / "moved")
    assert "Most unbalanced: work" in summary
    assert "No FLOP counts: mpyprof was configured --without-papi." in summary
    refusal = job.run("moved/bin/mpyprof-export", "--to=otf2", "trace.h5", "-o", "out", status=1)
    assert "built without OTF2" in said(refusal)[0]

    preload = ["env", f"LD_PRELOAD={job.folder}/moved/lib/libmpyprof.so"]
    result = job.run(
        *STACKS["openmpi4"].mpirun,
        "-np",
        2,
        *preload,
        "/usr/bin/python3",
        PROGRAMS / "imbalance.py",
    )
    assert "no back end for Open MPI" in said(result)[0]
    assert "--with-openmpi=" in said(result)[0]
    unwrapped = job.summary()
    assert unwrapped.calls("work") == [1, 1]
    assert unwrapped["efficiency"]["load_balance"] is unwrapped["per_rank"][0]["mpi_s"] is None


@pytest.mark.long
def test_quickstart_in_a_fresh_clone(job):
    job.run("git", "clone", "-q", f"file://{git_origin(job)}", "clone")
    done = job.run("clone/scripts/quickstart.sh", timeout=900, env={"CFLAGS": "-O0"})
    assert "Most unbalanced: relax (stencil.py" in done.stdout
    assert [line.split()[0] for line in done.stdout.splitlines()[:2]] == ["Building", "Running:"]
    assert done.stderr == f"mpyprof: wrote {job.folder}/clone/trace.h5\n"
    assert "Most unbalanced: work" in profile_with(job, job.folder / "clone/build/install")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_version_and_manual_agree(job, command):
    assert job.run(command, "--version").stdout.startswith(f"{command} (mpyprof) ")
    options = {
        word.strip(",")
        for word in job.run(command, "--help").stdout.split()
        if word.startswith("--")
    }
    manual = job.run(
        "man", "--warnings", "-l", PREFIX / f"share/man/man1/{command}.1", env={"LC_ALL": "C"}
    )
    assert manual.stderr == "" and {"--help", "--version"} <= options
    assert {option for option in options if option not in manual.stdout} == set()


@pytest.mark.long
def test_conda_environment_needs_no_root(job):
    home, prefix = ENV / "build", job.folder / "prefix"
    env = {"PATH": f"{home}/bin:{job.env['PATH']}", "CONDA_PREFIX": str(home), "MPICC": "mpicc"}
    job.run(TOP / "configure", f"--prefix={prefix}", "CFLAGS=-O0", env=env)
    job.run("make", f"-j{os.cpu_count()}", "install", env=env, timeout=600)
    script = f"module use {prefix}/share/modulefiles; module load mpyprof; "
    script += f"mpirun -np 2 env LD_PRELOAD=libmpyprof.so python {PROGRAMS}/imbalance.py; type -p mpyprof-summary"
    result = job.run("bash", "-ec", f"source /usr/share/modules/init/bash; {script}", env=env)
    assert result.stdout == f"{prefix}/bin/mpyprof-summary\n"
    summary = job.summary()
    assert (summary["writer"], summary["verdict"]["function"]) == ("parallel", "work")
    assert str(home) in job.run("ldd", prefix / "lib/mpyprof/writer-mpich.so").stdout


@pytest.mark.parametrize("level", usually(["-O0"], "-O1"))
@pytest.mark.parametrize("name", usually(["test_recorder"], "test_settings"))
def test_unit_tests_pass_on_aarch64(job, name, level):
    program = build_unit_test(name, "aarch64-linux-gnu-gcc", level, "-g0")
    assert job.run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program).stderr == ""


def test_trampolines_assemble_for_aarch64(job):
    job.run("aarch64-linux-gnu-gcc", "-c", f"-I{BUILD}", TOP / "pmpi/trampolines.S")
    assert " T MPI_Send_c\n" in job.run("aarch64-linux-gnu-nm", "trampolines.o").stdout
