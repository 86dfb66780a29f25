"""Rank r works for (r + 1) x 150 ms, and then all meet. Each prints how long the two parts took."""

import os
import time

import mpi4py


def work(rank):
    time.sleep(0.15 * (rank + 1))


def step(rank):
    began = time.perf_counter()
    work(rank)
    worked = time.perf_counter()
    MPI.COMM_WORLD.Barrier()
    return worked - began, time.perf_counter() - worked


# Left to itself, mpi4py starts MPI halfway through its import. The other half would be work that
# nobody planted.
mpi4py.rc.initialize = False
from mpi4py import MPI  # noqa: E402

MPI.Init_thread()
own_rank = MPI.COMM_WORLD.rank
work_s, barrier_s = step(own_rank)
MPI.Finalize()
os.write(1, f"[{own_rank}, {work_s}, {barrier_s}]\n".encode())
