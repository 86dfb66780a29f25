"""Times a program's main loop, and prints that for runs.py."""

import time

from mpi4py import MPI

comm = MPI.COMM_WORLD
IMPORTED_S = time.monotonic()


def start():
    comm.Barrier()
    if comm.rank == 0:
        print("the loop begins", flush=True)
    return MPI.Wtime(), time.process_time()


def stop(started):
    comm.Barrier()
    if comm.rank == 0:
        print(f"loop_s={MPI.Wtime() - started[0]} loop_cpu_s={time.process_time() - started[1]}")
        print(f"imported_at_s={IMPORTED_S} loop_ended_at_s={time.monotonic()}")
