"""Fault: OPENBLAS_NUM_THREADS=1, left in the job's environment, idles a core under matmul."""

import numpy as np


def main():
    # The two forms differ only in their environment: see cases.py.
    transitions = np.random.default_rng(4).random((1800, 1800))
    transitions /= transitions.sum(axis=1, keepdims=True)
    state = np.eye(1800)
    for _ in range(12):
        state = state @ transitions  # planted
    print(f"trace {np.trace(state):.6f}")


if __name__ == "__main__":
    main()
