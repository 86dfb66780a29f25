"""The Swift-Hohenberg equation in a periodic box, with a dense filter along z, as one long script."""

import sys

import numpy as np
import timer
from mpi4py import MPI
from mpi4py_fft import PFFT, newDistArray

FAULT = sys.argv[1]
N, STEPS, DT = 96, 70, 0.1
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD

fft = PFFT(comm, (N, N, N), dtype=float, grid=(-1,), planner_effort="FFTW_ESTIMATE")
u = np.asarray(newDistArray(fft, False))
u[:] = np.random.default_rng(comm.rank).normal(scale=0.1, size=u.shape)
waves = [np.fft.fftfreq(N, 8 / N), np.fft.fftfreq(N, 8 / N), np.fft.rfftfreq(N, 8 / N)]
local = [k[part] for k, part in zip(waves, fft.local_slice(True))]
k2 = sum(k**2 for k in np.meshgrid(*local, indexing="ij", sparse=True))
decay = np.exp(DT * (0.3 - (1 - k2) ** 2))
smooth = np.exp(-4.0 * np.subtract.outer(np.arange(N), np.arange(N)) ** 2)
smooth[smooth < 1e-12] = 0
smooth /= smooth.sum(axis=0)
whole = np.empty((comm.size, *u.shape))

started = timer.start()
for _ in range(STEPS):
    u -= DT * u * u * u
    spectrum = fft.forward(u)
    spectrum *= decay
    u[:] = fft.backward(spectrum)
    for slab in np.split(u, 2):
        slab[:] = (slab.reshape(-1, N) @ smooth).reshape(slab.shape)
    if FAULT == "pickled_arrays":
        for field in (u, u * u, np.abs(u)):
            whole = comm.allgather(field)  # planted: pickled_arrays
    if FAULT == "pickled_arrays_fixed":
        for field in (u, u * u, np.abs(u)):
            comm.Allgather(field, whole)
timer.stop(started)
