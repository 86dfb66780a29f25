"""Publishes, in the file `count`, how many calls of `step` and of MPI_Barrier have ended."""

import mmap

from mpi4py import MPI


def step(depth):
    return inner(depth) if depth else None


def inner(depth):
    return inner(depth - 1) if depth else None


with open("count", "r+b") as file:
    count = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")
while True:
    step(count[0] % 40)
    MPI.COMM_WORLD.Barrier()
    count[0] += 1
