"""Timelines that are long enough to be compressed, and in which most calls repeat earlier ones."""

import zlib

import h5py
import numpy as np
import pytest
from harness import BUILD, TOP, built

CALLS, LONG_CALL = 200_000, 150_001
PROGRAM = f"""
    import time
    from mpi4py import MPI
    world, room = MPI.COMM_WORLD, bytearray(400)
    for i in range({CALLS}):
        size, tag = i // 700, i % 3
        if i == {LONG_CALL} and world.rank == 1:
            world.Probe(0, tag)  # Rank 0 is in its call from now on.
            time.sleep(2.2)
        other = 1 - world.rank if i % 50 == 1 else world.rank
        world.Sendrecv(bytes(size), other, tag, room, other, tag)
"""


def test_zlib_reads_what_the_encoder_writes(job):
    sources = ["tests/unit/deflate_round_trip.c", "collector/deflate.c"]
    flags = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-D_GNU_SOURCE", f"-I{TOP}", f"-I{BUILD}"]
    libraries = job.run("pkg-config", "--cflags", "--libs", "hdf5-serial", "libisal", "zlib").stdout
    program = built("round_trip", "cc", *flags, *(TOP / s for s in sources), *libraries.split())
    assert job.run(program).stderr == ""


@pytest.mark.parametrize("writer", ["parallel", "serial"])
def test_every_row_is_right(job, writer):
    job.mpirun(2, job.script(PROGRAM), WRITER=writer, MODE="mpi")
    with h5py.File(job.trace) as trace:
        # ISA-L has done the work, since zlib would have written these very bytes.
        _, chunk = trace["timeline/start_ns"].id.read_direct_chunk((0,))
        assert chunk != zlib.compress(zlib.decompress(chunk), 1)
        of_rank_0 = {
            f"{table}/{name}": column[: trace["index"][table][1]]
            for table in ("timeline", "operations", "envelopes")
            for name, column in trace[table].items()
        }
    exchanges = of_rank_0["timeline/operations"] == 2
    starts, durations = (of_rank_0[f"timeline/{c}_ns"][exchanges] for c in ("start", "duration"))
    assert len(starts) == CALLS and np.all(starts[1:] >= (starts + durations)[:-1])
    # It is the only one that needs 8 bytes.
    assert durations.argmax() == LONG_CALL and durations.max() > 2**31
    of_exchanges = np.repeat(exchanges, of_rank_0["timeline/operations"])
    envelopes = of_rank_0["operations/envelope"][of_exchanges]
    i = np.repeat(np.arange(CALLS), 2)
    for name, values in (("bytes", i // 700), ("tag", i % 3), ("peer", i % 50 == 1)):
        assert np.array_equal(of_rank_0[f"envelopes/{name}"][envelopes], values)
