"""pip install from the source: the whole profiler, or the annotations and the reason."""

import sys

import pytest
from harness import PROGRAMS, TOP, git_origin, python, said


def install(job, *words, env=None):
    job.run(python("py3.9"), "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
    return job.run(*pip, "install", "--no-cache-dir", *words, env=env, timeout=600)


def run_module(job, status):
    script = job.script("import mpyprof; print(mpyprof.active)")
    return job.run(
        "venv/bin/python", "-m", "mpyprof", script, status=status, env={"PATH": "/usr/bin:/bin"}
    )


@pytest.mark.long
def test_from_git(job):
    options = "configure=MPICC=mpicc.mpich CFLAGS=-O0 --without-hdf5-mpich"
    install(job, "--config-settings", options, f"git+file://{git_origin(job)}")
    assert run_module(job, 0).stdout == "True\n"
    assert "<module>" in job.run("venv/bin/mpyprof-summary", "trace.h5").stdout


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"CC": "absent-cc"}, "needs absent-cc"),
        ({"MPICC": "absent"}, "no MPI was found: install libmpich-dev"),
    ],
)
def test_what_is_missing_is_said(job, env, reason):
    (line,) = said(install(job, TOP, env=env))
    assert reason in line and reason in said(run_module(job, 1))[0]
    assert job.run("venv/bin/python", PROGRAMS / "annotated.py").stdout == "done\n"


@pytest.mark.parametrize(
    "change",
    [
        "sys.platform = 'darwin'",
        "platform.libc_ver = lambda: ('', '')",
        "platform.libc_ver = lambda: ('glibc', '2.17')",
    ],
)
def test_other_systems_get_the_annotations_and_one_line(job, change):
    code = f"import build_backend, platform, sys; {change}; print(build_backend.build_wheel('.'))"
    # The shell stands for pip, which hides what the backend prints.
    hidden = ["sh", "-c", '(exec "$@" 2>/dev/null); :', "sh", sys.executable, "-c", code]
    done = job.run(*hidden, env={"PYTHONPATH": str(TOP / "packaging/python")})
    assert done.stdout.endswith("-py3-none-any.whl\n")
    (line,) = said(done)
    assert "runs on Linux with glibc 2.28 or later" in line


def test_editable_and_source_archive(job):
    install(job, "--editable", TOP)
    assert job.run(
        "venv/bin/python", "-c", "import mpyprof; print(mpyprof.__file__)"
    ).stdout.startswith(str(TOP))
    code = "import build_backend; print(build_backend.build_sdist('.'))"
    archive = job.run(
        sys.executable, "-c", code, env={"PYTHONPATH": str(TOP / "packaging/python")}
    ).stdout.strip()
    install(job, "--force-reinstall", "--config-settings", "annotations-only=1", archive)
    assert list(job.folder.glob("venv/lib/*/site-packages/mpyprof/kinds.def"))
