"""Fault: joblib runs a pure Python iteration in threads, which take turns at the GIL."""

import math
import sys

from joblib import Parallel, delayed


def lyapunov_exponent(rate, steps=900_000):
    x, total = 0.4, 0.0
    for _ in range(steps):  # planted
        x = rate * x * (1 - x)  # planted
        total += math.log(abs(rate * (1 - 2 * x)) + 1e-300)  # planted
    return total / steps


def main(form):
    backend = "threading" if form == "faulty" else "loky"
    rates = [3.6 + 0.015 * i for i in range(24)]
    exponents = Parallel(n_jobs=2, backend=backend)(delayed(lyapunov_exponent)(r) for r in rates)
    print(f"largest exponent {max(exponents):.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
