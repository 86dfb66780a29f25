"""Fault: the light curve goes in emcee's args, so it is sent again with every task."""

import multiprocessing
import sys

import emcee
import numpy as np

rng = np.random.default_rng(1)
TIMES = np.linspace(0, 50, 1_000_000)
FLUX = 2 * np.sin(TIMES + 0.3) + rng.normal(size=TIMES.size)


def log_probability(theta, times=TIMES, flux=FLUX):
    amplitude, phase = theta
    total = 0.0
    for first in range(0, times.size, 10_000):
        part = slice(first, first + 10_000)
        total += np.sum((flux[part] - amplitude * np.sin(times[part] + phase)) ** 2)
    return -0.5 * total


def main(form):
    # The sound form takes more steps in about the same time.
    args, steps = ((TIMES, FLUX), 3) if form == "faulty" else ((), 16)
    start = [2, 0.3] + 1e-3 * rng.normal(size=(16, 2))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        sampler = emcee.EnsembleSampler(16, 2, log_probability, args=args, pool=pool)
        sampler.run_mcmc(start, steps)  # planted
    print("estimate", sampler.get_chain(flat=True).mean(axis=0))


if __name__ == "__main__":
    main(sys.argv[1])
