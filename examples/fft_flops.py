"""Count numpy's FFT, and plot the counts against a model.

mpyprof-run --flops=emulated python fft_flops.py [PICTURE]
"""

from __future__ import annotations

import importlib
import math
import sys

SIZES = (10, 30, 100, 300, 1000)


def model(n: float) -> float:
    return 4 * n**2 * math.log(n**2) - 6 * n**2 + 8


def measure() -> dict[int, int]:
    import mpyprof
    import numpy

    counts = {}
    for n in SIZES:
        grid = numpy.mgrid[0:n, 0:n][0]
        with mpyprof.count() as count:
            numpy.fft.fft(grid)
        if count.flops is None:
            sys.exit(f"no count: {count.note}; use mpyprof-run --flops=emulated")
        counts[n] = count.flops
        print(
            f"n = {n:4}: {count.flops:10} {count.source}, {count.flops / model(n):.3f} of the model"
        )
    return counts


def plot(counts: dict[int, int], picture: str) -> None:
    pyplot = importlib.import_module("matplotlib.pyplot")
    sizes = range(min(counts), max(counts) + 1)
    pyplot.loglog(sizes, [model(n) for n in sizes], label="4 n² ln(n²) - 6 n² + 8")
    pyplot.loglog(list(counts), list(counts.values()), "o", label="counted")
    pyplot.xlabel("n")
    pyplot.ylabel("floating-point operations in n FFTs of length n")
    pyplot.legend()
    pyplot.savefig(picture)


if __name__ == "__main__":
    plot(measure(), sys.argv[1] if len(sys.argv) > 1 else "fft_flops.png")
