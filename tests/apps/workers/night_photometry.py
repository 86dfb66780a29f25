"""Fault: the parent simulates each night's sky alone while the spawned workers wait."""

import math
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor


def sky_level(night):
    return sum(math.sin(night + 1e-4 * i) ** 2 for i in range(3_000_000)) / 3e6  # planted


def star_flux(star, sky):
    total = 0.0
    for pixel in range(600_000):
        total += math.exp(-((pixel * 1e-5 - star) ** 2)) - 1e-3 * sky
    return total


def main(form):
    nights = range(4)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, mp_context=context) as executor:
        fluxes = []
        if form == "faulty":
            for night in nights:
                sky = sky_level(night)  # planted
                fluxes += executor.map(star_flux, range(6), [sky] * 6)  # planted
        else:
            skies = [sky for sky in executor.map(sky_level, nights) for _ in range(6)]
            fluxes += executor.map(star_flux, list(range(6)) * len(nights), skies)
    print(f"total flux {sum(fluxes):.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
