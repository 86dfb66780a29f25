"""Fault: the generator that feeds imap makes each trace in the parent, too slowly."""

import math
import multiprocessing
import sys

STATIONS = 26


def synthesize(station):
    modes = [0.01 * (station + k) for k in range(1, 601)]
    return [sum(math.sin(mode * t) for mode in modes) for t in range(2500)]  # planted


def strongest_echo(trace):
    return max(
        sum(a * b for a, b in zip(trace, trace[lag:], strict=False)) for lag in range(1, 200)
    )


def process_station(station):
    return strongest_echo(synthesize(station))


def main(form):
    with multiprocessing.get_context("fork").Pool(2) as pool:
        if form == "faulty":
            traces = (synthesize(station) for station in range(STATIONS))  # planted
            echoes = list(pool.imap(strongest_echo, traces))  # planted
        else:
            echoes = list(pool.imap(process_station, range(STATIONS)))
    print(f"strongest echo {max(echoes):.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
