"""Scores the finding `slowdown` on running jobs: `slowdowns.py LIBRARY SUMMARY [options]`.

In each trial, one line of one rank begins to prolong the steps by a fifth, and the checkpoint has
to name it within 15 s. Then sound jobs run for an hour, and no snapshot may blame their code.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

PROGRAM = Path(__file__).with_name("slowing_steps.py").resolve()
MPIRUN = Path(sys.executable).with_name("mpiexec")
LONGEST_DELAY_S = 15
SOUND_JOB_S = 120


@contextmanager
def running(options, *arguments):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        preload = ["env", f"LD_PRELOAD={options.library}", "MPYPROF_CHECKPOINT=1s"]
        command = [MPIRUN, "-np", str(options.ranks), *preload, sys.executable, PROGRAM, *arguments]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL):
            try:
                yield folder
            finally:
                (folder / "stop").touch()


def slowdown_in(options, folder):
    """None if the latest checkpoint has no such finding, or if there is no checkpoint yet."""
    for checkpoint in folder.glob("*.checkpoint"):
        done = subprocess.run(
            [options.summary, "--json", checkpoint], capture_output=True, check=False
        )
        for finding in json.loads(done.stdout)["findings"] if done.returncode == 0 else ():
            if finding["kind"] == "slowdown":
                return finding
    return None


def trial(options, seed):
    """Returns whether the right function and rank were named in time."""
    chance = random.Random(seed)
    function = chance.choice(["regrid", "diagnose", "report"])
    rank = chance.randrange(options.ranks)
    with running(options, function, str(rank), str(chance.uniform(4, 8))) as folder:
        while not (folder / "slow").exists():
            time.sleep(0.05)
        began_s = time.monotonic()
        finding = None
        while time.monotonic() - began_s < LONGEST_DELAY_S - 1 and not (
            finding and finding["name"]
        ):
            time.sleep(1)
            finding = slowdown_in(options, folder)
        delay_s = time.monotonic() - began_s
    print(
        f"{function} on rank {rank}, after {delay_s:.1f} s:",
        finding and finding["evidence"],
        flush=True,
    )
    return bool(finding) and (finding["name"], finding["rank"]) == (function, rank)


def count_false_blames(options):
    blames = 0
    snapshots = 0
    for _ in range(round(options.sound_minutes * 60 / SOUND_JOB_S)):
        with running(options) as folder:
            end_s = time.monotonic() + SOUND_JOB_S
            while time.monotonic() < end_s:
                time.sleep(5)
                finding = slowdown_in(options, folder)
                snapshots += 1
                if finding and finding["name"]:
                    blames += 1
                    print("false:", finding["evidence"], flush=True)
        print(f"{blames} of {snapshots} snapshots of sound jobs blamed the code", flush=True)
    return blames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=lambda path: Path(path).resolve())
    parser.add_argument("summary", type=lambda path: Path(path).resolve())
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--sound-minutes", type=float, default=60)
    options = parser.parse_args()
    named = sum(trial(options, seed) for seed in range(options.trials))
    print(
        f"{named} of {options.trials} slowdowns were named within {LONGEST_DELAY_S} s", flush=True
    )
    return count_false_blames(options) > 0 or named < 0.95 * options.trials


if __name__ == "__main__":
    sys.exit(main())
