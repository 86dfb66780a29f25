"""Start-up, the main loop and shutdown, and the findings about them, with planted times."""

import re

import pytest
from harness import slept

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
    time.sleep(0.02)
def halo():
    time.sleep(0.001)
def output():
    time.sleep(0.002)
import _thread  # Thread.start would have the main thread wait too, which may earn a row.
_thread.start_new_thread(threading.Event().wait, ())
step()
mesh()
world.Barrier()
for i in range(30):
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


def test_the_table_is_about_the_main_loop(job):
    summary = run(job, STEPS)
    start_up, loop, shutdown = summary["phases"]
    assert [phase["name"] for phase in summary["phases"]] == ["start-up", "main loop", "shutdown"]
    assert [phase["steps"] for phase in summary["phases"]] == [None, 30, None]
    assert start_up["time_s"] > 0.32 and loop["time_s"] > 0.67 and shutdown["time_s"] > 0.2
    assert loop["time_s"] < summary["wall_s"] - 0.5
    assert summary.calls("step") == [31, 31]
    text = job.text()
    assert re.search(
        r"^Start-up .* \(imports .*\), main loop .* \(30 steps of .*\), exit", text, re.M
    )
    assert "function (main loop" in text and "outside the loop, mesh (app.py" in text
    assert rows(text).items() >= {"step": 60, "halo": 120, "output": 12}.items()
    assert not {"mesh", "pause", "wait", "Condition.wait"} & set(rows(text))
    assert "importlib" not in text
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 100
    assert '"name":"main loop"' in job.run("mpyprof-report", "trace.h5", "-o", "-").stdout


def test_a_script_without_functions_has_steps(job):
    body = "time.sleep(0.2)\nfor _ in range(10):\n    time.sleep(0.06)\n    world.Barrier()"
    start_up, loop, _ = run(job, body)["phases"]
    assert loop["steps"] == 10 and loop["time_s"] > 0.58 and start_up["time_s"] > 0.15


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        (
            "for _ in range(10): world.Barrier()\npause(0.5)\nfor _ in range(10): world.Barrier()",
            {},
        ),
        ("for _ in range(10): pause(0.02)\ntime.sleep(0.8)", {}),
        (STEPS, {"TIMELINE_RANKS": "none"}),
    ],
    ids=["no loop", "loop before the work", "no timeline"],
)
def test_no_phases_are_made_up(job, body, settings):
    assert run(job, body, **settings)["phases"] == []
    text = job.text()
    assert "main loop" not in text and "importlib" not in text
    assert "pause" in rows(text) and not {"wait", "Condition.wait"} & set(rows(text))


def test_work_at_import_is_told_from_loading(job):
    job.script("import time\ndef build_table(): time.sleep(1.2)\nbuild_table()", "opacity.py")
    (finding,) = (
        finding
        for finding in run(job, "import opacity\npause(0.3)")["findings"]
        if finding["kind"] == "slow_imports"
    )
    assert (finding["name"], finding["saving_s"]) == ("build_table", slept(1.2))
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


GROWING = """
def step():
    time.sleep(0.005)
def diagnostics(i):
    time.sleep(0.002 + {})
for i in range(48):
    step()
    diagnostics(i)
    world.Barrier()
"""


@pytest.mark.parametrize(("added", "rank"), [("0.001 * i", None), ("0.001 * i * world.rank", 1)])
def test_growing_steps(job, added, rank):
    summary = run(job, GROWING.format(added))
    finding = summary["findings"][0]
    assert (finding["kind"], finding["name"], finding["rank"]) == (
        "growing_steps",
        "diagnostics",
        rank,
    )
    assert finding["saving_s"] == pytest.approx(0.001 * sum(range(48)), rel=0.2)
    assert "diagnostics" not in [other["name"] for other in summary["findings"][1:]]


@pytest.mark.parametrize("added", ["0.02 * (i > 24)", "0.001 * i * (i % 3 == 0)"])
def test_a_jump_or_noise_is_not_growth(job, added):
    summary = run(job, GROWING.format(added))
    assert summary["phases"][1]["steps"] == 48 and "growing_steps" not in kinds(summary)
