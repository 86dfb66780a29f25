"""Reaction and diffusion on a strip that two ranks share, with a compiled kernel."""

import sys
import time

import numba
import numpy as np
import timer
from mpi4py import MPI

FAULT = sys.argv[1]
ROWS, COLUMNS, STEPS = 900, 3000, 150
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD


@numba.njit(cache=True)
def react(u, new):
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
            new[i, j] = 0.2 * (u[i, j] + around) + 0.01 * np.exp(-1 / u[i, j])


shares = (0.95, 0.05) if FAULT == "uneven_rows" else (0.5, 0.5)
u = np.random.default_rng(comm.rank).uniform(1, 2, (round(ROWS * shares[comm.rank]) + 2, COLUMNS))
new = u.copy()
other = 1 - comm.rank
edge, halo = (-2, -1) if comm.rank == 0 else (1, 0)
react(u[:3], new[:3])  # Compiles the kernel, or loads it.

started = timer.start()
for _ in range(STEPS):
    if FAULT == "tiny_messages":
        out, into = u[edge], u[halo]
        for j in range(COLUMNS):
            comm.Sendrecv(out[j : j + 1], other, 0, into[j : j + 1])  # planted: tiny_messages
    elif FAULT == "polling":
        requests = [comm.Irecv(u[halo], other), comm.Isend(u[edge], other)]
        while not MPI.Request.Testall(requests):  # planted: polling
            time.sleep(0.01)  # planted: polling
    else:
        comm.Sendrecv(u[edge], other, 0, u[halo])
    react(u, new)  # planted: uneven_rows
    u, new = new, u
timer.stop(started)
