"""What this build adds to each workload, beside what another build of mpyprof adds."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from statistics import median

from racing import HERE, MPIRUN, PIPES, Bench, Command, report, slowdown


def compare(bench: Bench, before: Path, ratio_name: str = "now / before") -> None:
    """Both builds count every call."""
    earlier = replace(bench, profiled=["env", f"LD_PRELOAD={before.resolve()}"])

    def race(
        title: str, launcher: Command, program: Command, workloads: list[str], *settings: str
    ) -> None:
        builds = [earlier.unlimited, bench.unlimited]
        commands = [
            [*launcher, *program],
            *([*launcher, *build, *settings, *program] for build in builds),
        ]
        stop = "MPYPROF_MODE=sample" in settings
        for key, turns in bench.race(commands, workloads, times=2, stop=stop).items():
            detail = f"of plain: before {slowdown(turns, 1):.2f}, now {slowdown(turns, 2):.2f}"
            ratio = median(now / then for _, then, now in turns)
            report(f"{title}: {key}, {ratio_name}", ratio, 1.03, detail)

    for name in bench.usual_pythons():
        program = bench.workloads(name)
        race(name, [], program, ["calls", "deepcopy", "loop"])
        race(f"{name}, C calls", [], program, ["deepcopy"], "MPYPROF_C_CALLS=1")
        race(f"{name}, lines", [], program, ["loop"], "MPYPROF_LINES=__main__:loop")
        race(f"{name}, sampled", [], program, ["long_deepcopy"], "MPYPROF_MODE=sample")
    race("py3.11", [], bench.workloads("py3.11"), ["dot_products", "sparse_solves"])
    imports: Command = [bench.python("py3.11"), "-c", "import scipy.linalg, pandas"]
    ratio = bench.time_ratio([*earlier.unlimited, *imports], [*bench.unlimited, *imports])
    report(f"import scipy.linalg, pandas, {ratio_name}", ratio, 1.02)
    race("C", MPIRUN, [bench.work / "mpi_workloads", PIPES], ["sendrecv", "ping_pong", "iprobe"])
    program = [bench.python("py3.11"), HERE / "python_workloads.py", PIPES, "mpi"]
    race("py3.11", MPIRUN, program, ["stencil", "mpi4py_ping_pong"])
