"""The conductivity for fenics_diffusion.py, from a table that is computed on import."""

import math
import sys

import numpy as np

POINTS = 1000

if sys.argv[1] == "work_at_import":
    TABLE = [
        sum(math.exp(-k * i / POINTS) / k**2 for k in range(1, 9000))  # planted: work_at_import
        for i in range(POINTS)
    ]
else:
    k = np.arange(1, 100)
    TABLE = (np.exp(-np.outer(np.arange(POINTS), k) / POINTS) / k**2).sum(axis=1)


def conductivity(temperature):
    return float(TABLE[int(temperature)])
