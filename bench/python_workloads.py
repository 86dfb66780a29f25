"""Prints, as JSON, the best time of each Python workload. `cprofile` runs them under cProfile."""

from __future__ import annotations

import copy
import cProfile
import json
import sys
import time
from collections.abc import Callable

CALLS = 500_000
REPEATS = 7
DOCUMENT = {
    f"record{i}": {"id": i, "tags": ["a", "b", "c"], "position": (i, 0.5), "owner": {"name": "x"}}
    for i in range(300)
}


def callee(value: int) -> int:
    return value


def calls() -> None:
    for i in range(CALLS):
        callee(i)


def deepcopy() -> None:
    for _ in range(10):
        copy.deepcopy(DOCUMENT)


def loop() -> None:
    total = 0
    for i in range(CALLS):
        total += i & 3


def best_seconds(workload: Callable[[], None]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        workload()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    profiler = cProfile.Profile()
    if "cprofile" in sys.argv:
        profiler.enable()
    results = {workload.__name__: best_seconds(workload) for workload in (calls, deepcopy, loop)}
    profiler.disable()
    results["call_ns"] = results["calls"] / CALLS * 1e9
    print(json.dumps(results))


if __name__ == "__main__":
    main()
