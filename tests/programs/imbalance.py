"""Rank r works for (r + 1) x 100 ms, and then all meet."""

import time

import mpi4py


def prepare():
    return MPI.COMM_WORLD.rank + 1


def work(tenths):
    time.sleep(tenths / 10)


def step():
    work(prepare())
    MPI.COMM_WORLD.Barrier()


# Left to itself, mpi4py starts MPI halfway through its import. The other half, some 20 ms of CPU,
# would be work that nobody planted.
mpi4py.rc.initialize = False
from mpi4py import MPI  # noqa: E402

MPI.Init_thread()
step()
MPI.Finalize()
