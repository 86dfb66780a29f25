"""Two Markov chains, one on each rank, that fit a cosmology to mock supernova distances."""

import logging
import sys

import numpy as np
import timer
from cobaya.model import get_model
from cobaya.sampler import get_sampler
from mpi4py import MPI
from scipy import integrate, stats

FAULT = sys.argv[1]
SAMPLES, SUPERNOVAE, NODES, SCATTER, SEED = 980, 450, 30_000, 0.15, 1
SAMPLES *= timer.LENGTH
TRUTH = {"matter": 0.3, "hubble": 70.0}
GRID = np.linspace(0, 1.5, NODES)
comm = MPI.COMM_WORLD


def moduli(redshifts, matter, hubble):
    slowness = (matter * (1 + GRID) ** 3 + 1 - matter) ** -0.5
    comoving = np.interp(redshifts, GRID, integrate.cumulative_trapezoid(slowness, GRID, initial=0))
    return 25 + 5 * np.log10(299792.458 / hubble * (1 + redshifts) * comoving)


def write_catalogue():
    random = np.random.default_rng(1)
    redshifts = np.sort(random.uniform(0.02, 1.4, SUPERNOVAE))
    observed = moduli(redshifts, **TRUTH) + random.normal(0, SCATTER, SUPERNOVAE)
    np.savetxt("catalogue.txt", np.column_stack([redshifts, observed]))


def make_likelihood():
    kept = np.loadtxt("catalogue.txt")

    def likelihood(matter, hubble):
        catalogue = kept
        if FAULT == "cobaya_reload":
            catalogue = np.loadtxt("catalogue.txt")  # planted: cobaya_reload
        residuals = catalogue[:, 1] - moduli(catalogue[:, 0], matter, hubble)
        return -0.5 * np.sum((residuals / SCATTER) ** 2)

    return likelihood


def share_best_fit(sampler):
    best = max(comm.allgather(sampler.current_point.logpost))  # planted: cobaya_lockstep
    sampler.log.debug("The best chain is at %g", best)


def save_contours(sampler):
    if comm.rank == 0:
        points = sampler.collection.data[list(TRUTH)].to_numpy()[: sampler.n()].T
        plane = np.mgrid[0.2:0.4:100j, 67:73:100j].reshape(2, -1)
        density = stats.gaussian_kde(points)(plane)  # planted: cobaya_contours
        np.save("contours.npy", density)


def main():
    logging.disable(logging.INFO)  # Rank 1's lines could break into the timer's.
    if comm.rank == 0:
        write_catalogue()
    comm.Barrier()
    parameters = {
        "matter": {"prior": {"min": 0.05, "max": 0.9}, "ref": 0.3, "proposal": 0.01},
        "hubble": {"prior": {"min": 50, "max": 90}, "ref": 70, "proposal": 0.25},
    }
    model = get_model({"likelihood": {"supernovae": make_likelihood()}, "params": parameters})
    options = {
        "max_samples": SAMPLES,
        "max_tries": 1000,
        "learn_every": SAMPLES // 2 + 1,
        "learn_proposal": False,
        "Rminus1_stop": 0,
        "measure_speeds": False,
        "seed": SEED,
    }
    if FAULT == "cobaya_lockstep":
        # The collectives of a convergence check could cross with the callback's.
        options |= {"callback_function": share_best_fit, "callback_every": 1}
        options["learn_every"] = 2 * SAMPLES
    if FAULT == "cobaya_contours":
        options |= {"callback_function": save_contours, "callback_every": 45}
    sampler = get_sampler({"mcmc": options}, model)
    started = timer.start()
    sampler.run()
    timer.stop(started)


main()
