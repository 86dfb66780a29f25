"""named_run.py NAME [kill]: calls a function run_NAME once, and then ends or is killed."""

import os
import signal
import sys

from mpi4py import MPI

exec(f"def run_{sys.argv[1]}(): pass\nrun_{sys.argv[1]}()")
MPI.COMM_WORLD.Barrier()
if sys.argv[2:] == ["kill"]:
    # SIGTERM has the checkpoint written first, even if the launcher then kills the keeper.
    os.kill(os.getpid(), signal.SIGTERM)
