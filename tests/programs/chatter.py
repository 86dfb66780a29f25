"""On two ranks, 3 x 50,000 exchanges: events that span several of the readers' slabs."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD


def burst():
    message = np.zeros(1)
    for _ in range(50_000):
        world.Sendrecv_replace(message, 1 - world.rank)


def main():
    for _ in range(3):
        burst()


main()
