"""Scores the first finding on real applications, by the method in docs/internals/benchmarks.md."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

from cases import APPLICATIONS, SOUND
from runs import PEERS, Results

RIGHT_SHARE, SAVINGS_SHARE, TOLERANCE = 0.95, 0.80, 0.15
MOST_OVERHEAD, MOST_MEAN_OVERHEAD = 1.03, 1.02
LINES, COLUMNS = 40, 100
STEPS = ("runs", "overhead", "score")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libmpyprof.so")
    parser.add_argument("summary", type=Path, help="mpyprof-summary")
    parser.add_argument("folder", type=Path, help="where times, traces and screens are kept")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="applications, faults or `sound`")
    parser.add_argument(
        "--steps",
        nargs="+",
        choices=STEPS,
        default=STEPS,
        help="the other steps' kept results are used",
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs for each time")
    parser.add_argument("--peer-repeats", type=int, default=1, help="of those, beside the peers")
    parser.add_argument("--length", type=int, default=5, help="of those loops, over the usual")
    parser.add_argument("--whole-budget", action="store_true", help="also while a job is stopped")
    parser.add_argument("--warm", action="store_true", help="leave out the run that fills caches")
    arguments = parser.parse_args()
    known = {SOUND} | {case.name for app in APPLICATIONS for case in (app, *app.faults)}
    if unknown := set(arguments.only or ()) - known:
        parser.error(f"no application or fault is named {', '.join(sorted(unknown))}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def chosen(only):
    """Applications, each with its chosen faults and whether its sound run is chosen."""
    for application in APPLICATIONS:
        whole = not only or application.name in only
        faults = [fault for fault in application.faults if whole or fault.name in only]
        sound = whole or SOUND in only
        if faults or sound:
            yield application, faults, sound


def run_steps(arguments, results, faults, sound):
    library, steps = arguments.library.resolve(), set(arguments.steps)
    if steps != {"score"} and not arguments.warm:
        results.warm_up()
    if "runs" in steps:
        results.measure(library, faults, sound, arguments.repeats)
    if sound and "overhead" in steps:
        results.measure_overhead(
            library,
            arguments.repeats,
            arguments.peer_repeats,
            arguments.whole_budget,
            arguments.length,
        )


def summarise(command, trace):
    """The summary as JSON, and whether its screen fits. The screen is kept beside the trace."""
    screen = subprocess.check_output([command.resolve(), trace], text=True)
    trace.with_suffix(".txt").write_text(screen)
    lines = screen.splitlines()
    fits = len(lines) <= LINES and max(map(len, lines)) <= COLUMNS
    return json.loads(subprocess.check_output([command.resolve(), "--json", trace])), fits


def summarise_runs(command, results, case):
    """Each recorded run's first finding and summary, and whether all screens fit."""
    count = len(results.load(f"{case}.recorded"))
    summaries, fits = zip(*(summarise(command, results.trace(f"{case}.{n}")) for n in range(count)))
    return [next(iter(summary["findings"]), {}) for summary in summaries], summaries, all(fits)


def user_line(finding):
    place = finding.get("user_line")
    return place and (Path(place["file"]).name, place["line"])


def describe(finding):
    if not finding:
        return "none"
    place, rank = user_line(finding), finding["rank"]
    return (
        finding["kind"]
        + (f" line {place[1]}" if place else "")
        + ("" if rank is None else f" rank {rank}")
    )


def is_right(fault, finding):
    if fault.kind:
        return finding.get("kind") == fault.kind
    return user_line(finding) in fault.planted_lines() and fault.rank in (None, finding["rank"])


def mark(passed):
    return "yes" if passed else "NO"


