"""Fills the recorder's tables to their limits, and prints the peak memory as JSON."""

import json
import resource

from mpi4py import MPI


def left(depth: int) -> None:
    if depth:
        left(depth - 1)
        right(depth - 1)


def right(depth: int) -> None:
    if depth:
        left(depth - 1)
        right(depth - 1)


left(22)
for number in range(100_000):
    eval(compile("0", f"<generated {number}>", "eval"))
rank = MPI.COMM_WORLD.rank
for _ in range(1_000_000):
    MPI.COMM_WORLD.Barrier()
MPI.Finalize()
if rank == 0:
    print(json.dumps({"peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))
