"""Work for two workers of each kind. The argument is a named pipe, as in racing.py."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy
from numpy.typing import NDArray

MATRIX = numpy.ones((700, 700))
VECTOR = numpy.ones(200_000)


def compute(count: int) -> int:
    total = 0
    for i in range(count):
        total += i % 7
    return total


def transform(_: int) -> float:
    return float(numpy.sin(VECTOR).sum())


def sum_sines(values: NDArray[numpy.float64]) -> float:
    total = 0.0
    for i in numba.prange(len(values)):
        total += numpy.sin(values[i] + i)
    return total


def serve() -> None:
    in_parallel = numba.njit(parallel=True)(sum_sines)
    with multiprocessing.Pool(2) as processes, ThreadPoolExecutor(2) as threads:
        workloads: dict[str, Callable[[], object]] = {
            "process_pool": lambda: processes.map(compute, [150_000] * 16, chunksize=1),
            "tiny_tasks": lambda: processes.map(compute, [100] * 1000, chunksize=1),
            "thread_pool": lambda: list(threads.map(transform, range(60))),
            "blas_threads": lambda: [MATRIX @ MATRIX for _ in range(8)],
            "numba_threads": lambda: [in_parallel(VECTOR) for _ in range(40)],
        }
        with open(f"{sys.argv[1]}.0") as pipe:
            for name in pipe:
                start_ns = time.perf_counter_ns()
                workloads[name.strip()]()
                print("ns", time.perf_counter_ns() - start_ns, flush=True)


if __name__ == "__main__":
    serve()
