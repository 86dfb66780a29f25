"""Compares --what-if with real changes, by the method in docs/internals/benchmarks.md."""

import argparse
import dataclasses
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median, quantiles

from cases import APPLICATIONS, HERE, SOUND
from changes import CHANGES
from runs import Job, run, run_in_turns

MEDIAN_ERROR = 0.03
USUAL_ERROR = 0.08


def with_line_number(asked, program):
    if not asked.startswith("<"):
        return asked
    text, value = asked[1:].split(">=")
    lines = (HERE / program).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{program}:{number}={value}"


def edited(application, edit, folder):
    """The application, as a copy in `folder` that has the edit."""
    shutil.copytree(HERE, folder, ignore=shutil.ignore_patterns("__pycache__"))
    program = folder / application.program
    before, after = program.read_text().split(edit[0])
    program.write_text(before + edit[1] + after)
    return dataclasses.replace(application, program=str(program))


def forms_of(change):
    """The argument and the edit of the program before the change, and after it."""
    after = (change.before, change.edit) if change.edit else (SOUND, None)
    return (change.before, None), after


class Round:
    """One prediction and one measurement of each change to an application."""

    def __init__(self, arguments, application, folder):
        self.library = arguments.library.resolve()
        self.summary = arguments.summary.resolve()
        self.application = application
        self.changes = CHANGES[application.name]
        self.folder = folder
        self.expected_s = {}  # The loop's length in each form.

    def summarise(self, trace, *options):
        return json.loads(subprocess.check_output([self.summary, "--json", *options, trace]))

    def predicted_share(self, change):
        """Of the time before the change, what the replay says would be left."""
        before, after = forms_of(change)
        trace = self.folder / f"{change.before}.h5"
        asked = [with_line_number(text, self.application.program) for text in change.asked]
        answer = self.summarise(trace, *(f"--what-if={text}" for text in asked))["what_if"]
        if answer["declined"]:
            sys.exit(f"{' '.join(asked)} was declined, because {answer['declined']}")
        loop_s = self.expected_s[before]
        share = 1 - answer["saving_s"] / (answer["runtime_s"] if change.acts_on_set_up else loop_s)
        self.expected_s.setdefault(after, max(share, 0.1) * loop_s)
        return share

    def predicted_shares(self):
        """A run that is stopped now and then cannot be replayed, so these run alone."""
        for variant in dict.fromkeys(change.before for change in self.changes):
            times = run(self.application, variant, self.library, self.folder / f"{variant}.h5")
            self.expected_s[variant, None] = times["loop_s"]
        return [self.predicted_share(change) for change in self.changes]

    def measured_shares(self):
        """A prediction is of a recorded run, so all forms are recorded here too."""
        jobs = {}
        traces = {}
        for number, (form, expected_s) in enumerate(self.expected_s.items()):
            variant, edit = form
            application = self.application
            if edit:
                application = edited(application, edit, self.folder / f"edit{number}")
            traces[form] = self.folder / f"turns{number}.h5"
            jobs[form] = Job(application, variant, self.library, traces[form])
            jobs[form].expected_s = expected_s
        times = dict(zip(jobs, run_in_turns(list(jobs.values()))))

        def running_s(form, change):
            if not change.acts_on_set_up:
                return jobs[form].loop_running_s(times[form])
            start_s = times[form]["imported_at_s"]
            end_s = start_s + self.summarise(traces[form])["wall_s"]
            return jobs[form].running_s(start_s, end_s)

        shares = []
        for change in self.changes:
            before, after = forms_of(change)
            shares.append(running_s(after, change) / running_s(before, change))
        return shares


def errors_of(arguments, application, results):
    predicted = []
    measured = []
    for number in range(arguments.repeats):
        folder = results / f"{application.name}.{number}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        one = Round(arguments, application, folder)
        predicted.append(one.predicted_shares())
        measured.append(one.measured_shares())
    errors = []
    for place, change in enumerate(CHANGES[application.name]):
        prediction = median(shares[place] for shares in predicted)
        measurement = median(shares[place] for shares in measured)
        error = prediction / measurement - 1
        errors.append(abs(error))
        asked = " ".join(with_line_number(text, application.program) for text in change.asked)
        print(f"{prediction:9.3f}{measurement:9.3f}{error:+8.1%}  {change.before}: {asked}")
    sys.stdout.flush()
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="libmpyprof.so")
    parser.add_argument("summary", type=Path, help="mpyprof-summary")
    parser.add_argument("--repeats", type=int, default=1, help="runs for each figure")
    parser.add_argument("--only", action="append", choices=CHANGES, help="an application")
    parser.add_argument("--keep", type=Path, help="a folder for the traces")
    arguments = parser.parse_args()
    errors = []
    print("predicted measured   error")
    with tempfile.TemporaryDirectory() as temporary:
        results = Path(arguments.keep or temporary).resolve()
        for application in APPLICATIONS:
            if application.name in (arguments.only or CHANGES):
                errors += errors_of(arguments, application, results)
    usual = quantiles(errors, n=10, method="inclusive")[-1]
    print(
        f"Over {len(errors)} changes, the error is {median(errors):.1%} in the median,"
        f" and {usual:.1%} for nine in ten."
    )
    return 0 if median(errors) <= MEDIAN_ERROR and usual <= USUAL_ERROR else 1


if __name__ == "__main__":
    sys.exit(main())
