"""The Allen-Cahn equation by deferred corrections, with one collocation node on each rank."""

import sys

import numpy as np
import timer
from mpi4py import MPI
from pySDC.core.hooks import Hooks
from pySDC.core.problem import Problem
from pySDC.implementations.controller_classes.controller_nonMPI import controller_nonMPI
from pySDC.implementations.datatype_classes.mesh import imex_mesh, mesh
from pySDC.implementations.sweeper_classes.imex_1st_order_MPI import imex_1st_order_MPI
from scipy import fft, ndimage, sparse

FAULT = sys.argv[1]
CELLS, STEPS, SWEEPS, DT, WINDOW = 192, 48, 4, 0.1, 7
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD


def laplacian():
    offsets = [0, 1, -1, CELLS - 1, 1 - CELLS]
    line = sparse.diags([-2.0, 1.0, 1.0, 1.0, 1.0], offsets, shape=(CELLS, CELLS))
    return sparse.kronsum(line, line, format="csr")  # planted: pysdc_reassembly


class AllenCahn(Problem):
    dtype_u = mesh
    dtype_f = imex_mesh

    def __init__(self):
        super().__init__(init=((CELLS, CELLS), None, np.dtype(float)))
        self.operator = laplacian()
        line = 2 * np.cos(2 * np.pi * fft.fftfreq(CELLS)) - 2
        self.eigenvalues = line[:, None] + line[: CELLS // 2 + 1]

    def eval_f(self, u, t):
        if FAULT == "pysdc_reassembly":
            self.operator = laplacian()  # planted: pysdc_reassembly
        u = np.asarray(u)
        f = self.dtype_f(self.init)
        f.impl[:] = (self.operator @ u.ravel()).reshape(u.shape)
        f.expl[:] = u - u * u * u
        return f

    def solve_system(self, rhs, factor, u0, t):
        u = self.dtype_u(self.init)
        u[:] = fft.irfft2(fft.rfft2(np.asarray(rhs)) / (1 - factor * self.eigenvalues))
        return u


def count_grains(u):
    smooth = ndimage.median_filter(u, size=WINDOW)  # planted: pysdc_turns
    return ndimage.label(smooth > 0)[1]


def log_grains(time, grains):
    with open("grains.txt", "a") as log:
        print(time, comm.rank, grains, file=log)


class Output(Hooks):
    def post_iteration(self, step, level_number):
        super().post_iteration(step, level_number)
        if FAULT == "pysdc_snapshots" and comm.rank == comm.size - 1 and step.status.iter % 2:
            u = np.asarray(step.levels[0].u[-1])
            np.savez_compressed("iterate.npz", u=u)  # planted: pysdc_snapshots

    def post_step(self, step, level_number):
        super().post_step(step, level_number)
        level = step.levels[0]
        u = np.asarray(level.u[comm.rank + 1])
        if FAULT == "pysdc_turns":
            for turn in range(comm.size):
                if turn == comm.rank:
                    log_grains(level.time, count_grains(u))  # planted: pysdc_turns
                comm.Barrier()  # planted: pysdc_turns
        else:
            log_grains(level.time, count_grains(u))


def main():
    description = {
        "problem_class": AllenCahn,
        "problem_params": {},
        "sweeper_class": imex_1st_order_MPI,
        "sweeper_params": {
            "num_nodes": comm.size,
            "quad_type": "RADAU-RIGHT",
            "QI": "MIN-SR-S",
            "QE": "PIC",
            "comm": comm,
        },
        "level_params": {"dt": DT, "restol": -1},
        "step_params": {"maxiter": SWEEPS},
    }
    controller = controller_nonMPI(1, {"logger_level": 30, "hook_class": [Output]}, description)
    u = controller.MS[0].levels[0].prob.u_init
    u[:] = np.random.default_rng(1).uniform(-0.1, 0.1, u.shape)
    started = timer.start()
    u, _ = controller.run(u0=u, t0=0.0, Tend=STEPS * DT)
    timer.stop(started)
    if comm.rank == 0:
        print("largest value:", abs(u))


main()
