"""Convection between two plates, in two dimensions, as one long script.

A second argument makes the run last for so many seconds, with the fault only in its last sixth.
"""

import gc
import sys
import time

import dedalus.public as d3
import numpy as np
import timer
from matplotlib.figure import Figure
from mpi4py import MPI

FAULT = sys.argv[1]
NX, NZ, STEPS = 256, 64, 60
STEPS *= timer.LENGTH
SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 0
comm = MPI.COMM_WORLD

coords = d3.CartesianCoordinates("x", "z")
dist = d3.Distributor(coords, dtype=np.float64)
xbasis = d3.RealFourier(coords["x"], size=NX, bounds=(0, 4), dealias=1.5)
zbasis = d3.ChebyshevT(coords["z"], size=NZ, bounds=(0, 1), dealias=1.5)
p = dist.Field(name="p", bases=(xbasis, zbasis))
b = dist.Field(name="b", bases=(xbasis, zbasis))
u = dist.VectorField(coords, name="u", bases=(xbasis, zbasis))
tp = dist.Field(name="tp")
tb1, tb2 = (dist.Field(name=name, bases=xbasis) for name in ("tb1", "tb2"))
tu1, tu2 = (dist.VectorField(coords, name=name, bases=xbasis) for name in ("tu1", "tu2"))
nu = 1e-3
_, ez = coords.unit_vector_fields(dist)
top = zbasis.derivative_basis(1)
du = d3.grad(u) + ez * d3.Lift(tu1, top, -1)
db = d3.grad(b) + ez * d3.Lift(tb1, top, -1)

problem = d3.IVP([p, b, u, tp, tb1, tb2, tu1, tu2], namespace=locals())
problem.add_equation("trace(du) + tp = 0")
problem.add_equation("dt(b) - nu*div(db) + Lift(tb2, top, -1) = -u@grad(b)")
problem.add_equation("dt(u) - nu*div(du) + grad(p) - b*ez + Lift(tu2, top, -1) = -u@grad(u)")
for condition in ("b(z=0) = 1", "b(z=1) = 0", "u(z=0) = 0", "u(z=1) = 0", "integ(p) = 0"):
    problem.add_equation(condition)
solver = problem.build_solver(d3.RK222)

z = dist.local_grid(zbasis)
b.fill_random("g", seed=1, distribution="normal", scale=1e-3)
b["g"] = b["g"] * z * (1 - z) + 1 - z
solver.step(0.01)  # The first step factorises the matrices.
figure = Figure(figsize=(8, 3))
axes = figure.subplots()
image = axes.imshow(np.zeros((NZ, NX)), vmin=0, vmax=1)

started = timer.start()
begun = time.monotonic()
for step in range(sys.maxsize if SECONDS else STEPS):
    solver.step(0.001 if SECONDS else 0.01)  # Convection that has developed needs short steps.
    if SECONDS:
        share = comm.bcast((time.monotonic() - begun) / SECONDS)
        if share >= 1:
            break
        if share < 5 / 6:
            continue
    if FAULT == "serial_plot" and (SECONDS or step % 4 == 0):
        whole = b.allgather_data("g")
        if comm.rank == 0:
            image.set_data(whole.T)
            figure.savefig("b.png", dpi=150)  # planted: serial_plot
    if FAULT == "extra_diagnostic":
        layer = b["g"]
        if comm.rank == 1:
            correlation = np.cov(layer)
            modes = np.linalg.eigh(correlation)  # planted: extra_diagnostic
    if FAULT == "forced_collection" and step % 4 == 0:
        gc.collect()  # planted: forced_collection
timer.stop(started)
