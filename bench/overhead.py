"""What recording adds to a running program, beside the peers."""

from __future__ import annotations

import json
import subprocess
import tempfile
from dataclasses import replace
from statistics import median

from racing import (
    HERE,
    MPI_CALLS,
    MPIRUN,
    PIPES,
    PYTHON_CALLS,
    Bench,
    Command,
    report,
    report_added,
    slowdown,
)


def python_calls(bench: Bench) -> None:
    for name in bench.pythons():
        plain = bench.workloads(name)
        commands = [plain, [*bench.unlimited, *plain], [*plain, "cprofile"]]
        turns = bench.race(commands, ["calls", "deepcopy", "loop"])
        report_added(f"{name}: added per call / cProfile's", turns["calls"], PYTHON_CALLS, 1 / 6)
        for key, limit in (("deepcopy", 1.18), ("loop", 1.03)):
            detail = f"cProfile {slowdown(turns[key], 2):.2f}"
            report(f"{name}: {key} / plain", slowdown(turns[key], 1), limit, detail)


def shares(bench: Bench) -> None:
    """How many points of the runtime a function of tiny calls is given beyond its true share."""

    def shown(folder: str) -> float:
        command: Command = [bench.tool("summary"), "--json", f"{folder}/trace.h5"]
        functions = json.loads(subprocess.check_output(command))["functions"]
        seconds: dict[str, float] = {f["name"]: f["mean_s"] for f in functions}
        return seconds["tiny_calls"] / (seconds["tiny_calls"] + seconds["no_calls"])

    for name in bench.usual_pythons():
        program: Command = [bench.python(name), HERE / "shares_workload.py"]
        runs = []
        for _ in range(2 * bench.launches):
            with tempfile.TemporaryDirectory(dir=bench.work) as folder:
                true = bench.run(program)["share"]
                subprocess.run(
                    [*bench.unlimited, *program], cwd=folder, capture_output=True, check=True
                )
                runs.append((100 * true, 100 * (shown(folder) - true)))
        errors = sorted(error for _, error in runs)
        detail = (
            f"true share {median(t for t, _ in runs):.0f}%; {errors[0]:+.1f} to {errors[-1]:+.1f}"
        )
        worst = sorted(map(abs, errors))[len(errors) * 9 // 10 - 1]
        report(f"{name}: points off, in nine runs of ten", worst, 4, detail)


def c_calls(bench: Bench) -> None:
    for name in bench.pythons():
        plain = bench.workloads(name)
        commands = [plain, [*bench.unlimited, "MPYPROF_C_CALLS=1", *plain], [*plain, "cprofile"]]
        turns = bench.race(commands, ["deepcopy"])["deepcopy"]
        report_added(f"{name}: deepcopy with C calls, added / cProfile's", turns, 1000, 0.6, "us")


def lines(bench: Bench) -> None:
    for name in bench.usual_pythons():
        plain = bench.workloads(name)
        ours = [*bench.unlimited, "MPYPROF_LINES=__main__:loop", *plain]
        commands = [plain, ours, [*plain, "line_profiler"], [*bench.unlimited, *plain]]
        turns = bench.race(commands, ["loop", "deepcopy"])
        added = [turn[:3] for turn in turns["loop"]]
        report_added(f"{name}: added per line / line_profiler's", added, 2 * PYTHON_CALLS, 0.25)
        others = median(turn[1] / turn[3] for turn in turns["deepcopy"])
        report(f"{name}: other functions / without lines", others, None)


def aiming(bench: Bench) -> None:
    settings = {"EXCLUDE=copy": 1.05, "START=paused": 1.05, "MODE=mpi": 1.02}
    for name in bench.pythons(11):
        plain = bench.workloads(name)
        commands = [plain, *([*bench.unlimited, f"MPYPROF_{s}", *plain] for s in settings)]
        turns = bench.race(commands, ["deepcopy"])["deepcopy"]
        for i, (setting, limit) in enumerate(settings.items(), 1):
            report(f"{name}: deepcopy, {setting} / plain", slowdown(turns, i), limit)


def regions(bench: Bench) -> None:
    for name in bench.pythons():
        ours = [*bench.unlimited, "MPYPROF_COUNTERS=none", *bench.workloads(name)]
        turns = bench.race([ours], ["regions"])["regions"]
        report(f"{name}: ns for a region", median(turn[0] for turn in turns) / PYTHON_CALLS, 300)


def sampling(bench: Bench) -> None:
    """The sampler's thread shares the one core, and a turn is long enough for ten samples."""
    spy = bench.environments / "py3.11/bin/py-spy"
    for name in bench.usual_pythons():
        plain = bench.workloads(name)
        ours = [*bench.profiled, "MPYPROF_MODE=sample", *plain]
        peer = [spy, "record", "--native", "--rate", "100", "--output", "spy", "--", *plain]
        workloads = ["long_deepcopy", "linear_algebra"]
        turns = bench.race([plain, ours], workloads, times=2, stop=True)
        peers = replace(bench, launches=1).race([plain, peer], workloads, times=2)
        for key in workloads:
            detail = f"py-spy {slowdown(peers[key], 1):.2f}"
            report(f"{name}: {key}, sampled / plain", slowdown(turns[key], 1), 1.02, detail)


def kernels(bench: Bench) -> None:
    plain = bench.workloads("py3.11")
    commands = [
        [*bench.unlimited, f"MPYPROF_FLOPS={source}", *plain] for source in ("none", "model")
    ]
    turns = bench.race(commands, ["dot_products"])["dot_products"]
    report("ns added to a kernel call", median(on - off for off, on in turns) / PYTHON_CALLS, 100)


def counters(bench: Bench) -> None:
    """A software event, whose reading takes a system call, as one without rdpmc does."""
    papi = f"MPYPROF_PAPI_LIBRARY={bench.environments}/papi/lib/libpapi.so"
    for name in bench.usual_pythons():
        settings = [["MPYPROF_COUNTERS=none"], [papi, "MPYPROF_COUNTERS=perf::TASK-CLOCK"]]
        commands = [[*bench.unlimited, *each, *bench.workloads(name)] for each in settings]
        for key, turns in bench.race(commands, ["calls", "deepcopy"]).items():
            report(f"{name}: {key}, counters on / off", slowdown(turns, 1), 1.05)


def mpi_calls(bench: Bench) -> None:
    program = [str(bench.work / "mpi_workloads"), PIPES]
    prefixes: list[list[str]] = [[], bench.profiled, ["eztrace", "-t", "mpich"]]
    limits = {"sendrecv": 0.35, "ping_pong": 0.125, "iprobe": None}
    turns = bench.race([[*MPIRUN, *prefix, *program] for prefix in prefixes], list(limits))
    for key, limit in limits.items():
        report_added(f"{key}: added per call / EZTrace's", turns[key], MPI_CALLS, limit)


def mpi4py(bench: Bench) -> None:
    program: Command = [bench.python("py3.11"), HERE / "python_workloads.py", PIPES, "mpi"]
    limits = {"stencil": 1.02, "mpi4py_ping_pong": 1.06}
    commands = [[*MPIRUN, *program], [*MPIRUN, *bench.profiled, *program]]
    for key, turns in bench.race(commands, list(limits), times=4).items():
        detail = f"ms a turn: {median(turn[0] for turn in turns) / 1e6:.1f}"
        report(f"{key} / plain", slowdown(turns, 1), limits[key], detail)


def memory(bench: Bench) -> None:
    command: Command = [bench.python("py3.11"), HERE / "memory_workload.py"]
    plain, ours = (bench.run([*MPIRUN, *prefix, *command]) for prefix in ([], bench.unlimited))
    report("added MiB, tables at their limits", ours["peak_mib"] - plain["peak_mib"], 64)


SECTIONS = [
    python_calls,
    shares,
    c_calls,
    lines,
    aiming,
    regions,
    sampling,
    kernels,
    counters,
    mpi_calls,
    mpi4py,
    memory,
]
