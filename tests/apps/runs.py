"""Runs the applications, and keeps their times and traces in a folder."""

import contextlib
import functools
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from cases import HERE, SOUND

ENVIRONMENTS = HERE.parents[1] / "build/env"
# Every run gets two cores, so that the machine's faults are the same on a larger machine.
CORES = sorted(os.sched_getaffinity(0))[:2]
TURN_S = 0.04
BUDGET_PERCENT, SPY_RATE = 2, 100  # mpyprof's and py-spy's defaults
PEERS = ("py-spy", "cProfile")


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


class Job:
    """Two ranks of an application, in a folder of their own."""

    def __init__(self, application, variant, library=None, trace=None, wrapper=(), length=1):
        self.name = f"{application.name} {variant}{' recorded' if library else ''}"
        self.folder = Path(tempfile.mkdtemp())
        prefix = (ENVIRONMENTS / application.environment).resolve()
        threads = "2" if variant == "too_many_threads" else "1"
        environment = {k: v for k, v in os.environ.items() if not k.startswith("MPYPROF_")} | {
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "OMP_NUM_THREADS": threads,
            "OPENBLAS_NUM_THREADS": threads,
            "XDG_CACHE_HOME": f"{prefix}/cache",
            "NUMBA_CACHE_DIR": f"{prefix}/cache/numba",
            "MPIEXEC_TIMEOUT": str(180 * length),
            "LOOP_LENGTH": str(length),
        }
        command = [
            *on_cores(CORES[:1] if variant == "shared_cores" else CORES),
            "mpiexec",
            "-n",
            "2",
        ]
        command += ["sh", "-c", 'echo $$ >> pids; exec "$@"', "sh"]
        if library:
            trace.unlink(missing_ok=True)
            command += ["env", f"LD_PRELOAD={library}", f"MPYPROF_OUTPUT={trace}"]
        command += [*wrapper, "python", str(HERE / application.program), variant]
        (self.folder / "pids").touch()
        self.started_s = time.monotonic()
        self.turns = []  # When each began and ended, if it runs in turns.
        self.expected_s = 1  # Its loop's length, in any unit that the jobs of a race share.
        self.loop_turns = 0
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def output(self):
        return (self.folder / "output").read_text()

    def signal(self, number):
        """The launcher gives each rank a process group."""
        for pid in (self.folder / "pids").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(pid), number)

    def running_s(self, from_s, until_s):
        """The length of its turns between two moments."""
        return sum(max(min(end, until_s) - max(start, from_s), 0) for start, end in self.turns)

    def loop_running_s(self, times):
        end_s = times["loop_ended_at_s"]
        return self.running_s(end_s - times["loop_s"], end_s)

    def has_ended(self):
        return os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def times(self):
        """Waits for the program's own timers, and the whole job's `wall_s` and `processor_s`."""
        _, status, usage = os.wait4(self.process.pid, 0)
        times = {name: float(value) for name, value in re.findall(r"(\w+_s)=(\S+)", self.output())}
        times["wall_s"] = time.monotonic() - self.started_s
        if status or "loop_s" not in times:
            sys.exit(f"{self.name} failed:\n{self.output()}")
        if samples := re.findall(r"Samples: (\d+)", self.output()):
            times["spy_samples"] = int(samples[0])
        shutil.rmtree(self.folder)
        print(f"{self.name}: {times['loop_s']:.2f} s", file=sys.stderr)
        return times | {"processor_s": usage.ru_utime + usage.ru_stime}


def run(application, variant, *recording):
    with other_work(CORES if variant == "busy_node" else []):
        return Job(application, variant, *recording).times()


def run_in_turns(jobs):
    """One job runs at a time, so all meet the same machine.

    Their loops begin together. A longer loop gets more turns, so that they end together too.
    """
    while running := [job for job in jobs if not job.has_ended()]:
        starting = [job for job in running if "loop begins" not in job.output()]
        if starting:
            job = min(starting, key=lambda job: len(job.turns))
        else:
            job = min(running, key=lambda job: job.loop_turns / job.expected_s)
            job.loop_turns += 1
        for other in running:
            if other is not job:
                other.signal(signal.SIGSTOP)
        start_s = time.monotonic()
        job.signal(signal.SIGCONT)
        time.sleep(TURN_S)
        job.signal(signal.SIGSTOP)
        job.turns.append((start_s, time.monotonic()))
    return [job.times() for job in jobs]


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

    def measure(self, library, faults, sound, repeats):
        """In a round, a fault's recorded, plain and fixed runs follow each other."""
        plain, recorded = defaultdict(list), defaultdict(list)
        for number in range(repeats):
            for fault in faults:
                forms = [
                    ("recorded", (fault.name, library, self.trace(f"{fault.name}.{number}"))),
                    ("faulty", (fault.name,)),
                    ("fixed", (fault.fixed,)),
                ][:: -1 if number % 2 else 1]
                times = {form: run(self.application, *arguments) for form, arguments in forms}
                recorded[fault.name].append(times.pop("recorded"))
                plain[fault.name].append(times)
            if sound:
                trace = self.trace(f"{SOUND}.{number}")
                recorded[SOUND].append(run(self.application, SOUND, library, trace))
        for kind, cases in (("plain", plain), ("recorded", recorded)):
            for case, times in cases.items():
                self.store(f"{case}.{kind}", times)

    def race(self, library, peers, whole_budget, length):
        """The times of one job for each tool, and of a plain one, which take turns.

        mpyprof earns its budget by the wall clock, and py-spy makes up for the samples that it has
        missed. So each gets only the share of its default for which its job runs.
        """
        job_count = 2 + len(peers)
        budget = [] if whole_budget else ["env", f"MPYPROF_OVERHEAD={BUDGET_PERCENT / job_count}%"]
        spy = [ENVIRONMENTS / "py3.11/bin/py-spy", "record", "--rate", str(SPY_RATE // job_count)]
        # py-spy may report a failure when the program ends between two of its steps.
        spy = ["sh", "-c", '"$@" || true', "sh", *spy, "--output", os.devnull, "--"]
        wrappers = {"py-spy": spy, "cProfile": ["env", "LOOP_UNDER_CPROFILE=1"]}
        start = functools.partial(Job, self.application, SOUND, length=length)
        jobs = {"plain": start(), "recorded": start(library, self.folder / "turns.h5", budget)}
        jobs |= {peer: start(wrapper=wrappers[peer]) for peer in peers}
        all_times = dict(zip(jobs, run_in_turns(list(jobs.values()))))
        for name, times in all_times.items():
            times["running_s"] = jobs[name].running_s(0, math.inf)
            times["loop_running_s"] = jobs[name].loop_running_s(times)
        if "py-spy" in peers and not all_times["py-spy"].get("spy_samples"):
            sys.exit("py-spy took no samples: it needs the right to trace its child")
        return all_times

    def measure_overhead(self, library, repeats, peer_repeats, whole_budget, length):
        rounds = [
            self.race(library, PEERS if n < peer_repeats else (), whole_budget, length)
            for n in range(repeats)
        ]
        self.store("overhead", rounds)

    def slowdowns(self, tool):
        """Of the main loop, for each round in which the tool took part."""
        return [
            times[tool]["loop_running_s"] / times["plain"]["loop_running_s"]
            for times in self.load("overhead")
            if tool in times
        ]
