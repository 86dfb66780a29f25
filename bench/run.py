"""Measures mpyprof beside its peers.

A shared machine changes speed from one second to the next. So the contenders all stay alive and
take turns of a few milliseconds, and a figure is the median of the ratios within a turn. A
contender reads a workload's name from the named pipe PIPES.<rank>, and prints `ns <time>`.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import IO

HERE = Path(__file__).resolve().parent
MPIRUN = ["mpirun.mpich", "-np", "2", "-bind-to", "core"]
PIPES = "pipe"
PYTHON_CALLS, MPI_CALLS, TURNS = 100_000, 20_000, 20  # the first two as in the workloads

Command = Sequence["str | Path"]
Turns = list[list[float]]  # nanoseconds, by turn and contender


@dataclass
class Contender:
    """A running workload program."""

    pipes: list[IO[str]]
    output: IO[str]

    def time(self, workload: str) -> float:
        for pipe in self.pipes:
            print(workload, file=pipe, flush=True)
        return next(float(line[3:]) for line in self.output if line.startswith("ns "))


@dataclass
class Bench:
    """What every section needs."""

    profiled: list[str]
    recover: Path
    work: Path
    environments: Path
    launches: int

    def python(self, name: str) -> Path:
        return self.environments / name / "bin/python"

    def run(self, command: Command) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
            result: dict[str, float] = json.loads(done.stdout)
            result["trace_bytes"] = sum(f.stat().st_size for f in Path(folder).glob("*.h5"))
        return result

    @contextmanager
    def start(self, command: Command) -> Iterator[Contender]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.work)))
            paths = [folder / f"{PIPES}.{r}" for r in range(2 if command[0] == MPIRUN[0] else 1)]
            for path in paths:
                os.mkfifo(path)
            process = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
            stack.callback(process.communicate)
            assert process.stdout
            yield Contender([stack.enter_context(p.open("w")) for p in paths], process.stdout)

    def race(
        self, commands: Sequence[Command], workloads: Sequence[str], times: int = 1
    ) -> dict[str, Turns]:
        """Several launches, since a process's memory layout alone moves its speed."""
        turns: dict[str, Turns] = {workload: [] for workload in workloads}
        for _ in range(times * self.launches):
            with ExitStack() as stack:
                contenders = [stack.enter_context(self.start(command)) for command in commands]
                for workload in workloads:
                    taken = [
                        [c.time(workload) for c in contenders] for _ in range(TURNS // times + 1)
                    ]
                    turns[workload] += taken[1:]
        return turns


def report(figure: str, value: float, limit: float | None, detail: str = "") -> None:
    verdict = "" if limit is None else f"{'ok' if value <= limit else 'OVER'} (limit {limit:.3g})"
    print(f"{figure:<48}{value:8.3f}  {verdict:<19}{detail}", flush=True)


def report_added(figure: str, turns: Turns, calls: int, limit: float | None) -> None:
    plain, ours, peer = (median(turn[i] - (i and turn[0]) for turn in turns) for i in range(3))
    detail = f"ns: plain {plain / calls:.0f}, we add {ours / calls:.0f}, peer {peer / calls:.0f}"
    report(figure, median((b - a) / (c - a) for a, b, c in turns), limit, detail)


def slowdown(turns: Turns, contender: int) -> float:
    return median(turn[contender] / turn[0] for turn in turns)


def python_calls(bench: Bench) -> None:
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    for name in sorted(path.name for path in bench.environments.glob("py3*")):
        plain: Command = [*pinned, bench.python(name), HERE / "python_workloads.py", PIPES]
        commands = [plain, [*bench.profiled, *plain], [*plain, "cprofile"]]
        turns = bench.race(commands, ["calls", "deepcopy", "loop"])
        report_added(f"{name}: added per call / cProfile's", turns["calls"], PYTHON_CALLS, 1 / 3)
        for key, limit in (("deepcopy", 1.6), ("loop", 1.03)):
            detail = f"cProfile {slowdown(turns[key], 2):.2f}"
            report(f"{name}: {key} / plain", slowdown(turns[key], 1), limit, detail)


def mpi_calls(bench: Bench) -> None:
    program = [str(bench.work / "mpi_workloads"), PIPES]
    prefixes: list[list[str]] = [[], bench.profiled, ["eztrace", "-t", "mpich"]]
    limits = {"sendrecv": 0.5, "ping_pong": 0.5, "iprobe": None}
    turns = bench.race([[*MPIRUN, *prefix, *program] for prefix in prefixes], list(limits))
    for key, limit in limits.items():
        report_added(f"{key}: added per call / EZTrace's", turns[key], MPI_CALLS, limit)


def stencil(bench: Bench) -> None:
    program: Command = [bench.python("py3.11"), HERE / "python_workloads.py", PIPES, "stencil"]
    turns = bench.race(
        [[*MPIRUN, *program], [*MPIRUN, *bench.profiled, *program]], ["stencil"], times=4
    )
    report("stencil / plain", slowdown(turns["stencil"], 1), 1.02)


def finalize(bench: Bench) -> None:
    millions = 4
    program = [str(bench.work / "mpi_workloads"), str(millions * 1_000_000)]
    prefixes = [[], bench.profiled, [*bench.profiled, "MPYPROF_COMPRESS=0"]]
    runs = [[bench.run([*MPIRUN, *p, *program]) for p in prefixes] for _ in range(bench.launches)]
    plain, ours, raw = ({k: median(r[k] for r in same) for k in same[0]} for same in zip(*runs))
    for name, result, limited in (("", ours, True), (", uncompressed", raw, False)):
        seconds = (result["finalize_s"] - plain["finalize_s"]) / millions
        report(f"finalize s per million events{name}", seconds, 0.5 if limited else None)
        size = result["trace_bytes"] / (2e6 * millions)
        report(f"bytes per event{name}", size, 10 if limited else None)
    report("added MiB, 4 million events", ours["peak_mib"] - plain["peak_mib"], 64)


def recovery(bench: Bench) -> None:
    millions = 4
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        later = [f"MPYPROF_SPOOL={folder}", "MPYPROF_COLLECT=later", "MPYPROF_CHECKPOINT=0"]
        program = [str(bench.work / "mpi_workloads"), str(millions * 1_000_000)]
        bench.run([*MPIRUN, *bench.profiled, *later, *program])
        start = time.perf_counter()
        subprocess.run([bench.recover, folder, "-o", folder], check=True, capture_output=True)
        report("recovery s per million events", (time.perf_counter() - start) / (2 * millions), 0.5)


def memory(bench: Bench) -> None:
    command: Command = [bench.python("py3.11"), HERE / "memory_workload.py"]
    plain, ours = (bench.run([*MPIRUN, *prefix, *command]) for prefix in ([], bench.profiled))
    report("added MiB, tables at their limits", ours["peak_mib"] - plain["peak_mib"], 64)


def main() -> None:
    sections = {
        f.__name__: f for f in (python_calls, mpi_calls, stencil, finalize, recovery, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libmpyprof.so")
    parser.add_argument("recover", type=Path, help="mpyprof-recover")
    parser.add_argument("environments", type=Path, help="as made by scripts/environments.sh")
    parser.add_argument("--only", action="append", choices=sections)
    parser.add_argument("--launches", type=int, default=5)
    arguments = parser.parse_args()
    for tool in ("mpirun.mpich", "eztrace"):
        if not shutil.which(tool):
            parser.error(f"{tool} is missing: run scripts/environments.sh")
    with tempfile.TemporaryDirectory() as work:
        source = HERE / "mpi_workloads.c"
        subprocess.run(["mpicc.mpich", "-O2", source, "-o", f"{work}/mpi_workloads"], check=True)
        profiled = ["env", f"LD_PRELOAD={arguments.library.resolve()}"]
        bench = Bench(
            profiled,
            arguments.recover.resolve(),
            Path(work),
            arguments.environments.resolve(),
            arguments.launches,
        )
        for name in arguments.only or sections:
            sections[name](bench)


if __name__ == "__main__":
    main()
