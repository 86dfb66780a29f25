"""Start-up, the main loop and shutdown, and the findings about them, with planted times."""

import re

import pytest
from harness import between, measured
from made_up import at_every_size, exactly, summarise

PRELUDE = """
import subprocess, sys, threading, time
from mpi4py import MPI
world = MPI.COMM_WORLD
def pause(seconds):
    time.sleep(seconds)
"""
STEPS = """
def mesh():
    time.sleep(0.3)
def step():
    time.sleep(0.1)
def halo():
    time.sleep(0.001)
def output():
    time.sleep(0.002)
import _thread  # Thread.start would have the main thread wait too, which may earn a row.
_thread.start_new_thread(threading.Event().wait, ())
step()
mesh()
world.Barrier()
for i in range(10):
    halo()
    step()
    halo()
    world.Barrier()
    if i % 5 == 0:
        output()
pause(0.2)
"""


def run(job, body, ranks=2, **settings):
    job.mpirun(ranks, job.script(PRELUDE + body), **settings)
    return job.summary()


def rows(text):
    """The table of functions: calls by name."""
    table = text.split("  function (")[1].split("\n\n")[0]
    return {name: int(calls) for calls, name in re.findall(r"^ +(\d+) .*  (\S+) \(", table, re.M)}


def kinds(summary):
    return [finding["kind"] for finding in summary["findings"]]


def test_a_real_run_has_phases(job):
    summary = run(job, STEPS)
    start_up, loop, shutdown = summary["phases"]
    assert [phase["name"] for phase in summary["phases"]] == ["start-up", "main loop", "shutdown"]
    assert [phase["steps"] for phase in summary["phases"]] == [None, 10, None]
    assert start_up["time_s"] > 0.4 and loop["time_s"] > 1.02 and shutdown["time_s"] > 0.2
    assert loop["time_s"] < summary["wall_s"] - 0.6
    assert summary.calls("step") == [11, 11]
    text = job.text()
    assert re.search(
        r"^Start-up .* \(imports .*\), main loop .* \(10 steps of .*\), exit", text, re.M
    )
    assert rows(text)["step"] == 20
    assert not {"mesh", "pause", "wait", "Condition.wait"} & set(rows(text))
    assert "importlib" not in text
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 100
    assert '"name":"main loop"' in job.run("mpyprof-report", "trace.h5", "-o", "-").stdout


def work(rank, name, ms):
    with rank.function(name, line=10, called_at=2):
        rank.compute(ms, line=11)


def test_the_table_is_about_the_main_loop(job):
    def program(rank):
        work(rank, "step", 20)
        work(rank, "mesh", 300)
        rank.barrier(line=3)
        for step in range(30):
            work(rank, "halo", 1)
            work(rank, "step", 20)
            work(rank, "halo", 1)
            rank.barrier(line=4)
            if step % 5 == 0:
                work(rank, "output", 2)
        work(rank, "pause", 200)

    summary = summarise(job, 2, program)
    assert (summary["phases"][1]["steps"], summary.calls("step")) == (30, [31, 31])
    text = job.text()
    assert "function (main loop" in text and "outside the loop, mesh (app.py" in text
    assert rows(text).items() >= {"step": 60, "halo": 120, "output": 12}.items()
    assert not {"mesh", "pause"} & set(rows(text))


@at_every_size
def test_the_phases_have_their_planted_times(job, size):
    def program(rank):
        work(rank, "mesh", 300)
        for _ in range(10):
            work(rank, "step", 60)
            rank.barrier(line=3)
        work(rank, "save", 200)

    phases = summarise(job, size, program)["phases"]
    assert [phase["steps"] for phase in phases] == [None, 10, None]
    assert [phase["time_s"] for phase in phases] == exactly([0.3, 0.6, 0.2])


