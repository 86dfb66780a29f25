"""Implicit steps of the heat equation on a square, with a heater near its upper edge."""

import math
import sys

import numpy as np
import scipy.sparse
import timer
from mpi4py import MPI
from petsc4py import PETSc

FAULT = sys.argv[1]
N, STEPS = 360, 60
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD


def assemble():
    cut = int(N * (0.92 if FAULT == "uneven_partition" else 0.5)) * N
    first, end = (0, cut) if comm.rank == 0 else (cut, N * N)
    line = scipy.sparse.diags([-2.0, 4.5, -2.0], [-1, 0, 1], shape=(N, N))
    rows = scipy.sparse.kronsum(line, line, format="csr")[first:end]
    size = (end - first, N * N)
    return PETSc.Mat().createAIJ((size, size), csr=(rows.indptr, rows.indices, rows.data))


def make_solver(matrix):
    ksp = PETSc.KSP().create()
    ksp.setOperators(matrix)
    ksp.setType("cg")
    ksp.getPC().setType("jacobi")
    ksp.setTolerances(rtol=1e-10)
    ksp.setUp()
    return ksp


def add_heat(b, t):
    heater = 110 * N if comm.rank == 1 and FAULT == "python_loop" else 0
    values = b.array
    for i in range(1, heater):  # planted: python_loop
        values[-i] += math.exp(-i / heater) * np.sin(t) ** 2  # planted: python_loop
    if comm.rank == 1:
        values[-N:] += 1


def write_snapshot(u, to_zero, whole):
    to_zero.scatter(u, whole)
    if comm.rank == 0:
        np.savetxt("u.txt", whole.array.reshape(N, N))  # planted: savetxt


def main():
    matrix = assemble()
    ksp = make_solver(matrix)
    u, b = matrix.createVecs()
    u.setRandom()
    to_zero, whole = PETSc.Scatter.toZero(u)
    history, typical = [], u.duplicate()
    started = timer.start()
    for step in range(STEPS):
        u.copy(b)
        add_heat(b, 0.1 * step)
        ksp.solve(b, u)  # planted: uneven_partition
        if FAULT == "savetxt" and step % 3 == 0:
            write_snapshot(u, to_zero, whole)
        if FAULT == "growing_history":
            history.append(u.array.copy())
            typical.array[:] = np.median(history, axis=0)  # planted: growing_history
    timer.stop(started)


main()
