"""Measures mpyprof beside its peers. Contenders take turns, and results are ratios within a run."""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
Command = Sequence["str | Path"]
Result = dict[str, float]
MPIRUN = ["mpirun.mpich", "-np", "2", "-bind-to", "core"]


@dataclass
class Bench:
    """What every section needs."""

    profiled: list[str]
    work: Path
    environments: Path
    rounds: int

    def run(self, command: Command) -> Result:
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
            result: Result = json.loads(done.stdout[done.stdout.index("{") :].splitlines()[0])
            result["trace_bytes"] = sum(f.stat().st_size for f in Path(folder).glob("*.h5"))
        return result

    def race(
        self, *commands: Command, pick: Callable[[list[float]], float] = min, times: int = 1
    ) -> list[Result]:
        rounds = [[self.run(command) for command in commands] for _ in range(times * self.rounds)]
        return [{key: pick([r[key] for r in runs]) for key in runs[0]} for runs in zip(*rounds)]

    def python(self, name: str) -> Path:
        return self.environments / name / "bin/python"


def report(figure: str, value: float, limit: float | None, detail: str = "") -> None:
    verdict = "" if limit is None else f"{'ok' if value <= limit else 'OVER'} (limit {limit:.3g})"
    print(f"{figure:<48}{value:8.3f}  {verdict:<19}{detail}", flush=True)


def report_added(figure: str, key: str, results: list[Result], limit: float | None) -> None:
    plain, ours, peer = (result[key] for result in results)
    detail = f"plain {plain:.0f} ns, we add {ours - plain:.0f}, peer {peer - plain:.0f}"
    report(figure, (ours - plain) / (peer - plain), limit, detail)


def python_calls(bench: Bench) -> None:
    for name in sorted(path.name for path in bench.environments.glob("py3*")):
        command: Command = [bench.python(name), HERE / "python_workloads.py"]
        results = bench.race(command, [*bench.profiled, *command], [*command, "cprofile"])
        report_added(f"{name}: added per call / cProfile's", "call_ns", results, 1 / 3)
        plain, ours, peer = results
        for key, limit in (("deepcopy", 1.6), ("loop", 1.03)):
            detail = f"cProfile {peer[key] / plain[key]:.2f}"
            report(f"{name}: {key} / plain", ours[key] / plain[key], limit, detail)


def mpi_calls(bench: Bench) -> None:
    program = bench.work / "mpi_workloads"
    prefixes: list[list[str]] = [[], bench.profiled, ["eztrace", "-t", "mpich"]]
    commands = ([*MPIRUN, *prefix, str(program)] for prefix in prefixes)
    results = bench.race(*commands, pick=statistics.median, times=2)
    for key, limit in (("sendrecv", 0.5), ("ping_pong", 0.5), ("iprobe", None)):
        report_added(f"{key}: added per call / EZTrace's", key, results, limit)


def stencil(bench: Bench) -> None:
    command: Command = [bench.python("py3.11"), HERE / "stencil_workload.py"]
    plain, ours = bench.race([*MPIRUN, *command], [*MPIRUN, *bench.profiled, *command], times=2)
    report("stencil / plain", ours["seconds"] / plain["seconds"], 1.02)


def finalize(bench: Bench) -> None:
    millions = 4
    command = [str(bench.work / "mpi_workloads"), str(millions * 1_000_000)]
    plain, ours, raw = bench.race(
        [*MPIRUN, *command],
        [*MPIRUN, *bench.profiled, *command],
        [*MPIRUN, *bench.profiled, "MPYPROF_COMPRESS=0", *command],
    )
    for name, result, limited in (("", ours, True), (", uncompressed", raw, False)):
        seconds = (result["finalize_s"] - plain["finalize_s"]) / millions
        report(f"finalize s per million events{name}", seconds, 0.5 if limited else None)
        size = result["trace_bytes"] / (2e6 * millions)
        report(f"bytes per event{name}", size, 10 if limited else None)
    report("added MiB, 4 million events", ours["peak_mib"] - plain["peak_mib"], 64)


def memory(bench: Bench) -> None:
    command: Command = [bench.python("py3.11"), HERE / "memory_workload.py"]
    plain, ours = (bench.run([*MPIRUN, *prefix, *command]) for prefix in ([], bench.profiled))
    report("added MiB, tables at their limits", ours["peak_mib"] - plain["peak_mib"], 64)


def main() -> None:
    sections = {f.__name__: f for f in (python_calls, mpi_calls, stencil, finalize, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libmpyprof.so")
    parser.add_argument("environments", type=Path, help="as made by scripts/environments.sh")
    parser.add_argument("--only", action="append", choices=sections)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for tool in ("mpirun.mpich", "eztrace"):
        if not shutil.which(tool):
            parser.error(f"{tool} is missing: run scripts/environments.sh")
    with tempfile.TemporaryDirectory() as work:
        source = HERE / "mpi_workloads.c"
        subprocess.run(["mpicc.mpich", "-O2", source, "-o", f"{work}/mpi_workloads"], check=True)
        profiled = ["env", f"LD_PRELOAD={arguments.library.resolve()}"]
        bench = Bench(profiled, Path(work), arguments.environments.resolve(), arguments.rounds)
        for name in arguments.only or sections:
            sections[name](bench)


if __name__ == "__main__":
    main()
