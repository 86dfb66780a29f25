"""What part of the time between polls is waiting."""

import pytest
from harness import measured

PRELUDE = """
import asyncio, time
from mpi4py import MPI
world = MPI.COMM_WORLD
def transform():
    time.sleep(0.06 if world.rank else 0.005)
world.Barrier()
"""
LOOPS = {
    "event loop": """
async def receive():
    began = time.monotonic()
    while not world.iprobe(1):
        await asyncio.sleep(0.002)
    print(f"polled={time.monotonic() - began}")
    return world.recv(source=1)
async def main():
    for step in range(10):
        transform()
        world.send(step, 0) if world.rank else await receive()
asyncio.run(main())
""",
    "helpers": """
def is_ready():
    return world.iprobe(1)
def nap():
    time.sleep(0.002)
for step in range(10):
    transform()
    began = time.monotonic()
    while not world.rank and not is_ready():
        nap()
    world.rank or print(f"polled={time.monotonic() - began}")
    world.send(step, 0) if world.rank else world.recv(source=1)
""",
}


def run(job, body):
    job.ranks_rest = False  # A rank would sleep within its polls too.
    times = measured(job.mpirun(2, job.script(PRELUDE + body)))
    summary = job.summary("--waits", "--per-rank")
    polling_s = sum(wait["time_s"][0] for wait in summary["waits"] if wait["kind"] == "polling")
    return times, summary, polling_s


@pytest.mark.parametrize("loop", LOOPS)
def test_a_rank_that_polls_indirectly_is_waiting(job, loop):
    times, summary, polling_s = run(job, LOOPS[loop])
    assert polling_s == pytest.approx(times["polled"], rel=0.3)
    assert (summary["causes"][0]["name"], summary["causes"][0]["rank"]) == ("transform", 1)
    first = summary["per_rank"][0]
    meeting_s = summary.seconds("MPI_Barrier")
    assert first["useful_s"] == pytest.approx(first["wall_s"] - meeting_s - polling_s, abs=0.05)
    assert summary["efficiency"]["load_balance"] < 0.75
    assert summary["phases"][1]["steps"] == 10


def test_work_between_polls_is_not_waiting(job):
    body = """
def overlap(request):
    slept_s = 0
    while not request.Test():
        end = time.perf_counter() + 0.017
        while time.perf_counter() < end: pass
        time.sleep(0.006)
        slept_s += time.perf_counter() - end
    print(f"slept={slept_s}")
if world.rank:
    time.sleep(1.5)
    world.Send(bytes(8), 0)
else:
    overlap(world.Irecv(bytearray(8), 1))
"""
    times, summary, polling_s = run(job, body)
    # The program also counts its wait for a core after each sleep, and the samples do not.
    assert 0.1 < polling_s < times["slept"] + 0.25
    assert summary["causes"][0]["wait_s"] == pytest.approx(polling_s, abs=0.1)
