"""A thousand functions between all-reduces, with rank 1 slow in one: `wide_workload.py STEPS`."""

import sys
import time
from collections.abc import Callable

from mpi4py import MPI

FUNCTIONS = 1000
made: dict[str, Callable[[], None]] = {}
exec("".join(f"def step{i}(): pass\n" for i in range(FUNCTIONS)), {"__name__": "steps"}, made)


def straggle() -> None:
    time.sleep(0.004 if MPI.COMM_WORLD.rank == 1 else 0.001)


for _ in range(int(sys.argv[1])):
    for function in made.values():
        function()
    straggle()
    MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, bytearray(8), MPI.BOR)
