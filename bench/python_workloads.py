"""A contender for run.py: `python_workloads.py PIPES [VARIANT]`.

The variants are cprofile, line_profiler, memray, mpi and idle_thread.
"""

from __future__ import annotations

import contextlib
import copy
import cProfile
import functools
import importlib
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

CALLS = 100_000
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
    for _ in range(2):
        copy.deepcopy(DOCUMENT)


def long_deepcopy() -> None:
    for _ in range(25):
        deepcopy()


def linear_algebra() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy

    matrix = numpy.random.default_rng(1).random((300, 300))
    for _ in range(12):
        numpy.fft.fft2(numpy.linalg.solve(matrix, matrix @ matrix))
        numpy.sort(matrix, axis=None)


def dot_products() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy

    vector = numpy.ones(4)
    for _ in range(CALLS):
        vector.dot(vector)


@functools.cache
def factorised_grid() -> Any:
    """The LU factors of the Laplacian on a square of 30 by 30 points."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sparse = importlib.import_module("scipy.sparse")
    line = 2 * sparse.eye(30) - sparse.eye(30, k=1) - sparse.eye(30, k=-1)
    grid = sparse.kron(line, sparse.eye(30)) + sparse.kron(sparse.eye(30), line)
    return importlib.import_module("scipy.sparse.linalg").splu(grid.tocsc())


def sparse_solves() -> None:
    """SuperLU makes a tiny BLAS call for each block of columns."""
    factors = factorised_grid()
    import numpy

    for _ in range(100):
        factors.solve(numpy.ones(900), trans="T")


def temporaries() -> None:
    import numpy

    for size, times in ((100, 2000), (10_000, 200), (200_000, 5)):
        vector = numpy.ones(size)
        for _ in range(times):
            vector = (vector * 2 + 1) / (vector + 2)


def reads() -> None:
    """Of a file in the job's folder, since Darshan ignores the system's."""
    with Path("input").open("w+b", buffering=0) as file:
        file.write(bytes(4096))
        descriptor = file.fileno()
        for _ in range(CALLS // 10):
            os.pread(descriptor, 4096, 0)


def loop() -> None:
    total = 0
    for i in range(CALLS):
        total += i & 3


def regions() -> None:
    import mpyprof

    for _ in range(CALLS):
        with mpyprof.region("solve"):
            pass


def mpi4py_ping_pong() -> int:
    """Returns the nanoseconds that the benchmark itself reports."""
    from mpi4py import MPI, bench

    options = "--min-size 8 --max-size 8 --skip 0 --loop 5000 --no-stats"
    ((_, mean_s, _),) = bench.pingpong(MPI.COMM_WORLD, options.split(), verbose=False)
    return int(2 * 5000 * mean_s * 1e9)


WORKLOADS = [
    calls,
    deepcopy,
    long_deepcopy,
    linear_algebra,
    dot_products,
    sparse_solves,
    temporaries,
    reads,
    loop,
    regions,
    mpi4py_ping_pong,
]


def main(pipes: str, variant: str = "") -> None:
    workloads = {workload.__name__: workload for workload in WORKLOADS}
    rank = 0
    if variant == "mpi":
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
        import stencil

        rank = stencil.comm.rank
        workloads["stencil"] = lambda: stencil.main(10)
    if variant == "idle_thread":
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    profiler = cProfile.Profile()
    if variant == "cprofile":
        profiler.enable()
    if variant == "line_profiler":
        importlib.import_module("line_profiler").LineProfiler(loop).enable_by_count()
    tracker = importlib.import_module("memray").Tracker("m") if variant == "memray" else None
    with tracker or contextlib.nullcontext(), Path(f"{pipes}.{rank}").open() as requests:
        for name in requests:
            start = time.perf_counter_ns()
            reported = workloads[name.strip()]()
            if rank == 0:
                print("ns", reported or time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
