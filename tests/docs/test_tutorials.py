"""Follows each tutorial as a reader would, and looks for what the page says that it shows.

A busy machine adds findings of its own and stretches every time, so these tests look only for the
planted fault, and for gains that follow from the programs' own sleeps and counts.
"""

import re
import shutil

import pytest
from harness import TOP, Job, python
from made_up import working_for, write_trace
from tutorial_pages import END_OF_BLOCK, script_of


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("wheel"))
    job.run(TOP / "scripts/wheel.sh", "dist", timeout=1200, env={"CFLAGS": "-O0"})
    (built,) = job.folder.glob("dist/mpyprof-*.whl")
    return built


@pytest.fixture(params=["installed", pytest.param("from_the_wheel", marks=pytest.mark.long)])
def follow(request, job):
    """Runs a page, and returns what each of its blocks of commands printed, on one line."""

    def run_page(page, environment="wheels"):
        """The environment has what the page installs, apart from mpyprof."""
        commands = python(environment).parent
        installs = request.param == "from_the_wheel"
        env = {"PATH": f"{commands}:{job.env['PATH']}"}
        if installs:
            shutil.copy(request.getfixturevalue("wheel"), job.folder)
            env = {"PATH": "/usr/bin:/bin"}
        if installs and environment == "torch":
            # PyTorch is a download of gigabytes, so pip is shown that it is there already.
            packages = next(commands.parent.glob("lib/python3.*/site-packages"))
            env = {"PATH": f"{commands}:/usr/bin:/bin", "PYTHONPATH": str(packages)}
        printed = job.run("bash", "-ec", script_of(page, installs), env=env, timeout=600).stdout
        return " ".join(printed.split()).split(END_OF_BLOCK)[:-1]

    return run_page


def test_the_first_profile(follow, job):
    profile, explanation, _, comparison = follow("first-profile.md")
    assert "reads prices.json again and again" in profile
    assert re.search(r"How to fix: mpyprof-summary --explain \S*repeated_reads", profile)
    assert "Read the file once" in explanation and "report.html" in job.files()
    assert "total 9900" in profile and "total 9900" in comparison and "runtime" in comparison
    assert job.summary(trace="fixed.h5").calls("load_prices") == [1]


def test_the_mpi_imbalance(follow, job):
    profile, prediction, comparison = follow("tutorials/mpi-imbalance.md")
    assert re.search(r"because rank 1 spent [\d.]+ m?s longer in solve", profile)
    assert "What if solve=balanced?" in prediction
    assert "total 120" in profile and "total 120" in comparison and "load balance" in comparison
    before, after = (job.summary(trace=name) for name in ("before.h5", "after.h5"))
    assert after.function("solve")["imbalance_s"] < before.function("solve")["imbalance_s"] / 2


def test_the_process_pool(follow, job):
    first, second, comparison = follow("tutorials/process-pool.md")
    assert "because the parent waits for results" in first
    assert "Submitting the longest tasks first" in second
    assert "converted 24" in comparison
    before, after = (job.summary(trace=name)["pools"][0] for name in ("first.h5", "third.h5"))
    assert after["span_s"] < before["span_s"] / 2


@pytest.mark.long
def test_the_pytorch_job(follow, job):
    profile, fixed = follow("tutorials/pytorch-job.md", "torch")
    assert re.search(r"starved by the data loader .* its workers run decode", profile)
    assert "training steps" in fixed
    before, after = (job.summary(trace=name)["training"] for name in ("before.h5", "after.h5"))
    assert sum(after["data_s"]) < sum(before["data_s"])


def test_the_hung_job(follow):
    _, watched, recovered, fixed = follow("tutorials/hung-job.md")
    for printed in (watched, recovered):
        assert "Deadlock, each waiting for the next: rank 0 -> 1 -> 0." in printed
    assert "at halo.py:9 comm.Send(edge, other)" in watched
    assert "exchanged 10000000 bytes" in fixed


@pytest.mark.untimed
def test_the_example_that_plots_a_trace(job):
    write_trace(job.trace, 2, working_for([400, 100]))
    example = [python("py3.11"), TOP / "examples/plot_trace.py", job.trace, "picture.png"]
    done = job.run(*example, env={"PYTHONPATH": str(TOP / "pyhooks/python")})
    assert "picture.png shows work" in done.stdout and "picture.png" in job.files()