@at_every_size
def test_a_script_without_functions_has_steps(job, size):
    def program(rank):
        rank.sleep(200, line=1)
        for _ in range(10):
            rank.sleep(60, line=3)
            rank.barrier(line=4)

    start_up, loop, _ = summarise(job, size, program)["phases"]
    assert (loop["steps"], loop["time_s"], start_up["time_s"]) == exactly((10, 0.6, 0.2))


def no_loop(rank):
    for _ in range(10):
        rank.barrier(line=3)
    work(rank, "pause", 500)
    for _ in range(10):
        rank.barrier(line=5)


def loop_before_the_work(rank):
    for _ in range(10):
        work(rank, "pause", 20)
    rank.sleep(800, line=3)


@at_every_size
@pytest.mark.parametrize("program", [no_loop, loop_before_the_work])
def test_a_run_without_a_main_loop_has_no_phases(job, size, program):
    assert summarise(job, size, program, latency_ms=0.01)["phases"] == []
    text = job.text()
    assert "main loop" not in text and "pause" in rows(text)


def test_a_run_without_a_timeline_has_no_phases(job):
    assert run(job, STEPS, TIMELINE_RANKS="none")["phases"] == []
    text = job.text()
    assert "main loop" not in text and "importlib" not in text
    assert "pause" in rows(text) and not {"wait", "Condition.wait"} & set(rows(text))


def test_work_at_import_is_told_from_loading(job):
    job.script("import time\ndef build_table(): time.sleep(1.2)\nbuild_table()", "opacity.py")
    body = """
began = time.monotonic()
import opacity
print(f"imported={time.monotonic() - began}")
pause(0.3)
"""
    times = measured(job.mpirun(1, job.script(PRELUDE + body)))
    finding = job.summary().finding(kind="slow_imports")
    assert (finding["name"], finding["saving_s"]) == (
        "build_table",
        between(1.2, times["imported"]),
    )
    assert "Import less" not in finding["advice"]


def test_imports_of_children_are_not_the_ranks(job):
    job.script("import time; time.sleep(0.5)", "heavy.py")
    body = """
for child in [subprocess.Popen([sys.executable, "-c", "import heavy"]) for _ in range(4)]:
    child.wait()
"""
    summary = run(job, body, ranks=1)
    assert summary.seconds("_find_and_load") > summary["per_rank"][0]["import_s"] + 2
    assert "slow_imports" not in kinds(summary)


def test_a_program_in_a_modules_body_is_not_start_up(job):
    job.script(PRELUDE + "for _ in range(20):\n    pause(0.07)\n    world.Barrier()", "driver.py")
    summary = run(job, "import driver")
    assert summary["phases"][1]["steps"] == 20 and "slow_imports" not in kinds(summary)


def growing(added_ms):
    """`added_ms` takes the step and the rank's number."""

    def program(rank):
        for step in range(48):
            work(rank, "step", 5)
            with rank.function("diagnostics", line=20, called_at=3):
                rank.compute(2 + added_ms(step, rank.number), line=21)
            rank.barrier(line=4)

    return program


@pytest.mark.parametrize(("size", "rank"), [(2, None), (2, 1), (64, None), (64, 1), (300, 237)])
def test_growing_steps(job, size, rank):
    program = growing(lambda step, number: step if rank in (None, number) else 0)
    (finding,) = summarise(job, size, program)["findings"]
    assert (finding["kind"], finding["name"]) == ("growing_steps", "diagnostics")
    assert finding["rank"] == rank
    assert finding["saving_s"] == pytest.approx(0.001 * sum(range(48)), rel=0.002)


@pytest.mark.parametrize("size", [2, 64])
@pytest.mark.parametrize(
    "added_ms",
    [lambda step, _: 20 * (step > 24), lambda step, _: step * (step % 3 == 0)],
    ids=["jump", "noise"],
)
def test_a_jump_or_noise_is_not_growth(job, size, added_ms):
    summary = summarise(job, size, growing(added_ms))
    assert summary["phases"][1]["steps"] == 48 and "growing_steps" not in kinds(summary)
