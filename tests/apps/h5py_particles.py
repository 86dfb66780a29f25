"""Particles in a wind that a child of rank 0 prepares, with tracers written to one HDF5 file."""

import multiprocessing
import sys

import h5py
import numpy as np
import timer
from mpi4py import MPI
from scipy import ndimage

FAULT = sys.argv[1]
PARTICLES, TRACERS, STEPS = 700_000, 300, 50
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD


def prepare_winds(winds):
    random = np.random.default_rng(1)
    for _ in range(STEPS):
        gusts = random.random((100, 100))
        if FAULT == "slow_child":
            gusts = ndimage.median_filter(gusts, size=17)  # planted: slow_child
        winds.put(gusts.mean())


def start_child():
    context = multiprocessing.get_context("fork")
    winds = context.Queue(maxsize=2)
    child = context.Process(target=prepare_winds, args=(winds,))
    child.start()
    return child, winds


def push(x, wind):
    x += 0.01 * (wind + np.sin(x[:, ::-1]))  # planted: uneven_data


def write_tracers(tracks, step, x):
    first = comm.rank * TRACERS
    if FAULT == "tiny_writes":
        for i in range(TRACERS):
            tracks[step, first + i] = x[i]  # planted: tiny_writes
    else:
        with tracks.collective:
            tracks[step, first : first + TRACERS] = x[:TRACERS]


def write_restart(x):
    whole = np.empty((PARTICLES, 3)) if comm.rank == 0 else None
    comm.Gather(x, whole)
    if comm.rank == 0:
        with h5py.File("restart.h5", "w") as restart:
            restart.create_dataset("x", data=whole, compression="gzip")  # planted: serial_gzip


def main():
    shares = (0.05, 0.95) if FAULT == "uneven_data" else (0.5, 0.5)
    x = np.random.default_rng(comm.rank).uniform(0, 6, (round(PARTICLES * shares[comm.rank]), 3))
    child, winds = start_child() if comm.rank == 0 else (None, None)
    with h5py.File("tracks.h5", "w", driver="mpio", comm=comm) as output:
        tracks = output.create_dataset("x", (STEPS, comm.size * TRACERS, 3), dtype=float)
        started = timer.start()
        for step in range(STEPS):
            push(x, comm.bcast(winds.get() if winds else None))
            write_tracers(tracks, step, x)
            if FAULT == "serial_gzip" and step % 25 == 5:
                write_restart(x)
        timer.stop(started)
    if child:
        child.join()


main()
