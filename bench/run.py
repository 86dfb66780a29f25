"""Measures mpyprof beside its peers; docs/internals/benchmarks.md has the figures."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import commands
import gil
import goals
import gpu_records
import installation
import overhead
import pytorch
import regressions
import resources
import scale
import workers
from racing import HERE, Bench

SECTIONS = [
    section
    for module in (goals, overhead, resources, pytorch, gpu_records, commands, scale, installation)
    for section in module.SECTIONS
]
SECTIONS += gil.SECTIONS + workers.SECTIONS


def main() -> None:
    sections = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libmpyprof.so")
    parser.add_argument("tools", type=Path, help="the folder that holds the commands")
    parser.add_argument("environments", type=Path, help="as made by scripts/environments.sh")
    parser.add_argument("--only", action="extend", nargs="+", choices=sections)
    parser.add_argument("--pythons", nargs="+", default=(), metavar="NAME", help="such as py3.13")
    parser.add_argument("--launches", type=int, default=5)
    parser.add_argument(
        "--before", type=Path, help="another libmpyprof.so, to compare with instead"
    )
    arguments = parser.parse_args()
    for tool in ("mpirun.mpich", "eztrace"):
        if not shutil.which(tool):
            parser.error(f"{tool} is missing: run scripts/environments.sh")
    for name in arguments.pythons:
        if not name.startswith("py3.") or not (arguments.environments / name).is_dir():
            parser.error(f"{arguments.environments} has no Python named {name}")
    with tempfile.TemporaryDirectory() as work:
        for name in "mpi_workloads", "late_fault":
            source = HERE / f"{name}.c"
            subprocess.run(["mpicc.mpich", "-O2", source, "-o", f"{work}/{name}"], check=True)
        profiled = ["env", f"LD_PRELOAD={arguments.library.resolve()}"]
        bench = Bench(
            profiled,
            arguments.tools.resolve(),
            Path(work),
            arguments.environments.resolve(),
            arguments.launches,
            arguments.pythons,
        )
        if arguments.before:
            regressions.compare(bench, arguments.before)
        for name in arguments.only or ([] if arguments.before else sections):
            sections[name](bench)


if __name__ == "__main__":
    main()
