"""A contender for run.py: `halo_workload.py PIPES`, on two ranks. A step takes about 10 us."""

from __future__ import annotations

import sys
import time
from pathlib import Path

import numpy as np
from mpi4py import MPI

STEPS, HALO = 1000, 64
comm = MPI.COMM_WORLD
other = (comm.rank + 1) % comm.size
first_row, last_row, above, below = np.zeros((4, HALO))
cells = np.ones(4000)


def blocking() -> None:
    comm.Sendrecv(first_row, other, 0, below, other, 0)
    comm.Sendrecv(last_row, other, 1, above, other, 1)
    np.sqrt(cells, out=cells)


def nonblocking() -> None:
    requests = [
        comm.Irecv(below, other, 0),
        comm.Irecv(above, other, 1),
        comm.Isend(first_row, other, 0),
        comm.Isend(last_row, other, 1),
    ]
    np.sqrt(cells, out=cells)
    MPI.Request.Waitall(requests)


def main(pipes: str) -> None:
    steps = {"blocking": blocking, "nonblocking": nonblocking}
    with Path(f"{pipes}.{comm.rank}").open() as requests:
        for name in requests:
            step = steps[name.strip()]
            comm.Barrier()
            start = time.perf_counter_ns()
            for _ in range(STEPS):
                step()
            if comm.rank == 0:
                print("ns", time.perf_counter_ns() - start, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
