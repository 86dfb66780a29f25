"""Fault: the launcher binds the rank to one core, which the rank's two threads must share."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from mpi4py import MPI

rng = np.random.default_rng(9)
TIMES = rng.uniform(0, 100, 400_000)
SIGNAL = np.sin(2 * TIMES) + rng.normal(size=TIMES.size)


def band_peak(frequencies):
    phase, wave = np.empty_like(TIMES), np.empty_like(TIMES)
    powers = []
    for frequency in frequencies:
        np.multiply(TIMES, frequency, out=phase)
        power = 0.0
        for basis in (np.cos, np.sin):
            basis(phase, out=wave)
            wave *= SIGNAL
            power += wave.mean() ** 2
        powers.append((float(power), float(frequency)))
    return max(powers)


def main():
    # The two forms differ only in their launcher: see cases.py.
    world = MPI.COMM_WORLD
    bands = np.linspace(1, 3, 180).reshape(30, -1)[world.rank :: world.size]
    with ThreadPoolExecutor(2) as executor:
        peak = max(executor.map(band_peak, bands))  # planted
    peaks = world.gather(peak)
    if world.rank == 0:
        print(f"peak at frequency {max(peaks)[1]:.3f}")


if __name__ == "__main__":
    main()
