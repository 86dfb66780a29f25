"""Findings name the right place, and agree with each other and with the rest of the summary."""

import re

import pytest
from harness import STACKS, between, measured
from made_up import PACKAGES, at_every_size, at_sizes_from, exactly, summarise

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
    return run_and_measure(job, body, ranks)[0]


def run_and_measure(job, body, ranks=2):
    """Returns the summary, and the times that the program printed."""
    times = measured(job.mpirun(ranks, job.script(PRELUDE + body)))
    return job.summary("--waits", "--per-rank"), times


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


@at_sizes_from(3)
def test_each_fault_has_its_own_site_and_waiters(job, size):
    def program(rank):
        for _ in range(2):
            with rank.function("mesh", line=10, called_at=2):
                rank.sleep(200 * (rank.number == 0), line=11)
            rank.barrier(line=3)
            with rank.function("output", line=20, called_at=4):
                rank.sleep(300 * (rank.number == 1), line=21)
            rank.allreduce(line=5)

    output, mesh = summarise(job, size, program)["findings"]
    assert (mesh["name"], mesh["wait_line"]["line"]) == ("mesh", 3)
    assert (output["name"], output["wait_line"]["line"]) == ("output", 5)
    assert mesh["evidence"].startswith(f"Ranks 1-{size - 1} waited")
    assert output["evidence"].startswith(f"Ranks 0,2{f'-{size - 1}' * (size > 3)} waited")
    assert [output["saving_s"], mesh["saving_s"]] == exactly([0.6, 0.4])


def in_store(rank, name, called_at):
    """A function of an installed package."""
    return rank.function(
        name, file=f"{PACKAGES}/store/__init__.py", called_at=called_at, module="store"
    )


@at_every_size
def test_delay_in_a_package_is_charged_to_the_caller(job, size):
    def program(rank):
        with rank.function("dump", line=8, called_at=10), in_store(rank, "main", 9):
            with in_store(rank, "save", 30), in_store(rank, "encode", 31):
                rank.sleep(500 * (rank.number == 1), line=32)
            rank.barrier(line=33)

    summary = summarise(job, size, program)
    (first,) = summary["findings"]
    assert (first["name"], first["rank"], first["wait_line"]["line"]) == ("dump", 1, 9)
    assert first["library"] == {"package": "store", "name": "encode"}
    assert first["saving_s"] == exactly(0.5)
    assert "dump (app.py:8) > store encode." in first["evidence"]
    assert summary["verdict"]["function"] == "dump"


@pytest.mark.parametrize("start", ["module", "script"])
def test_installed_application_is_the_users_code(job, start):
    install(job)
    (job.folder / "bin").mkdir()
    script = job.script("import store\nstore.main()", "bin/store")
    job.mpirun(2, *(["-m", "store"] if start == "module" else ["-u", script]))
    finding = job.summary().finding(name="encode")
    assert (finding["library"], finding["wait_line"]["line"]) == (None, 11)


@at_every_size
def test_moving_imbalance_is_not_called_balanced(job, size):
    def program(rank):
        for turn in range(4):
            rank.sleep(200 * (turn % 2 == rank.number % 2), line=2)
            rank.allreduce(line=3)

    (finding,) = summarise(job, size, program, latency_ms=1e-4)["findings"]
    assert (finding["kind"], finding["balancing_saves_s"]) == ("moving_imbalance", exactly(0.4))
    text = job.text()
    assert "is balanced" not in text
    assert re.search(r"B +-  MPI_Allreduce", text), "a call that waited has no bandwidth"


@at_every_size
def test_garbage_collection_is_not_shared_out(job, size):
    def program(rank):
        if rank.number == 1:
            with rank.function("<garbage collection>", 0, "", called_at=2, module="gc"):
                rank.compute(500)
        rank.barrier(line=3)

    (first,) = summarise(job, size, program)["findings"]
    assert (first["name"], first["saving_s"]) == ("<garbage collection>", exactly(0.5))
    assert first["advice"].startswith("Making fewer objects")


@at_sizes_from(3)
def test_workers_are_not_blamed_for_an_idle_master(job, size):
    def program(rank):
        for _ in range(3):
            if rank.number:
                rank.recv(0, line=2)
                with rank.function("work", line=10, called_at=3):
                    rank.compute(300, line=11)
                rank.send(0, line=4)
            else:
                for worker in range(1, size):
                    rank.send(worker, line=5)
                for worker in range(1, size):
                    rank.recv(worker, line=6)

    assert {f["kind"] for f in summarise(job, size, program)["findings"]} <= {"idle_master"}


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


@pytest.mark.parametrize(("work_ms", "found"), [(0.001, True), (0.1, False)])
def test_small_collectives(job, work_ms, found):
    def program(rank):
        for _ in range(5000):
            rank.compute(work_ms)
            rank.allreduce(line=3)

    findings = summarise(job, 2, program, latency_ms=0.01)["findings"]
    assert [(f["kind"], f["line"]) for f in findings] == [("small_collectives", 3)] * found
    # One call would remain, and the line's own time may be that of making the calls.
    assert all(0.04999 <= finding["saving_s"] <= 0.055 for finding in findings)


@pytest.mark.long
def test_too_many_threads_comes_before_the_waiting_that_it_causes(job):
    """It needs two idle cores. test_machine.py has it on a made-up trace."""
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


@at_sizes_from(3)
def test_low_efficiency_says_where_the_rest_went(job, size):
    def program(rank):
        rank.compute(600 * (rank.number == 0), line=2)
        rank.bcast(line=3)

    summary = summarise(job, size, program)
    losses = {loss["kind"]: loss["share"] for loss in summary["losses"]}
    assert losses["waiting"] == exactly(1 - 1 / size)
    assert sum(losses.values()) == exactly(1 - summary["efficiency"]["parallel"])
    assert re.search(r"\nThe rest: \d+% waiting \(most in MPI_Bcast\)", job.text())


