"""Heat flow on a plate that is cut into strips of unequal height, with a halo exchange.

Higher ranks hold more rows, so the others wait for them. Usage: stencil.py [STEPS]
"""

import sys

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

Grid = NDArray[np.float64]

COLUMNS = 1024
comm = MPI.COMM_WORLD


def exchange_halos(grid: Grid) -> None:
    above = comm.rank - 1 if comm.rank > 0 else MPI.PROC_NULL
    below = comm.rank + 1 if comm.rank < comm.size - 1 else MPI.PROC_NULL
    comm.Sendrecv(grid[1], dest=above, recvbuf=grid[-1], source=below)
    comm.Sendrecv(grid[-2], dest=below, recvbuf=grid[0], source=above)


def relax(grid: Grid, mean: Grid) -> float:
    inner = grid[1:-1, 1:-1]
    np.add(grid[:-2, 1:-1], grid[2:, 1:-1], out=mean)
    mean += grid[1:-1, :-2]
    mean += grid[1:-1, 2:]
    mean *= 0.25
    inner -= mean
    change = float(np.abs(inner, out=inner).max())
    inner[:] = mean
    return change


def largest_change(change: float) -> float:
    largest = np.array([change])
    comm.Allreduce(MPI.IN_PLACE, largest, op=MPI.MAX)
    return float(largest[0])


def main(steps: int) -> None:
    grid = np.zeros((512 * (comm.rank + 1) + 2, COLUMNS))
    grid[:, 0] = 100.0
    scratch = np.empty_like(grid[1:-1, 1:-1])
    change = 0.0
    for _ in range(steps):
        exchange_halos(grid)
        change = largest_change(relax(grid, scratch))
    if comm.rank == 0:
        print(f"largest change after {steps} steps: {change:.6f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
