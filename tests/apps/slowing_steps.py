"""Steps of real work of several sorts, until a file `stop` appears: `[FUNCTION RANK AFTER_S]`.

After so many seconds, that function takes a fifth of a step longer on that rank.
"""

import sys
import time
from pathlib import Path

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
field = np.ones(2_000_000)
change = np.ones_like(field)
matrix = np.ones((120, 120))


def advance():
    for _ in range(4):
        np.add(field, change, out=field)


def relax():
    return sum(i % 7 for i in range(100_000))


def regrid(times):
    for _ in range(times):
        np.sin(field[:4000])


def diagnose(times):
    for _ in range(times):
        matrix @ matrix


def report(times):
    for _ in range(times):
        ",".join(map(str, range(400)))


def main():
    times = {regrid: 20, diagnose: 10, report: 20}
    planted = globals()[sys.argv[1]] if sys.argv[1:] else None
    start_s = time.perf_counter()
    planted_s = 0.0
    while world.bcast(not Path("stop").exists()):
        advance()
        relax()
        for function, count in times.items():
            before_s = time.perf_counter()
            function(count)
            planted_s += (time.perf_counter() - before_s) * (function is planted)
        age_s = time.perf_counter() - start_s
        if planted and world.rank == int(sys.argv[2]) and age_s > float(sys.argv[3]):
            times[planted] = round(times[planted] * (1 + 0.2 * age_s / planted_s))
            planted = None
            Path("slow").touch()
        world.Barrier()


main()
