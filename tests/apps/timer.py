"""Times a program's main loop, and prints that for runs.py."""

import os
import time

from mpi4py import MPI

comm = MPI.COMM_WORLD
LENGTH = int(os.environ.get("LOOP_LENGTH", "1"))  # Each loop makes this many times its usual steps.
IMPORTED_S = time.monotonic()


def start():
    if "LOOP_UNDER_CPROFILE" in os.environ:
        import cProfile

        cProfile.Profile().enable()
    comm.Barrier()
    if comm.rank == 0:
        print("the loop begins", flush=True)
    return MPI.Wtime()


def stop(started):
    comm.Barrier()
    if comm.rank == 0:
        print(f"loop_s={MPI.Wtime() - started}")
        print(f"imported_at_s={IMPORTED_S} loop_ended_at_s={time.monotonic()}")
