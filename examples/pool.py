"""A master hands out ranges of numbers, and workers count the primes in them. Needs 2 ranks."""

import sys

from mpi4py import MPI

LIMIT, STEP = 400_000, 20_000
comm = MPI.COMM_WORLD


def is_prime(number: int) -> bool:
    divisor = 2
    while divisor * divisor <= number:
        if number % divisor == 0:
            return False
        divisor += 1
    return number > 1


def count_primes(numbers: range) -> int:
    return sum(map(is_prime, numbers))


def master() -> None:
    tasks = [range(start, start + STEP) for start in range(0, LIMIT, STEP)]
    primes, status = 0, MPI.Status()
    for task in [*tasks, *[None] * (comm.size - 1)]:
        primes += comm.recv(source=MPI.ANY_SOURCE, status=status)
        comm.send(task, dest=status.source)
    print(f"{primes} primes below {LIMIT}")


def worker() -> None:
    comm.send(0, dest=0)
    while (task := comm.recv(source=0)) is not None:
        comm.send(count_primes(task), dest=0)


if __name__ == "__main__":
    if comm.size < 2:
        sys.exit("pool.py needs at least 2 ranks")
    (master if comm.rank == 0 else worker)()
