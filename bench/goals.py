"""What a job pays under the default budget, and how good the budget's estimates are."""

from __future__ import annotations

import json
import math
import os
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from racing import HERE, MPIRUN, PIPES, Bench, Command, Contender, Turns, report
from suite_workloads import CALLS as SUITE

BUDGET_PERCENT = 2
ALLOWANCE_USED_S = 1  # Calls that cost a tenth of their time have used the allowance up by then.
TURN_NS = 30_000_000
SWAP_S = 0.02
MOST_CALLED = 50
HALO_STEPS = 1000  # as in the workload


@dataclass
class Ended:
    """A whole job."""

    wall_s: float
    processor_s: float
    output: str


def move_to_core(pid: int, core: int) -> None:
    with suppress(ProcessLookupError, FileNotFoundError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), [core])


def side_by_side(commands: tuple[Command, Command], folder: str) -> list[Ended]:
    """Runs two jobs at once, each on one core. They take turns on each core, so neither idles."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    outputs = [Path(folder, f"output.{number}") for number in range(2)]
    started_s = time.perf_counter()
    running = []
    for core, command, path in zip(cores, commands, outputs):
        with path.open("w") as output:
            pinned = ["taskset", "-c", str(core), *command]
            quiet = subprocess.DEVNULL
            running.append(subprocess.Popen(pinned, cwd=folder, stdout=output, stderr=quiet))
    ended: dict[int, Ended] = {}
    while len(ended) < len(running):
        time.sleep(SWAP_S)
        cores.reverse()
        for process, core, path in zip(running, cores, outputs):
            if process.pid in ended:
                continue
            pid, status, usage = os.wait4(process.pid, os.WNOHANG)
            if status:
                raise SystemExit(f"{process.args!r} failed")
            if pid:
                wall_s = time.perf_counter() - started_s
                ended[pid] = Ended(wall_s, usage.ru_utime + usage.ru_stime, path.read_text())
            else:
                move_to_core(process.pid, core)
    return [ended[process.pid] for process in running]


def write_plan(folder: str, workloads: Sequence[str]) -> None:
    """A contender that finds a file in place of its pipe runs these without a pause."""
    Path(folder, f"{PIPES}.0").write_text("".join(f"{workload}\n" for workload in workloads))


def times_ns(output: str) -> list[float]:
    return [float(line[3:]) for line in output.splitlines() if line.startswith("ns ")]


def steady_slowdowns(
    bench: Bench, program: Command, workloads: Sequence[str], seconds: float
) -> dict[str, list[float]]:
    """For each launch, the ratio of the sums of the times. A median would miss the windows."""
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        write_plan(folder, [*workloads] * 3)
        tried_ns = times_ns(subprocess.check_output(program, cwd=folder, text=True))
        per_second = {name: 1e9 / ns for name, ns in zip(workloads, tried_ns[-len(workloads) :])}
        plan = [workloads[0]] * math.ceil(ALLOWANCE_USED_S * per_second[workloads[0]])
        measured = {}
        for workload in workloads:
            repeats = math.ceil(seconds * per_second[workload])
            plan += [workload] * (repeats + math.ceil(repeats / 4))
            measured[workload] = slice(len(plan) - repeats, len(plan))
        write_plan(folder, plan)
        pairs = [
            [
                times_ns(job.output)
                for job in side_by_side((program, [*bench.profiled, *program]), folder)
            ]
            for _ in range(bench.launches)
        ]
    return {
        workload: [sum(profiled[part]) / sum(plain[part]) for plain, profiled in pairs]
        for workload, part in measured.items()
    }


def report_launches(figure: str, values: list[float], limit: float, detail: str = "") -> None:
    report(figure, median(values), limit, f"{min(values):.3f} to {max(values):.3f}{detail}")


def python_command(bench: Bench, name: str) -> Command:
    return [bench.python(name), HERE / "python_workloads.py", PIPES]


def suite_command(bench: Bench, name: str) -> Command:
    folder = bench.environments / "pyperformance"
    return [bench.python(name), HERE / "suite_workloads.py", PIPES, folder]


def small_calls(bench: Bench) -> None:
    cases = [(name, name, "deepcopy") for name in bench.usual_pythons()]
    solves = [("py3.11", "py3.11", "sparse_solves"), ("py3.13", "transformers", "sparse_solves")]
    for title, environment, workload in cases + solves:
        ratios = steady_slowdowns(bench, python_command(bench, environment), [workload], 2)
        report_launches(f"{title}: {workload} / plain", ratios[workload], 1.03)
    # Once a process has a second thread, such as the sampler, glibc's locks cost more.
    for title, environment, workload in solves:
        threaded = [*python_command(bench, environment), "idle_thread"]
        ratios = steady_slowdowns(bench, threaded, [workload], 2)
        report_launches(f"{title}: the same, both with an idle thread", ratios[workload], 1.03)


def pyperformance(bench: Bench) -> None:
    for name in bench.usual_pythons():
        launches = steady_slowdowns(bench, suite_command(bench, name), list(SUITE), 0.8)
        ratios = {workload: median(values) for workload, values in launches.items()}
        detail = ", ".join(f"{workload} {ratio:.2f}" for workload, ratio in ratios.items())
        limit = 1.03 if name in bench.pythons(12) else 1.05
        report(f"{name}: geometric mean / plain", geometric_mean(ratios.values()), limit, detail)


def take_turns(contenders: Sequence[Contender], workload: str, seconds: float) -> list[float]:
    """Each one's mean nanoseconds for the workload, until the first has run for so many seconds."""
    totals_ns = [0.0] * len(contenders)
    count = 0
    while totals_ns[0] < seconds * 1e9:
        repeats = math.ceil(TURN_NS * count / totals_ns[0]) if count else 1
        for number, contender in enumerate(contenders):
            for left in reversed(range(repeats)):
                totals_ns[number] += contender.time(workload, then_stop=not left)
        count += repeats
    return [total_ns / count for total_ns in totals_ns]


