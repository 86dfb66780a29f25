"""The wheel: its size, the time to a first summary, and its overhead beside the source build's."""

from __future__ import annotations

import dataclasses
import os
import subprocess
import time
from pathlib import Path

import regressions
from racing import HERE, Bench, report


def seconds_to_first_summary(venv: Path, file: str) -> float:
    subprocess.run(["/usr/bin/python3", "-m", "venv", venv], check=True)
    started = time.perf_counter()
    commands = [
        ["pip", "install", file, "mpi4py", "mpich"],
        [
            "mpirun",
            "-np",
            "4",
            "mpyprof-run",
            "python",
            str(HERE.parent / "tests/programs/imbalance.py"),
        ],
        ["mpyprof-summary", "trace.h5"],
    ]
    environment = {**os.environ, "PATH": f"{venv}/bin:/usr/bin:/bin"}
    for command in commands:
        subprocess.run(command, cwd=venv, env=environment, capture_output=True, check=True)
    return time.perf_counter() - started


def wheel(bench: Bench) -> None:
    built = subprocess.check_output([HERE.parent / "scripts/wheel.sh", bench.work], text=True)
    file = built.splitlines()[-2]
    report("wheel, MB", Path(file).stat().st_size / 1e6, 20)
    seconds_to_first_summary(bench.work / "cold", file)
    report(
        "pip install to the first summary, s",
        seconds_to_first_summary(bench.work / "warm", file),
        20,
    )
    profiled = ["env", f"LD_PRELOAD={bench.work}/warm/lib/libmpyprof.so"]
    source_build = Path(bench.profiled[1].removeprefix("LD_PRELOAD="))
    regressions.compare(
        dataclasses.replace(bench, profiled=profiled), source_build, "wheel / source"
    )


SECTIONS = [wheel]
