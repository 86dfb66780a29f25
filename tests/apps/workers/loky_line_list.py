"""Fault: the whole list of spectral lines is pickled again for every joblib task."""

import sys

from joblib import Parallel, delayed

BANDS = 60
PER_BAND = 2000


def band_opacity(lines, first):
    band = lines[first : first + PER_BAND]
    start = band[0][0]
    total = 0.0
    for i in range(250):
        wavelength = start + 0.08 * i
        for center, strength in band:
            offset = wavelength - center
            total += strength / (1 + offset * offset)
    return total


def main(form):
    lines = [(4000 + 0.01 * i, 1 / (1 + i % 17)) for i in range(BANDS * PER_BAND)]
    starts = range(0, len(lines), PER_BAND)
    if form == "faulty":
        inputs = [(lines, first) for first in starts[:24]]
    else:
        inputs = [(lines[first : first + PER_BAND], 0) for first in starts] * 2
    opacities = Parallel(n_jobs=2)(delayed(band_opacity)(*pair) for pair in inputs)  # planted
    print(f"mean opacity {sum(opacities) / len(opacities):.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
