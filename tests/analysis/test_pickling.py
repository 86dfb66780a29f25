"""Pickling is claimed only where something is pickled."""

import pytest

PRELUDE = """
import numpy
from mpi4py import MPI
world = MPI.COMM_WORLD
flag, field = numpy.zeros(1), numpy.ones(2_000_000)
"""


def pickling(job, body):
    job.mpirun(2, job.script(PRELUDE + body))
    return [each for each in job.summary()["findings"] if each["kind"] == "pickling"]


def test_buffers_that_travel_as_pickles_do_are_not_pickled(job):
    body = """
for _ in range(8):
    for buffer in flag, field: world.Allreduce(MPI.IN_PLACE, buffer, MPI.MAX)
    for buffer in flag, field: world.Bcast(buffer)
    world.Mprobe().Recv(field) if world.rank else world.Send(field, 1)
"""
    assert not pickling(job, body)


@pytest.mark.parametrize("call", ["world.send", "post"])
def test_a_master_that_pickles_the_same_data_is_told_to_send_it_once(job, call):
    body = f"""
post = world.send
for task in range(12):
    if world.rank:
        world.recv()
    else:
        {call}((task, field), 1)
"""
    (finding,) = pickling(job, body)
    assert finding["rank"] == 0
    assert finding["user_line"]["source"] == f"{call}((task, field), 1)"
    assert "16.0 MB again and again, 192 MB in all" in finding["evidence"]
    assert "sending it once" in finding["advice"]
