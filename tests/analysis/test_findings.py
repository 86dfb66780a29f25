"""Findings name the right place, and agree with each other and with the rest of the summary."""

import re

import pytest
from harness import STACKS

PRELUDE = """import time
from mpi4py import MPI
world = MPI.COMM_WORLD
rank = world.rank
small = bytearray(8)
world.Barrier()
"""
PACKAGE = """
import time
from mpi4py import MPI
def save(seconds):
    encode(seconds)
def encode(seconds):
    time.sleep(seconds)
def main():
    MPI.COMM_WORLD.Barrier()
    save(0.5 * MPI.COMM_WORLD.rank)
    MPI.COMM_WORLD.Barrier()
def meet():
    MPI.COMM_WORLD.Barrier()
"""


def run(job, body, ranks=2):
    job.mpirun(ranks, job.script(PRELUDE + body))
    return job.summary("--waits", "--per-rank")


def line_of(body, text):
    lines = (PRELUDE + body).splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def of_kind(summary, kind):
    return [finding for finding in summary["findings"] if finding["kind"] == kind]


def install(job):
    folder = job.folder / "lib/site-packages"
    (folder / "store").mkdir(parents=True)
    (folder / "store/__init__.py").write_text(PACKAGE)
    (folder / "store/__main__.py").write_text("import store\nstore.main()\n")
    job.env["PYTHONPATH"] = str(folder)


def test_each_fault_has_its_own_site_and_waiters(job):
    body = """
def mesh():
    time.sleep(0.2 * (rank == 0))
def output():
    time.sleep(0.3 * (rank == 1))
for _ in range(2):
    mesh()
    world.Barrier()  # after mesh
    output()
    world.Allreduce(MPI.IN_PLACE, small, MPI.BOR)
"""
    found = {finding["name"]: finding for finding in run(job, body, 3)["findings"]}
    assert found["mesh"]["evidence"].startswith("Ranks 1-2 waited")
    assert found["output"]["evidence"].startswith("Ranks 0,2 waited")
    assert found["mesh"]["wait_line"]["line"] == line_of(body, "after mesh")
    assert found["output"]["wait_line"]["line"] == line_of(body, "Allreduce")


def test_delay_in_a_package_is_charged_to_the_caller(job):
    install(job)
    summary = run(job, "import store\ndef dump():\n    store.main()\ndump()")
    first = summary["findings"][0]
    assert (first["name"], first["rank"], first["wait_line"]["line"]) == ("dump", 1, 9)
    assert first["library"] == {"package": "store", "name": "encode"}
    assert "dump (app.py:8) > store encode." in first["evidence"]
    assert summary["verdict"]["function"] == "dump"


@pytest.mark.parametrize("start", ["module", "script"])
def test_installed_application_is_the_users_code(job, start):
    install(job)
    (job.folder / "bin").mkdir()
    script = job.script("import store\nstore.main()", "bin/store")
    job.mpirun(2, *(["-m", "store"] if start == "module" else ["-u", script]))
    first = job.summary()["findings"][0]
    assert (first["name"], first["library"], first["wait_line"]["line"]) == ("encode", None, 11)


def test_moving_imbalance_is_not_called_balanced(job):
    body = """
for turn in range(4):
    time.sleep(0.2 * (turn % 2 == rank))
    world.Allreduce(MPI.IN_PLACE, small, MPI.BOR)
"""
    assert of_kind(run(job, body), "moving_imbalance")
    text = job.text()
    assert "is balanced" not in text
    assert re.search(r" B +-  MPI_Allreduce", text), "a call that waited has no bandwidth"


def test_garbage_collection_is_not_shared_out(job):
    body = """
import gc
class Slow:
    __del__ = staticmethod(__import__("functools").partial(time.sleep, 0.5))
if rank:
    cycle = Slow()
    cycle.me = cycle
    del cycle
    gc.collect()
world.Barrier()
"""
    first = run(job, body)["findings"][0]
    assert first["name"] == "<garbage collection>"
    assert first["advice"].startswith("Making fewer objects")


def test_idle_master_is_no_fault(job):
    body = """
def work():
    time.sleep(0.3)
for _ in range(3):
    if rank:
        world.Recv(small, 0)
        work()
        world.Send(small, 0)
    else:
        [world.Send(small, worker) for worker in (1, 2)]
        [world.Recv(small, worker) for worker in (1, 2)]
"""
    assert run(job, body, 3)["findings"] == []


@pytest.mark.parametrize(("calls", "size", "found"), [(100_000, 16, True), (20, 1 << 20, False)])
def test_tiny_writes(job, calls, size, found):
    body = f"""
file = MPI.File.Open(world, "out.bin", MPI.MODE_CREATE | MPI.MODE_WRONLY)
row = bytes({size})
for i in range({calls}):
    file.Write_at((2 * i + rank) * {size}, row)
file.Close()
"""
    findings = of_kind(run(job, body), "tiny_io")
    assert [finding["line"] for finding in findings] == [line_of(body, "Write_at")] * found
    assert all("100000 tiny writes, of 16 B" in finding["evidence"] for finding in findings)


