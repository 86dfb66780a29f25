"""Waits in collective reads and writes."""

import pytest
from harness import measured

PROGRAM = """
import time
from mpi4py import MPI
world = MPI.COMM_WORLD
data = bytearray(64)
mode = MPI.MODE_CREATE | MPI.MODE_RDWR
file = MPI.File.Open(world, "field.bin", mode)
at = 64 * world.rank
def blocking(): file.Write_at_all(at, data)
def reading(): file.Read_at_all(at, data)
def ordered(): file.Write_ordered(data)
def nonblocking(): file.Iwrite_at_all(at, data).Wait()
def split_write(): file.Write_at_all_begin(at, data), file.Write_at_all_end(data)
def split_read(): file.Read_at_all_begin(at, data), file.Read_at_all_end(data)
def independent(): file.Write_at(at, data)
def solve(): time.sleep(0.15 * world.rank)
for access in blocking, reading, ordered, nonblocking, split_write, split_read, independent:
    solve()
    print(f"{access.__name__}{world.rank}={time.monotonic()}")
    access()
    world.Barrier()
file.Close()
"""


def test_every_form_of_collective_access_waits_for_the_late_rank(job):
    entered = measured(job.mpirun(2, job.script(PROGRAM)))
    summary = job.summary("--waits", "--per-rank")
    lines = PROGRAM.splitlines()
    waited_s = {}
    for wait in summary["waits"]:
        line = lines[wait["line"] - 1] if wait["line"] else ""
        if line.startswith("def ") and wait["kind"] == "wait_at_collective":
            form = line[4 : line.index("(")]
            waited_s[form] = waited_s.get(form, 0) + wait["time_s"][0]
    assert "independent" not in waited_s
    for form in "blocking", "reading", "ordered", "nonblocking", "split_write", "split_read":
        late_s = entered[f"{form}1"] - entered[f"{form}0"]
        assert late_s / 2 < waited_s[form] <= summary.seconds(form), form
    assert summary["matching"]["unmatched_collectives"] == 0
    cause = summary["causes"][0]
    assert (cause["name"], cause["rank"]) == ("solve", 1)
    all_late_s = sum(at_s if name.endswith("1") else -at_s for name, at_s in entered.items())
    assert cause["wait_s"] == pytest.approx(all_late_s, rel=0.2)
