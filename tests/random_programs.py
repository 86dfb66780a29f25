"""Seeded programs for `made_up`, on which the properties of the analysis are tested."""

import random

from made_up import ASLEEP, BLOCKED, RUNNING


def random_program(seed, size):
    """A program for `size` ranks that never hangs: a loop over a few phases of work and messages.

    On more ranks than `size`, the further ones are sound. They do as much of each phase as the
    quickest rank, and of the exchanges they take part in the world's collectives.
    """
    chance = random.Random(seed)
    rounds = chance.randint(1, 6)
    phases = []
    for _ in range(chance.randint(1, 4)):
        base_ms = chance.uniform(5, 50)
        work_ms = [[base_ms * chance.uniform(0.9, 1.1) for _ in range(size)] for _ in range(rounds)]
        fault = chance.choice(["none", "slow rank", "moving", "serial"])
        culprit = chance.randrange(size)
        for row in work_ms:
            if fault == "moving":
                culprit = chance.randrange(size)
            if fault == "serial":
                row[:] = [row[r] if r == culprit else 0 for r in range(size)]
            if fault != "none":
                row[culprit] *= chance.uniform(2, 5)
        state = chance.choice([RUNNING, RUNNING, RUNNING, BLOCKED, ASLEEP])
        native = chance.choice([None, "kernel"]) if state == RUNNING else None
        phases.append((work_ms, state, native, chance.choice(EXCHANGES), chance.randrange(size)))

    def program(rank):
        # A few microseconds of chance keep two ranks from arriving anywhere at the same instant.
        jitter = random.Random(f"{seed} {rank.number}")
        for turn in range(rounds):
            for index, (work_ms, state, native, exchange, root) in enumerate(phases):
                line = 10 * (index + 1)
                row = work_ms[turn]
                own_ms = row[rank.number] if rank.number < size else min(row)
                if own_ms:
                    with rank.function(f"phase{index}", line=100 + line, called_at=line):
                        rank.compute(own_ms, 101 + line, state, native)
                communicate(rank, size, exchange, root, line + 1)
                rank.compute(jitter.uniform(0, 0.01), line + 3)

    return program


EXCHANGES = "none barrier allreduce bcast reduce halves ring halo polled_ring chain gather".split()


def communicate(rank, size, exchange, root, line):
    """One of EXCHANGES. Only the first `size` ranks send messages."""
    me = rank.number
    left = (me - 1) % size
    right = (me + 1) % size
    if exchange in ("barrier", "allreduce"):
        getattr(rank, exchange)(line)
    elif exchange in ("bcast", "reduce"):
        getattr(rank, exchange)(root, line)
    elif me >= size:
        return
    elif exchange == "halves":
        rank.allreduce(line, comm=rank.communicator(range(me % 2, size, 2)))
    elif exchange == "ring":
        rank.sendrecv(right, left, line)
    elif exchange == "halo":
        requests = [rank.irecv(left, line, tag=1), rank.irecv(right, line, tag=2)]
        requests += [rank.isend(right, line, tag=1), rank.isend(left, line, tag=2)]
        rank.wait(*requests, line=line + 1)
    elif exchange == "polled_ring":
        request = rank.irecv(left, line)
        rank.send(right, line)
        rank.poll(request, 2, line + 1)
    elif exchange == "chain":
        if me > 0:
            rank.recv(left, line)
        if me < size - 1:
            rank.send(right, line + 1, synchronous=True)
    elif exchange == "gather":
        if me != root:
            rank.send(root, line)
        for source in range(size if me == root else 0):
            if source != root:
                rank.recv(source, line + 1)
