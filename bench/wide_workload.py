"""A thousand functions between all-reduces, the last rank slow in one: `wide_workload.py STEPS`."""

import sys
import time
from collections.abc import Callable

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
FUNCTIONS = 1000
made: dict[str, Callable[[], None]] = {}
exec("".join(f"def step{i}(): pass\n" for i in range(FUNCTIONS)), {"__name__": "steps"}, made)


def straggle() -> None:
    time.sleep(0.008 if WORLD.rank == WORLD.size - 1 else 0.001 + 0.0003 * (WORLD.rank % 3))


for _ in range(int(sys.argv[1])):
    for function in made.values():
        function()
    straggle()
    WORLD.Allreduce(MPI.IN_PLACE, bytearray(8), MPI.BOR)