def score_fault(command, results, fault):
    findings, _, fits = summarise_runs(command, results, fault.name)
    right = [finding for finding in findings if is_right(fault, finding)]
    wrong = [finding for finding in findings if finding not in right]
    pairs = results.load(f"{fault.name}.plain")
    savings = [pair["faulty"][fault.span] - pair["fixed"][fault.span] for pair in pairs]
    measured = median(savings)
    predicted = median([finding[fault.saving] or 0 for finding in right] or [0])
    close = abs(predicted - measured) <= TOLERANCE * measured
    faulty_s = median(pair["faulty"][fault.span] for pair in pairs)
    recorded_s = median(times[fault.span] for times in results.load(f"{fault.name}.recorded"))
    row = (
        f"{fault.name:18}{describe((wrong or right)[0]):34}{len(right):3}/{len(findings)}{faulty_s:7.2f}{recorded_s:9.2f}"
        f"{measured:7.2f}{max(savings) - min(savings):7.2f}{predicted:10.2f}{mark(close):>6}{mark(fits):>5}"
    )
    return {"row": row, "right": len(right) / len(findings), "close": close, "fits": fits}


def score_sound(command, results):
    findings, summaries, fits = summarise_runs(command, results, SOUND)
    pairs = results.load("overhead")
    added_s = median(
        pair["recorded"]["processor_s"] - pair["plain"]["processor_s"] for pair in pairs
    )
    estimated_s = median(
        sum(rank["estimated_overhead_s"] for rank in summary["per_rank"]) for summary in summaries
    )
    row = (
        f"{results.application.name:18}{describe(max(findings, key=len)):34}"
        f"{added_s:11.2f}{estimated_s:10.2f}{mark(fits):>5}"
    )
    return {"row": row, "quiet": findings.count({}) / len(findings), "fits": fits}


def report_overhead(all_results):
    """Prints each main loop's time under each tool, over the plain one."""
    tools = ["recorded", *(peer for peer in PEERS if all(r.slowdowns(peer) for r in all_results))]
    print(f"{'main loop / plain':18} plain s spread   mpyprof", end="")
    print("".join(f"{peer:>10}" for peer in tools[1:]))

    def print_row(start, ratios, limit):
        verdict = "ok" if ratios[0] <= limit else "OVER"
        print(
            f"{start:33}{''.join(f'{ratio:10.3f}' for ratio in ratios)}  {verdict} (limit {limit})"
        )

    rows = []
    for results in all_results:
        rows.append([median(results.slowdowns(tool)) for tool in tools])
        plain_s = median(times["plain"]["loop_running_s"] for times in results.load("overhead"))
        ours = results.slowdowns("recorded")
        start = f"{results.application.name:18}{plain_s:8.2f}{max(ours) - min(ours):7.3f}"
        print_row(start, rows[-1], MOST_OVERHEAD)
    print_row("geometric mean", list(map(geometric_mean, zip(*rows))), MOST_MEAN_OVERHEAD)
    print()


def report(faults, sound):
    """Prints the tables and the score, and says whether that is good enough."""
    if faults:
        print(
            f"{'fault':18}{'first finding':34}right  plain recorded saving spread predicted close fits"
        )
        print(*(score["row"] for score in faults), "", sep="\n")
    if sound:
        print(f"{'sound run':18}{'first finding':34}  added CPU estimated fits")
        print(*(score["row"] for score in sound), "", sep="\n")
    passed = True
    for title, scores, key, share in (
        ("First finding right", faults, "right", RIGHT_SHARE),
        (f"Saving within {TOLERANCE:.0%}", faults, "close", SAVINGS_SHARE),
        ("Sound runs with no finding", sound, "quiet", 1),
        ("Screens that fit", faults + sound, "fits", 1),
    ):
        count = sum(score[key] for score in scores)
        enough = count >= share * len(scores)
        print(f"{title}: {count:.3g} of {len(scores)}" + ("" if enough else f", below {share:.0%}"))
        passed &= enough
    return passed


def main():
    arguments = parse_arguments()
    fault_scores, sound_scores, sound_results = [], [], []
    for application, faults, sound in chosen(arguments.only):
        results = Results(arguments.folder, application)
        run_steps(arguments, results, faults, sound)
        if sound:
            sound_results.append(results)
        if "score" in arguments.steps:
            fault_scores += [score_fault(arguments.summary, results, fault) for fault in faults]
            if sound:
                sound_scores.append(score_sound(arguments.summary, results))
    if sound_results and set(arguments.steps) != {"runs"}:
        report_overhead(sound_results)
    return 0 if "score" not in arguments.steps or report(fault_scores, sound_scores) else 1


if __name__ == "__main__":
    sys.exit(main())
