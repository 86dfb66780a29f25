"""Fault: a set_num_threads(1) left from debugging runs a parallel kernel on one core."""

import sys

import numba
import numpy as np


@numba.njit("float64[::1](float64[::1], float64[::1])", parallel=True)
def intensities(wavenumbers, positions):
    result = np.empty(wavenumbers.size)
    for k in numba.prange(wavenumbers.size):
        real = imaginary = 0.0
        for x in positions:
            real += np.cos(wavenumbers[k] * x)
            imaginary += np.sin(wavenumbers[k] * x)
        result[k] = real * real + imaginary * imaginary
    return result


def main(form):
    if form == "faulty":
        numba.set_num_threads(1)
    rng = np.random.default_rng(5)
    wavenumbers = rng.uniform(1, 10, 2000)
    pattern = np.zeros_like(wavenumbers)
    for _ in range(12):
        atoms = np.arange(6000) + rng.normal(scale=0.05, size=6000)
        pattern += intensities(wavenumbers, atoms)  # planted
    print(f"peak at {wavenumbers[pattern.argmax()]:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
