"""Diffusion by finite elements, with a source whose strength a thread on rank 0 reads ahead."""

import gc
import queue
import sys
import threading

import numpy as np
import timer
import ufl
from dolfinx import fem, mesh
from dolfinx.fem import petsc
from mpi4py import MPI
from petsc4py import PETSc

FAULT = sys.argv[1]
N, STEPS = 300, 50
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD


def read_forcing(strengths):
    for _ in range(STEPS):
        if FAULT == "slow_thread":
            record = np.genfromtxt("forcing.txt")  # planted: slow_thread
            strengths.put(record.mean())
        else:
            strengths.put(np.load("forcing.npy").mean())


def start_reader():
    record = np.random.default_rng(1).random((9000, 10))
    np.savetxt("forcing.txt", record, fmt="%.4f")
    np.save("forcing.npy", record)
    strengths = queue.Queue(maxsize=2)
    threading.Thread(target=read_forcing, args=(strengths,)).start()
    return strengths


def set_up(conductivity):
    domain = mesh.create_unit_square(comm, N, N)
    space = fem.functionspace(domain, ("Lagrange", 1))
    old = fem.Function(space)
    old.interpolate(lambda x: np.exp(-30 * ((x[0] - 0.5) ** 2 + (x[1] - 0.5) ** 2)))
    source, k = fem.Constant(domain, 0.0), fem.Constant(domain, 1e-4 * conductivity)
    u, v = ufl.TrialFunction(space), ufl.TestFunction(space)
    matrix = petsc.assemble_matrix(
        fem.form((u * v + k * ufl.dot(ufl.grad(u), ufl.grad(v))) * ufl.dx)
    )
    matrix.assemble()
    ksp = PETSc.KSP().create(comm)
    ksp.setOperators(matrix)
    ksp.setType("cg")
    ksp.getPC().setType("jacobi")
    ksp.setTolerances(rtol=1e-10)
    return ksp, fem.form((old + source) * v * ufl.dx), old, source


def advance(ksp, load, u, b):
    with b.localForm() as local:
        local.set(0)
    petsc.assemble_vector(b, load)
    b.ghostUpdate(PETSc.InsertMode.ADD, PETSc.ScatterMode.REVERSE)
    ksp.solve(b, u.x.petsc_vec)
    u.x.scatter_forward()


def histogram(u):
    counts, _ = np.histogram(u.x.array, bins=4000, range=(0, 1))
    if FAULT == "small_collectives":
        return [comm.allreduce(count) for count in counts.tolist()]  # planted: small_collectives
    comm.Allreduce(MPI.IN_PLACE, counts)
    return counts


def log_nodes(log, u, step):
    for i, x in enumerate(u.x.array[:16000].tolist()):
        log.append({"step": step, "node": [i], "u": [x]})  # planted: garbage


def main():
    before = MPI.Wtime()
    import fenics_material

    import_s = MPI.Wtime() - before
    ksp, load, u, source = set_up(fenics_material.conductivity(300))
    b = u.x.petsc_vec.duplicate()
    strengths = start_reader() if comm.rank == 0 else None
    log = []
    if FAULT == "garbage_fixed":
        gc.disable()
    started = timer.start()
    for step in range(STEPS):
        source.value = 1e-3 * comm.bcast(strengths.get() if strengths else None)
        advance(ksp, load, u, b)
        histogram(u)
        if FAULT in ("garbage", "garbage_fixed"):
            log_nodes(log, u, step)
    timer.stop(started)
    if comm.rank == 0:
        print(f"import_s={import_s}")


main()
