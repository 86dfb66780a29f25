"""Runs the applications, and keeps their times and traces in a folder."""

import contextlib
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import HERE, SOUND

ENVIRONMENTS = HERE.parents[1] / "build/env"
# Every run gets two cores, so that the machine's faults are the same on a larger machine.
CORES = sorted(os.sched_getaffinity(0))[:2]


def on_cores(cores):
    return ["taskset", "-c", ",".join(map(str, cores))]


@contextlib.contextmanager
def other_work(cores):
    # Each ends by itself if this process is killed.
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100000))"
    spinners = [
        subprocess.Popen([*on_cores([core]), sys.executable, "-c", spin], start_new_session=True)
        for core in cores
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def processor_time_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(application, variant, library=None, trace=None):
    """The program's own timers, and `processor_s` of the whole job."""
    prefix = (ENVIRONMENTS / application.environment).resolve()
    threads = "2" if variant == "too_many_threads" else "1"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MPYPROF_")} | {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "OMP_NUM_THREADS": threads,
        "OPENBLAS_NUM_THREADS": threads,
        "XDG_CACHE_HOME": f"{prefix}/cache",
        "NUMBA_CACHE_DIR": f"{prefix}/cache/numba",
    }
    command = [*on_cores(CORES[:1] if variant == "shared_cores" else CORES), "mpiexec", "-n", "2"]
    if library:
        trace.unlink(missing_ok=True)
        command += ["env", f"LD_PRELOAD={library}", f"MPYPROF_OUTPUT={trace}"]
    command += ["python", str(HERE / application.program), variant]
    busy = CORES if variant == "busy_node" else []
    with tempfile.TemporaryDirectory() as folder, other_work(busy):
        before_s = processor_time_s()
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment | {"MPIEXEC_TIMEOUT": "180"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        processor_s = processor_time_s() - before_s
    times = {name: float(value) for name, value in re.findall(r"(\w+_s)=(\S+)", done.stdout)}
    if done.returncode or "loop_s" not in times:
        sys.exit(f"{application.name} {variant} failed:\n{done.stdout}{done.stderr}")
    print(
        f"{application.name} {variant}{' recorded' if library else ''}: {times['loop_s']:.2f} s",
        file=sys.stderr,
    )
    return times | {"processor_s": processor_s}


class Results:
    """One application's files: for each case a trace, and the times of its runs as JSON."""

    def __init__(self, folder, application):
        self.application = application
        self.folder = Path(folder).resolve() / application.name
        self.folder.mkdir(parents=True, exist_ok=True)

    def trace(self, case):
        return self.folder / f"{case}.h5"

    def load(self, name):
        path = self.folder / f"{name}.json"
        if not path.exists():
            sys.exit(f"{path} is missing: run this case first")
        return json.loads(path.read_text())

    def store(self, name, times):
        (self.folder / f"{name}.json").write_text(json.dumps(times, indent=1))

    def warm_up(self):
        """Fills the caches of compiled code and of files."""
        run(self.application, SOUND)

    def measure_savings(self, faults, repeats):
        """In each round, a fixed form runs in the middle of the faults that it fixes."""
        order = []
        for fixed in dict.fromkeys(fault.fixed for fault in faults):
            names = [fault.name for fault in faults if fault.fixed == fixed]
            order += [*names[: len(names) // 2], fixed, *names[len(names) // 2 :]]
        rounds = [
            {name: run(self.application, name) for name in order[:: -1 if number % 2 else 1]}
            for number in range(repeats)
        ]
        for fault in faults:
            pairs = [{"faulty": times[fault.name], "fixed": times[fault.fixed]} for times in rounds]
            self.store(f"{fault.name}.plain", pairs)

    def measure_overhead(self, library, repeats):
        sides = {"plain": (), "recorded": (library, self.trace(SOUND))}
        pairs = [
            {
                side: run(self.application, SOUND, *sides[side])
                for side in list(sides)[:: -1 if number % 2 else 1]
            }
            for number in range(repeats)
        ]
        self.store("overhead", pairs)

    def record(self, library, case):
        self.store(f"{case}.recorded", run(self.application, case, library, self.trace(case)))
