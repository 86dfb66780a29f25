"""The area of the Mandelbrot set, for docs/tutorial.md. Each rank takes an equal number of rows."""

import numpy as np
from mpi4py import MPI

ROWS, COLUMNS, STEPS = 240, 400, 300
WIDTH, HEIGHT = 2.5, 1.25
comm = MPI.COMM_WORLD


def my_rows() -> range:
    return range(ROWS * comm.rank // comm.size, ROWS * (comm.rank + 1) // comm.size)


def count_inside(row: int) -> int:
    inside = 0
    for column in range(COLUMNS):
        z = c = complex(WIDTH * column / COLUMNS - 2, HEIGHT * (row + 0.5) / ROWS)
        for _ in range(STEPS):
            z = z * z + c
            if abs(z) > 2:
                break
        else:
            inside += 1
    return inside


def main() -> None:
    inside = np.array([sum(count_inside(row) for row in my_rows())])
    comm.Allreduce(MPI.IN_PLACE, inside)
    if comm.rank == 0:
        print(f"area {2 * WIDTH * HEIGHT * inside[0] / (ROWS * COLUMNS):.4f}")


if __name__ == "__main__":
    main()