@pytest.mark.parametrize(
    ("calls", "work", "found"), [(300_000, "pass", True), (1500, "time.sleep(1e-4)", False)]
)
def test_small_collectives(job, calls, work, found):
    body = f"""
for _ in range({calls}):
    {work}
    world.Allreduce(MPI.IN_PLACE, small, MPI.BOR)
"""
    # One rank, since on a busy machine the time would go in waiting for the other's turn.
    findings = of_kind(run(job, body, 1), "small_collectives")
    assert [finding["line"] for finding in findings] == [line_of(body, "Allreduce")] * found


def test_too_many_threads_comes_before_the_waiting_that_it_causes(job):
    script = job.script("""
        import numpy
        from mpi4py import MPI
        matrix = numpy.ones((600, 600))
        for _ in range(20):
            matrix @ matrix
            MPI.COMM_WORLD.Barrier()
    """)
    stack = STACKS["wheels"]
    program = [*job.preload(), "OPENBLAS_NUM_THREADS=2", stack.python, script]
    job.run("taskset", "-c", "0,1", *stack.mpirun, "-np", 2, *program)
    kinds = [finding["kind"] for finding in job.summary()["findings"]]
    assert next(kind for kind in kinds if kind != "slow_imports") == "too_many_threads"


def test_low_efficiency_says_where_the_rest_went(job):
    summary = run(job, "rank or time.sleep(0.6)\nworld.Bcast(small)", 3)
    losses = {loss["kind"]: loss for loss in summary["losses"]}
    assert losses["waiting"]["share"] == pytest.approx(2 / 3, abs=0.12)
    total = sum(loss["share"] for loss in losses.values())
    assert total == pytest.approx(1 - summary["efficiency"]["parallel"], abs=0.001)
    assert re.search(r"\nThe rest: \d\d% waiting \(most in MPI_Bcast\)", job.text())


@pytest.mark.parametrize("late_s", [0.002, 0.032])
def test_long_sleeps_between_polls_delay_the_run(job, late_s):
    body = f"""
for step in range(20):
    if rank == step % 2:
        time.sleep({late_s})
        world.Send(small, 1 - rank)
    else:
        request = world.Irecv(small, 1 - rank)
        while not request.Test(): time.sleep(0.03)
"""
    summary = run(job, body)
    (finding,) = of_kind(summary, "slow_polling")
    assert "time.sleep(0.03)" in finding["user_line"]["source"]
    assert finding["saving_s"] == pytest.approx(summary["wall_s"] - 20 * late_s, abs=0.13)


@pytest.mark.parametrize(
    ("loop", "waits"),
    [
        ("while not request.Test(): time.sleep(0.005)", True),
        ("while not request.Test(): work()", False),
        ("while not request.Test(): sum(range(300000))", False),
        ("for _ in range(40): request.Test(), time.sleep(0.005)", False),
    ],
)
def test_sleeping_between_polls_is_waiting(job, loop, waits):
    body = f"""
def work():
    time.sleep(0.005)
def delay():
    time.sleep(0.6)
if rank:
    delay()
    world.Send(small, 0)
else:
    request = world.Irecv(small, 1)
    {loop}
    request.Wait()
"""
    summary = run(job, body)
    polling = sum(wait["time_s"][0] for wait in summary["waits"] if wait["kind"] == "polling")
    assert polling == pytest.approx(0.6 * waits, abs=0.1)
    assert ("between polls" in job.text()) == waits
    if waits:
        first = summary["findings"][0]
        assert (first["name"], first["rank"]) == ("delay", 1)
        assert first["wait_line"]["line"] == line_of(body, "request.Test")


def test_garbage_collection_on_every_rank(job):
    body = """
for _ in range(20):
    time.sleep(0.005)
    gc.collect()  # forced
    world.Barrier()
"""
    # Before MPI starts, since it takes the ranks different times.
    first_line = "import gc; kept = [[] for _ in range(500_000)]\n"
    job.mpirun(2, job.script(first_line + PRELUDE + body))
    summary = job.summary("--waits", "--per-rank")
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["user_line"]["line"]) == (
        "garbage_collection",
        line_of(body, "forced") + 1,
    )
    assert finding["saving_s"] == pytest.approx(summary["phases"][1]["time_s"] - 0.1, rel=0.2)


def test_tiny_writes_cost_time_in_the_library_that_makes_them(job):
    body = """
file = MPI.File.Open(MPI.COMM_SELF, f"out{rank}", MPI.MODE_CREATE | MPI.MODE_WRONLY)
for i in range(20000):
    file.Write_at(8 * i, bytes([sum(range(2000)) % 2]))
file.Close()
"""
    summary = run(job, body)
    first = summary["findings"][0]
    assert first["kind"] == "tiny_io"
    assert first["saving_s"] == pytest.approx(summary["wall_s"], rel=0.35)
