"""The ledger adds up, hot lines are sums over it, and a sound run is told why it is slow."""

import csv
import io
import re
from collections import Counter

import h5py
import pytest
from harness import PREFIX, python
from made_up import APP, BLOCKED, PACKAGES, at_every_size, write_trace
from random_programs import random_program


def write(job, size, program, **options):
    """The samples count as taken from within the thread, so they show the interpreter."""
    write_trace(job.trace, size, program, **options)
    with h5py.File(job.trace, "r+") as file:
        file["line_samples/probe_ns"][:] = 1000


def sums(rows, *keys, **wanted):
    found = Counter()
    for row in rows:
        if all(row[key] == value for key, value in wanted.items()):
            found[tuple(row[key] for key in keys)] += row["time_s"]
    return dict(found)


def assert_adds_up(job, summary):
    with h5py.File(job.trace) as file:
        lives = (file["ranks/end_ns"][:] - file["ranks/start_ns"][:]) / 1e9
    rows = summary["ledger"]
    assert sums(rows, "rank", thread=0) == pytest.approx(
        {(r,): life for r, life in enumerate(lives)}
    )
    keys = "rank thread phase function file line class".split()
    assert len(sums(rows, *keys)) == len(rows)
    assert all(row["time_s"] > 0 for row in rows)
    phases = {(phase["name"],): phase["time_s"] for phase in summary["phases"] if phase["time_s"]}
    by_rank = [sums(rows, "phase", rank=rank, thread=0) for rank in range(len(lives))]
    assert not phases or pytest.approx(phases) in by_rank
    assert all(line["mean_s"] <= line["max_s"] for line in summary["hot_lines"])


def assert_fits(text):
    assert len(text.splitlines()) <= 40 and max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("seed", range(20))
def test_any_program_adds_up(job, seed):
    size = 2 + seed % 11
    write(job, size, random_program(seed, size), latency_ms=0.1, call_ms=0.01)
    summary = job.summary("--ledger")
    assert_adds_up(job, summary)
    with h5py.File(job.trace) as file:
        is_call = file["functions/kind"][:][file["nodes/function"][:]] == 3
        mpi_s = file["nodes/exclusive_ns"][:][is_call].sum() / 1e9
    between_polls_s = sum(rank["comm_s"] - rank["mpi_s"] for rank in summary["per_rank"])
    communication_s = sums(summary["ledger"], "class")["communication",]
    assert communication_s == pytest.approx(mpi_s + between_polls_s)


def stepping(rank):
    rank.sleep(70, line=2)
    for _ in range(10):
        with rank.function("step", line=10, called_at=4):
            rank.compute(30 if rank.number == 1 else 10, line=11)
            rank.compute(20, line=12, native="relax")
            rank.allreduce(line=13)
    with rank.function("save", line=20, called_at=5):
        rank.compute(40)


@at_every_size
def test_rows_have_their_phase_line_and_class(job, size):
    write(job, size, stepping)
    summary = job.summary("--ledger")
    rows = summary["ledger"]
    assert sums(rows, "phase", "function", "line", "class", "estimated", rank=0) == pytest.approx(
        {
            ("start-up", "<module>", 2, "asleep", True): 0.07,
            ("main loop", "step", 11, "interpreter", True): 0.1,
            ("main loop", "step", 12, "native", True): 0.2,
            ("main loop", "step", 13, "communication", False): 0.2,
            ("shutdown", "save", None, "unsampled", False): 0.04,
        }
    )
    assert sum(row["time_s"] * row["weight"] for row in rows) == pytest.approx(0.61 * size)
    assert len(sums(rows, "rank")) == min(size, 256)
    # The slow rank stands for itself alone, however few ranks are looked at.
    for hot in summary["hot_lines"][0], job.summary()["hot_lines"][0]:
        assert (hot["line"], hot["slowest_rank"], hot["max_s"]) == (11, 1, pytest.approx(0.3))
        assert hot["mean_s"] == pytest.approx(0.1 + 0.2 / size)


def test_text_csv_and_pandas_show_the_same_rows(job):
    write(job, 2, stepping)
    summary = job.summary("--ledger")
    rows = list(csv.DictReader(io.StringIO(job.text("--ledger", "--csv"))))
    assert [list(row) for row in rows] == [list(row) for row in summary["ledger"]]
    assert [float(row["time_s"]) for row in rows] == pytest.approx(
        [row["time_s"] for row in summary["ledger"]]
    )
    assert {row["file"] for row in rows} == {APP}
    text = job.text("--ledger")
    assert re.search(r"70.0 ms +500 ms +40.0 ms +610 ms +0  all\n", text)
    assert re.search(r" 1 +0  main loop  interpreter +~300 ms  app.py:11", text)
    script = """import mpyprof
with mpyprof.open("trace.h5") as trace:
    print(len(trace.ledger), round(trace.ledger.time_s.sum(), 6), *trace.findings.kind)"""
    env = {"PYTHONPATH": str(PREFIX / "lib/mpyprof/python")}
    printed = job.run(python("py3.11"), "-c", script, env=env).stdout.split()
    assert printed == [str(len(rows)), "1.22", *(f["kind"] for f in summary["findings"])]