@at_every_size
@pytest.mark.parametrize("late_ms", [2, 32])
def test_long_sleeps_between_polls_delay_the_run(job, size, late_ms):
    def program(rank):
        for step in range(8):
            partner = rank.number ^ 1
            if rank.number % 2 == step % 2:
                rank.sleep(late_ms, line=2)
                rank.send(partner, line=3)
            else:
                rank.poll(rank.irecv(partner, line=4), every_ms=30, line=5)

    summary = summarise(job, size, program, call_ms=1e-5)
    (finding,) = of_kind(summary, "slow_polling")
    assert finding["user_line"]["line"] == 5
    assert finding["saving_s"] == exactly(summary["wall_s"] - 8 * late_ms / 1000)


POLLING = """
import os
def work():
    sum(range(300000))
def delay():
    while not os.path.exists("ready"): time.sleep(0.002)
    time.sleep(0.6)
def awake_s():
    with open("/proc/thread-self/schedstat") as counts:
        return sum(map(int, counts.read().split()[:2])) / 1e9
if rank:
    delay()
    world.Send(small, 0)
else:
    request = world.Irecv(small, 1)
    {before}
    open("ready", "w").close()
    began, awake_before_s = time.monotonic(), awake_s()
    {loop}
    print(f"looped={{time.monotonic() - began}} awake={{awake_s() - awake_before_s}}")
    request.Wait()
"""


def polling_s(summary):
    return sum(wait["time_s"][0] for wait in summary["waits"] if wait["kind"] == "polling")


def test_sleeping_between_polls_is_waiting(job):
    job.ranks_rest = False  # A rank would sleep within its polls too.
    body = POLLING.format(before="", loop="while not request.Test(): time.sleep(0.005)")
    summary, times = run_and_measure(job, body)
    # The time that the loop spends on a core, or in the queue for one, is not sleep.
    asleep_s = times["looped"] - times["awake"]
    assert polling_s(summary) == between(asleep_s - 0.1, times["looped"] + 0.1)
    finding = summary.finding(name="delay", rank=1)
    assert finding["wait_line"]["line"] == line_of(body, "request.Test")


@pytest.mark.parametrize(
    ("before", "loop"),
    [
        ("", "while not request.Test(): work()"),
        ("", "while not request.Test(): sum(range(300000))"),
        ("for _ in range(40): request.Test(), time.sleep(0.005)", ""),
    ],
    ids=["a function works", "the line works", "no poll succeeds"],
)
def test_other_time_between_polls_is_not_waiting(job, before, loop):
    job.ranks_rest = False  # A rank would sleep within its polls too.
    assert polling_s(run(job, POLLING.format(before=before, loop=loop))) < 0.1


@at_every_size
def test_garbage_collection_on_every_rank(job, size):
    def program(rank):
        for _ in range(20):
            rank.sleep(5, line=2)
            with rank.function("<garbage collection>", 0, "", called_at=3, module="gc"):
                rank.compute(20)
            rank.barrier(line=4)

    (finding,) = summarise(job, size, program)["findings"]
    assert (finding["kind"], finding["saving_s"]) == ("garbage_collection", exactly(0.4))


def test_garbage_collection_is_found_at_its_line(job):
    body = """
import gc
gc.disable()
kept = [[] for _ in range(500_000)]
for _ in range(20):
    time.sleep(0.005)
    began = time.monotonic()
    gc.collect()  # forced
    print(f"collected={time.monotonic() - began}")
    world.Barrier()
"""
    summary, times = run_and_measure(job, body, ranks=1)
    finding = summary.finding(kind="garbage_collection")
    assert finding["user_line"]["line"] == line_of(body, "forced")
    assert finding["saving_s"] == pytest.approx(times["collected"], rel=0.2)


def test_tiny_writes_cost_time_in_the_library_that_makes_them(job):
    body = """
file = MPI.File.Open(MPI.COMM_SELF, "out", MPI.MODE_CREATE | MPI.MODE_WRONLY)
began_computing = time.thread_time()
for i in range(20000):
    file.Write_at(8 * i, bytes([sum(range(2000)) % 2]))
print(f"computed={time.thread_time() - began_computing}")
file.Close()
"""
    summary, times = run_and_measure(job, body, ranks=1)
    saving_s = summary.finding(kind="tiny_io")["saving_s"]
    assert saving_s == between(0.65 * times["computed"], summary["wall_s"])


@pytest.mark.parametrize(("queued_ms", "uncertain"), [(0, False), (700, True)])
def test_a_busy_machine_makes_a_finding_less_certain(job, queued_ms, uncertain):
    """Rank 1 takes 1.5 s in place of 0.4 s, and waiting for a core explains 0.7 s of that."""

    def program(rank):
        for _ in range(10):
            with rank.function("solve", line=10, called_at=2):
                rank.compute(150 if rank.number else 40, line=11)
            rank.allreduce(line=3)
        lost_ns = queued_ms * rank.number * 10**6
        rank.set(running_ns=15 * 10**8 - lost_ns, queued_ns=lost_ns, off_core_ns=lost_ns)

    findings = summarise(job, 2, program)["findings"]
    (finding,) = [finding for finding in findings if finding["kind"] == "imbalance"]
    assert (finding["name"], finding["uncertain"]) == ("solve", uncertain)
    assert ("less certain" in finding["advice"]) == uncertain
