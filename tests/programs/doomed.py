"""Both ranks make 1,000 calls and meet; then rank 1 ends as the argument says, while 0 waits."""

import ctypes
import os
import signal
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
ENDINGS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "term": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "segfault": lambda: ctypes.memset(0, 0, 1),
    "abort": lambda: world.Abort(5),
    "exception": lambda: 1 / 0,
    "_exit": lambda: os._exit(4),
    "exit": lambda: ctypes.CDLL(None).exit(6),
}


def finished():
    pass


def doomed():
    time.sleep(0.5)
    ENDINGS[sys.argv[1]]()


def waiting():
    world.recv(source=1, tag=7)


for _ in range(1000):
    finished()
world.Barrier()
(doomed if world.rank else waiting)()
