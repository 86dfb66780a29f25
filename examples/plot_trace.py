"""From a trace to a plot: each rank's time by function, and one function's calls over time.

Usage: plot_trace.py TRACE PICTURE
"""

import sys

import matplotlib.pyplot as plt
import mpyprof


def main(path: str, picture: str) -> None:
    figure, (by_rank, over_time) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    with mpyprof.open(path) as trace:
        seconds = trace.functions.pivot_table("exclusive_s", "rank", "name", "sum", fill_value=0)
        longest = seconds.sum().nlargest(5).index
        seconds[longest].plot.barh(ax=by_rank, stacked=True, xlabel="self time (s)")

        own = trace.functions[trace.functions["module"] == "__main__"]
        name = own.groupby("name")["exclusive_s"].sum().idxmax()
        for rank in trace.ranks["rank"]:
            events = trace.events(rank=rank)
            calls = events[events["name"] == name]
            over_time.plot(calls["start_s"], 1e3 * calls["duration_s"], ".", label=f"rank {rank}")
    over_time.set(xlabel="time (s)", ylabel="a call (ms)")
    over_time.set_title(str(name), parse_math=False)
    over_time.legend()
    figure.savefig(picture)
    print(f"{picture} shows {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
