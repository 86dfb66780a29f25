"""What recording files and memory adds."""

from __future__ import annotations

import os
from statistics import median

from racing import Bench, Command, report, report_added, slowdown

READS = 10_000  # as in the workload


def files(bench: Bench) -> None:
    """The peer takes part if DARSHAN_LIBRARY is the path of its libdarshan.so."""
    plain = bench.workloads("py3.11")
    commands = [plain, [*bench.unlimited, *plain]]
    if darshan := os.environ.get("DARSHAN_LIBRARY"):
        settings = [f"LD_PRELOAD={darshan}", "DARSHAN_ENABLE_NONMPI=1", "DARSHAN_LOGFILE=log"]
        turns = bench.race([*commands, ["env", *settings, *plain]], ["reads"])["reads"]
        report_added("added to a cached 4 KiB read / Darshan's", turns, READS, 0.5)
    else:
        turns = bench.race(commands, ["reads"])["reads"]
        added = median(b - a for a, b in turns) / READS
        detail = f"plain {median(turn[0] for turn in turns) / READS:.0f}"
        report("ns added to a cached 4 KiB read", added, 60, detail)
    command: Command = [bench.python("py3.11"), "-c", "import scipy.linalg, pandas"]
    ratio = bench.time_ratio(
        [*bench.profiled, "MPYPROF_IO=0", *command], [*bench.profiled, *command]
    )
    report("import scipy.linalg, pandas / without files", ratio, 1.02)


def allocations(bench: Bench) -> None:
    """Both tools are compared with their own starting point: a profiled run, and a plain one."""
    plain = bench.workloads("py3.11")
    commands = [plain, [*plain, "memray"], [*bench.profiled, *plain]]
    commands.append([*bench.profiled, "MPYPROF_MEMORY=1", *plain])
    for key, turns in bench.race(commands, ["deepcopy", "temporaries"], times=2).items():
        detail = f"Memray {slowdown(turns, 1):.2f}; default / plain {slowdown(turns, 2):.2f}"
        report(f"{key}, MEMORY=1 / default", median(t[3] / t[2] for t in turns), 1.05, detail)
        added = [[t[0], t[0] + t[3] - t[2], t[1]] for t in turns]
        report_added(f"{key}, added / Memray's", added, 1000, 0.2, "us")


SECTIONS = [files, allocations]
