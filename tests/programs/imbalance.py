"""Rank r works for (r + 1) x 100 ms, and then all meet."""

import time

from mpi4py import MPI


def prepare():
    return MPI.COMM_WORLD.rank + 1


def work(tenths):
    time.sleep(tenths / 10)


def step():
    work(prepare())
    MPI.COMM_WORLD.Barrier()


step()
MPI.Finalize()
