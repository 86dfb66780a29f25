"""Runs contenders side by side, and reports ratios.

A shared machine changes speed from one second to the next. So the contenders all stay alive and
take turns of a few milliseconds, and a figure is the median of the ratios within a turn. A
contender reads a workload's name from the named pipe PIPES.<rank>, and prints `ns <time>`.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import IO

HERE = Path(__file__).resolve().parent
MPIRUN = ["mpirun.mpich", "-np", "2", "-bind-to", "core"]
TORCHRUN = ["torch.distributed.run", "--standalone", "--nproc-per-node=2"]
PIPES = "pipe"
PYTHON_CALLS, MPI_CALLS, TURNS = 100_000, 20_000, 20  # the first two as in the workloads

Command = Sequence["str | Path"]
Turns = list[list[float]]  # nanoseconds, by turn and contender


@dataclass
class Contender:
    """A running workload program."""

    pipes: Sequence[IO[str]]
    output: IO[str]
    pids: list[int]  # of the processes that do the work

    def time(self, workload: str, then_stop: bool) -> float:
        """A sampler goes on between its turns, at the others' cost, unless it is stopped."""
        self.signal(signal.SIGCONT)
        for pipe in self.pipes:
            print(workload, file=pipe, flush=True)
        taken = next(float(line[3:]) for line in self.output if line.startswith("ns "))
        if then_stop:
            self.signal(signal.SIGSTOP)
        return taken

    def signal(self, number: int) -> None:
        """A pool's workers get it too."""
        workers = [worker for parent in self.pids for worker in ranks_under(parent)]
        for pid in {*self.pids, *workers}:
            with suppress(ProcessLookupError):
                os.kill(pid, number)


def ranks_under(pid: int) -> list[int]:
    """The processes at the bottom of a launcher's tree."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [rank for child in children for rank in ranks_under(child)] or [pid]


@dataclass
class Bench:
    """What every section needs."""

    profiled: list[str]
    tools: Path
    work: Path
    environments: Path
    launches: int
    chosen_pythons: Sequence[str] = ()

    @property
    def unlimited(self) -> list[str]:
        """For the cost of each call, which the budget would hide by switching calls off."""
        return [*self.profiled, "MPYPROF_OVERHEAD=unlimited"]

    def python(self, name: str) -> Path:
        return self.environments / name / "bin/python"

    def tool(self, name: str) -> Path:
        return self.tools / f"mpyprof-{name}"

    def pythons(self, lowest_minor: int = 9) -> list[str]:
        names = self.chosen_pythons or [path.name for path in self.environments.glob("py3.*")]
        minors = {name: int(name[4:].rstrip("t")) for name in names}
        return sorted(
            (n for n in minors if minors[n] >= lowest_minor), key=lambda n: (minors[n], n)
        )

    def usual_pythons(self) -> Sequence[str]:
        """One for each way of hooking calls."""
        return self.chosen_pythons or ("py3.11", "py3.13")

    def workloads(self, name: str) -> Command:
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
        return [*pinned, self.python(name), HERE / "python_workloads.py", PIPES]

    def run(self, command: Command) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
            result: dict[str, float] = json.loads(done.stdout)
            result["trace_bytes"] = sum(f.stat().st_size for f in Path(folder).glob("*.h5"))
        return result

    def measure(self, command: Command) -> tuple[float, float]:
        """The medians of its seconds, and of its largest process's peak memory in MiB."""
        seconds, peaks_mib = [], []
        for _ in range(self.launches):
            start = time.perf_counter()
            quiet = subprocess.DEVNULL
            with subprocess.Popen(command, cwd=self.work, stdout=quiet, stderr=quiet) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"{' '.join(map(str, command))} failed")
            seconds.append(time.perf_counter() - start)
            peaks_mib.append(usage.ru_maxrss / 1024)
        return median(seconds), median(peaks_mib)

    def time_ratio(self, base: Command, other: Command) -> float:
        """Of whole processes, which are run in turn."""
        once = replace(self, launches=1)
        return median(
            once.measure(other)[0] / once.measure(base)[0] for _ in range(4 * self.launches)
        )

    @contextmanager
    def start(self, command: Command) -> Iterator[Contender]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.work)))
            ranks = 2 if command[0] == MPIRUN[0] or TORCHRUN[0] in command else 1
            paths = [folder / f"{PIPES}.{r}" for r in range(ranks)]
            for path in paths:
                os.mkfifo(path)
            process = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            )
            stack.callback(process.communicate)
            assert process.stdout
            pipes = [stack.enter_context(path.open("w")) for path in paths]
            pids = ranks_under(process.pid) if ranks > 1 else [process.pid]
            contender = Contender(pipes, process.stdout, pids)
            stack.callback(contender.signal, signal.SIGCONT)
            yield contender

    def race(
        self,
        commands: Sequence[Command],
        workloads: Sequence[str],
        times: int = 1,
        stop: bool = False,
    ) -> dict[str, Turns]:
        """Several launches, since a process's memory layout alone moves its speed."""
        turns: dict[str, Turns] = {workload: [] for workload in workloads}
        for _ in range(times * self.launches):
            with ExitStack() as stack:
                contenders = [stack.enter_context(self.start(command)) for command in commands]
                for workload in workloads:
                    taken = [
                        [c.time(workload, stop) for c in contenders]
                        for _ in range(TURNS // times + 1)
                    ]
                    turns[workload] += taken[1:]
        return turns


def report(figure: str, value: float, limit: float | None, detail: str = "") -> None:
    verdict = "" if limit is None else f"{'ok' if value <= limit else 'OVER'} (limit {limit:.3g})"
    print(f"{figure:<52}{value:8.3f}  {verdict:<19}{detail}", flush=True)


def report_added(
    figure: str, turns: Turns, calls: int, limit: float | None, unit: str = "ns"
) -> None:
    plain, ours, peer = (median(turn[i] - (i and turn[0]) for turn in turns) for i in range(3))
    detail = (
        f"{unit}: plain {plain / calls:.0f}, we add {ours / calls:.0f}, peer {peer / calls:.0f}"
    )
    report(figure, median((b - a) / (c - a) for a, b, c in turns), limit, detail)


def slowdown(turns: Turns, contender: int) -> float:
    return median(turn[contender] / turn[0] for turn in turns)
