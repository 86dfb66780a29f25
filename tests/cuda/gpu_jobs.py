"""What the tests of GPUs share. `make check-gpu` sets REAL_GPU, and they then use no doubles."""

import functools
import os
import subprocess
import sys
import textwrap

import pytest
from harness import TOP, version_of_sources
from remembered import remembered

HERE = TOP / "tests/cuda"
IS_REAL = "REAL_GPU" in os.environ
BEGINNING = "import ctypes, os, sys, time, device\n"

needs_gpu = pytest.mark.skipif(not IS_REAL, reason="needs a GPU; make check-gpu runs it")


@functools.cache
def doubles(version=13):
    def build(folder):
        subprocess.run([HERE / "build_doubles.sh", str(version), folder / "lib"], check=True)

    return remembered("programs", version_of_sources(), f"cuda{version}", build) / "lib"


def with_gpu(job, version=13):
    job.env["PYTHONPATH"] = f"{HERE}/site-packages:{job.env.get('PYTHONPATH', '')}"
    if not IS_REAL:
        job.env["LD_LIBRARY_PATH"] = str(doubles(version))
        job.env["CUDA_HOME"] = str(doubles(version).parent)
    return job


def script(job, text):
    return job.script(BEGINNING + textwrap.dedent(text))


def run(job, text, status=0, env=None, **settings):
    command = [*job.preload(**settings), sys.executable, script(job, text)]
    return job.run(*command, status=status, env=env)


def run_both(job, text):
    """Runs a program without and with the preload, which must not change what it prints."""
    program = job.script(text)
    plain = job.run(sys.executable, program)
    done = job.run(*job.preload(), sys.executable, program)
    assert done.stdout == plain.stdout
    return done


def line_of(job, mark):
    lines = (job.folder / "app.py").read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
    return number


def rows(summary, table):
    """By name and line."""
    return {(row["name"], row["line"]): row for row in summary["gpu"][table]}
