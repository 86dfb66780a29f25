"""A contender for run.py: `suite_workloads.py PIPES FOLDER`, on pyperformance's programs there."""

from __future__ import annotations

import runpy
import sys
import time
from pathlib import Path
from types import ModuleType

CALLS = {
    "richards": "Richards().run(1)",
    "deltablue": "[delta_blue(100) for _ in range(5)]",
    "raytrace": "bench_raytrace(1, 25, 25, None)",
    "nbody": "bench_nbody(1, DEFAULT_REFERENCE, 3000)",
    "hexiom": "main(1, 25)",
    "nqueens": "bench_n_queens(7)",
    "float": "benchmark(10_000)",
}


def main(pipes: str, folder: str) -> None:
    sys.modules["pyperf"] = ModuleType("pyperf")
    vars(sys.modules["pyperf"])["perf_counter"] = time.perf_counter
    programs = Path(folder) / "pyperformance/data-files/benchmarks"
    scopes = {name: runpy.run_path(f"{programs}/bm_{name}/run_benchmark.py") for name in CALLS}
    with Path(f"{pipes}.0").open() as requests:
        for name in map(str.strip, requests):
            start = time.perf_counter_ns()
            eval(CALLS[name], scopes[name])
            print("ns", time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