def test_threads_that_only_wait_head_no_table(job):
    def program(rank):
        for _ in range(3):
            other = rank.thread()
            with other.function("beat", line=30):
                other.sleep(500, line=31)
                other.compute(400, line=32, state=BLOCKED)
        busy = rank.thread()
        with busy.function("helper", line=40):
            busy.compute(200, line=41)
            busy.compute(700, line=42, state=BLOCKED)
        with rank.function("crunch", line=10, called_at=4):
            rank.compute(900, line=11)

    write(job, 2, program)
    summary = job.summary("--ledger")
    assert sums(summary["ledger"], "thread", "class", rank=0) == pytest.approx(
        {(0, "interpreter"): 0.9, (4, "interpreter"): 0.2, (4, "idle"): 0.7}
        | {(thread, "idle"): 0.9 for thread in (1, 2, 3)}
    )
    assert [line["line"] for line in summary["hot_lines"]] == [11, 41]
    assert [function["name"] for function in summary["functions"][:2]] == ["crunch", "helper"]
    assert "beat" not in job.text()


def test_a_line_that_holds_most_of_the_time_is_taken_apart(job):
    def program(rank):
        with rank.function("run", file=f"{PACKAGES}/solver/core.py", called_at=7):
            rank.compute(500, line=1, native="factorise")
            with rank.function("assemble", file=f"{PACKAGES}/solver/core.py", line=9):
                rank.compute(400, line=1)
            rank.call("MPI_Comm_dup", line=2, ms=100)

    write(job, 2, program)
    text = job.text()
    assert text.startswith("Most to gain in the run") and job.summary()["findings"] == []
    assert "Its time is 50% in native code, 40% in the interpreter, 10% communicating.\n" in text
    assert re.search(r"50% factorise.*, 40% solver assemble, 10% MPI_Comm_dup\.\n", text)
    assert "Vectorising" not in text
    assert_fits(text)


@pytest.mark.parametrize(("interpreter_ms", "advised"), [(400, True), (20, False)])
def test_only_an_interpreted_line_is_to_be_vectorised(job, interpreter_ms, advised):
    def program(rank):
        rank.compute(interpreter_ms, line=3)
        rank.compute(1000 - interpreter_ms, line=3, native="multiply")

    write(job, 2, program)
    assert ("Vectorising it could save about 900 ms" in job.text()) == advised


def test_real_loop_over_elements_beside_sleeping_threads(job):
    program = """
        import threading, time
        import numpy as np
        def beat():
            while True:
                time.sleep(0.05)
        def energy(u):
            for i in range(len(u)): u[i] = u[i] * u[i]
        for _ in range(4):
            threading.Thread(target=beat, daemon=True).start()
        u = np.ones(100_000)
        until = time.thread_time() + 0.8
        while time.thread_time() < until:
            energy(u)
    """
    job.alone("py3.13", job.script(program))
    summary = job.summary("--ledger")
    assert_adds_up(job, summary)
    assert (summary["hot_lines"][0]["line"], summary["functions"][0]["name"]) == (8, "energy")
    text = job.text()
    assert re.search(r"app.py:8 for i in.*\n +It runs in the interpreter. Vectorising", text)
    assert_fits(text)


def test_real_line_that_is_blocked_on_a_pool(job):
    program = """
        import time
        from concurrent.futures import ProcessPoolExecutor
        def task():
            time.sleep(0.05)
        with ProcessPoolExecutor(2) as pool:
            for _ in range(12):
                pool.submit(task).result()
    """
    job.alone("py3.13", job.script(program))
    summary = job.summary("--ledger")
    assert_adds_up(job, summary)
    assert summary["hot_lines"][0]["line"] == 5
    (waiting,) = [line for line in summary["hot_lines"] if line["line"] == 8]
    assert waiting["leads_to"].endswith("blocked") and waiting["max_s"] > 0.4
    assert "outside the loop, Condition.wait" not in job.text()
    assert len({row["pid"] for row in summary["ledger"]}) == 3


def test_time_in_files_is_not_counted_again_by_its_samples(job):
    def program(rank):
        rank.compute(300, line=3)
        with rank.function("write", kind="io", called_at=4):
            rank.compute(700, line=4, state=BLOCKED)

    write(job, 2, program)
    # A real sample does not know of the call, which is recorded only after it has returned.
    with h5py.File(job.trace, "r+") as file:
        nodes, samples = file["nodes"], file["line_samples"]
        is_write = file["functions/name"][:][nodes["function"][:]] == b"write"
        nodes["site"][is_write] = samples["site"][1]
        samples["node"][:] = 0
    assert sums(job.summary("--ledger")["ledger"], "line", "class", rank=0) == pytest.approx(
        {(3, "interpreter"): 0.3, (4, "io"): 0.7}
    )
    assert "Its time is 100% in files.\n     Beneath it: 100% in files.\n" in job.text()
