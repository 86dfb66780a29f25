"""Decaying turbulence in two dimensions, with the energy spectrum as a diagnostic."""

import os
import sys

import numpy as np
import timer
from mpi4py import MPI
from scipy import ndimage

os.environ["FLUIDSIM_PATH"] = os.environ["FLUIDDYN_PATH_SCRATCH"] = os.path.realpath(".")

from fluidsim.solvers.ns2d.solver import Simul

FAULT = sys.argv[1]
POINTS, STEPS = 256, 50
STEPS *= timer.LENGTH
comm = MPI.COMM_WORLD


def create_simulation():
    params = Simul.create_default_params()
    params.oper.nx = params.oper.ny = POINTS
    params.oper.type_fft = "fft2d.mpi_with_fftw1d"
    params.nu_2 = 1e-3
    params.init_fields.type = "noise"
    params.time_stepping.USE_CFL = False
    params.time_stepping.deltat0 = 1e-3
    params.output.periods_print.print_stdout = 0
    sim = Simul(params)
    sim.time_stepping.prepare_main_loop()
    return sim


def spectrum(sim):
    oper = sim.oper
    if FAULT == "fluidsim_rebuilt_operators":
        oper = type(oper)(sim.params)  # planted: fluidsim_rebuilt_operators
    return oper.compute_2dspectrum(sim.output.compute_energy_fft())


def count_vortices(sim):
    slabs = comm.gather(sim.state.get_var("rot"))
    if comm.rank != 0:
        return None
    vorticity = np.abs(np.concatenate(slabs))
    smooth = ndimage.median_filter(vorticity, size=7)  # planted: fluidsim_serial_census
    return ndimage.label(smooth > 2 * vorticity.mean())[1]


def main():
    sim = create_simulation()
    spectra, vortices = [], []
    started = timer.start()
    for step in range(STEPS):
        sim.time_stepping.one_time_step()
        spectra.append(spectrum(sim))
        if FAULT == "fluidsim_serial_census" and step % 4 == 0:
            vortices.append(count_vortices(sim))
        if FAULT == "fluidsim_frequent_snapshots":
            sim.output.phys_fields.save()  # planted: fluidsim_frequent_snapshots
    timer.stop(started)


main()