def halo_exchange(bench: Bench) -> None:
    """Two ranks need both cores, so each job runs for half of the time, with half of the budget."""
    profiled = [*bench.profiled, f"MPYPROF_OVERHEAD={BUDGET_PERCENT / 2}%"]
    # The mpi4py of the environment py3.11 is built without optimisation, which would flatter.
    for title, environment in (("py3.11", "wheels"), ("py3.13", "py3.13")):
        program: Command = [bench.python(environment), HERE / "halo_workload.py", PIPES]
        commands = [[*MPIRUN, *prefix, *program] for prefix in ([], profiled)]
        means: dict[str, Turns] = {"blocking": [], "nonblocking": []}
        for _ in range(bench.launches):
            with ExitStack() as stack:
                contenders = [stack.enter_context(bench.start(command)) for command in commands]
                for workload, launches in means.items():
                    take_turns(contenders, workload, 0.1)
                    launches.append(take_turns(contenders, workload, 0.8))
        for workload, launches in means.items():
            ratios = [profiled_ns / plain_ns for plain_ns, profiled_ns in launches]
            step_us = median(plain_ns for plain_ns, _ in launches) / HALO_STEPS / 1000
            figure = f"{title}: {workload} halo exchange / plain"
            report_launches(figure, ratios, 1.05, f"; a step takes {step_us:.1f} us")


def whole_job(bench: Bench) -> None:
    """The package transformers imports most of itself only when a model is asked for."""
    scripts = {
        "import torch, transformers": "import torch, transformers",
        "that and a model's class": "import torch, transformers; transformers.GPT2Model",
    }
    for title, script in scripts.items():
        plain: Command = [bench.python("transformers"), "-c", script]
        with tempfile.TemporaryDirectory(dir=bench.work) as folder:
            pairs = [
                side_by_side((plain, [*bench.profiled, *plain]), folder)
                for _ in range(bench.launches)
            ]
        plain_s = median(base.wall_s for base, _ in pairs)
        added_s = [ours.wall_s - base.wall_s for base, ours in pairs]
        processor_s = median(ours.processor_s - base.processor_s for base, ours in pairs)
        detail = f"; plain {plain_s:.1f} s; processor time added {processor_s:.2f} s"
        report_launches(f"s added to {title}", added_s, 0.02 * plain_s + 0.3, detail)


def summarise(bench: Bench, trace: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(
        subprocess.check_output([bench.tool("summary"), "--json", trace])
    )
    return summary


def counts_of(summary: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for function in summary["functions"]:
        place = f"{'/'.join(Path(function['file'] or '').parts[-2:])}:{function['line']}"
        counts[f"{function['name']} ({place})"] += function["total_calls"] or 0
    return counts


def compare_estimates(bench: Bench, title: str, program: Command, plan: list[str]) -> None:
    count_errors, estimated, measured = [], [], []
    with tempfile.TemporaryDirectory(dir=bench.work) as folder:
        trace = Path(folder, "trace.h5")
        write_plan(folder, plan)
        output = f"MPYPROF_OUTPUT={trace}"
        unlimited = [*bench.unlimited, output, *program]
        subprocess.run(unlimited, cwd=folder, check=True, capture_output=True)
        exact = counts_of(summarise(bench, trace))
        for _ in range(bench.launches):
            trace.unlink()
            plain, ours = side_by_side((program, [*bench.profiled, output, *program]), folder)
            summary = summarise(bench, trace)
            counts = counts_of(summary)
            errors = {f: abs(counts[f] / calls - 1) for f, calls in exact.most_common(MOST_CALLED)}
            worst = max(errors, key=errors.__getitem__)
            count_errors.append(errors[worst])
            overhead_s = summary["per_rank"][0]["estimated_overhead_s"]
            estimated.append(100 * overhead_s / plain.processor_s)
            measured.append(100 * (ours.processor_s / plain.processor_s - 1))
    detail = f"; last {worst}, {counts[worst]} for {exact[worst]}"
    detail += f"; the median is {median(errors.values()):.3f}"
    report_launches(f"{title}: worst error of {MOST_CALLED} counts", count_errors, 0.05, detail)
    points = abs(median(ours - true for ours, true in zip(estimated, measured)))
    detail = f"estimated {median(estimated):.1f}%, measured {median(measured):.1f}%"
    report(f"{title}: overhead, points off", points, 1, f"{detail} of {plain.processor_s:.1f} s")


def estimates(bench: Bench) -> None:
    """Each job takes about 5 s. In the mix, few of the windows fall into any one program."""
    for name in bench.usual_pythons():
        program = suite_command(bench, name)
        compare_estimates(bench, f"{name}, deltablue", program, ["deltablue"] * 400)
        compare_estimates(bench, f"{name}, mix", program, list(SUITE) * 60)
    program = python_command(bench, "transformers")
    compare_estimates(bench, "py3.13, solves", program, ["sparse_solves"] * 600)


SECTIONS = [small_calls, pyperformance, halo_exchange, whole_job, estimates]
