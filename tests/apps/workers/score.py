"""Score the profiler's findings on the faulty and sound forms of the programs here."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import CASES

HERE = Path(__file__).resolve().parent
PYTHON = HERE.parents[2] / "build/env/workers/bin/python"
FORMS = ("faulty", "sound")


def record(case, form, library, trace):
    """Run one form under the profiler, and return whether it succeeded."""
    trace.unlink(missing_ok=True)
    env = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    env["PATH"] = f"{PYTHON.parent}{os.pathsep}{env.get('PATH', os.defpath)}"
    env.update(case.faulty_env if form == "faulty" else case.sound_env)
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    launcher = case.faulty_launcher if form == "faulty" and case.faulty_launcher else case.launcher
    command = ["taskset", "-c", cores, *launcher]
    command += ["env", f"LD_PRELOAD={library}", f"MPYPROF_OUTPUT={trace}"]
    command += [PYTHON, *case.python_options, HERE / case.program, form]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, env=env, cwd=folder, stdout=subprocess.DEVNULL, check=False)
    if done.returncode:
        print(f"{case.name} {form}: exit status {done.returncode}", file=sys.stderr)
    return done.returncode == 0


def findings_of(case, form, args):
    """Return one form's findings, or None if its run or its summary failed."""
    trace = args.folder.resolve() / f"{case.name}.{form}.h5"
    if not args.keep_traces and not record(case, form, args.library.resolve(), trace):
        return None
    command = [args.summary, "--json", trace]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    return None if done.returncode else json.loads(done.stdout)["findings"]


def is_right(case, finding):
    place = finding["user_line"]
    if finding["kind"] != case.kind or not place or Path(place["file"]).name != case.program:
        return False
    lines = (HERE / case.program).read_text().splitlines()
    return place["line"] in {n for n, text in enumerate(lines, 1) if text.endswith("# planted")}


def describe(findings):
    if findings is None:
        return "FAILED"
    parts = []
    for finding in findings:
        place = finding["user_line"]
        where = f"{Path(place['file']).name}:{place['line']}" if place else "no line"
        parts.append(f"{finding['kind']} {where} ({finding['saving_s']:.2f} s)")
    return "; ".join(parts) or "none"


def row(name, expected, first, right, sound):
    print(f"{name:20} {expected:17} {first:54} {right:7} {sound}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("summary")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", choices=[c.name for c in CASES])
    parser.add_argument("--batch", type=int, metavar="N")
    parser.add_argument("--keep-traces", action="store_true", help="score the existing traces")
    args = parser.parse_args()
    cases = [
        case
        for case in CASES
        if (not args.only or case.name in args.only) and args.batch in (None, case.batch)
    ]
    if not cases:
        parser.error("no case is selected")
    args.folder.mkdir(parents=True, exist_ok=True)

    found = clean = 0
    row("name", "expected", "first finding", "right?", "sound form")
    for case in cases:
        faulty, sound = (findings_of(case, form, args) for form in FORMS)
        right = bool(faulty) and is_right(case, faulty[0])
        found += right
        clean += sound == []
        first = describe(faulty and faulty[:1])
        row(case.name, case.kind, first, "yes" if right else "NO", describe(sound))
    print(f"faults right: {found} of {len(cases)}")
    print(f"sound forms without a finding: {clean} of {len(cases)}")
    return int(10 * found < 9 * len(cases) or clean < len(cases))


if __name__ == "__main__":
    sys.exit(main())
