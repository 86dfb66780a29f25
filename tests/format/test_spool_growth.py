"""Spools as a later mpyprof may write them, without a new version."""

import struct

from harness import said

PROGRAM = "import mpyprof\ndef leaf(): pass\nfor _ in range(7): leaf()\nmpyprof.mark('m')\n"
USED_BYTES = 12  # an offset in the header
CHUNK_TRACK, UNKNOWN = 2, 99


def test_unknown_chunks_and_track_roles_are_passed_over(job):
    job.mpirun(1, job.script(f"from mpi4py import MPI\n{PROGRAM}"), COLLECT="later")
    (state,) = job.spools()[0].glob("*.state")
    data = bytearray(state.read_bytes())
    (used,) = struct.unpack_from("I", data, USED_BYTES)
    # The track is longer than today's, and any of its words, read as its role, is unknown.
    more = struct.pack("4I16s", UNKNOWN, 16, 0, 0, b"\xff" * 16)
    more += struct.pack("4I128I", CHUNK_TRACK, 512, 1000, 0, *[UNKNOWN] * 128)
    data[used : used + len(more)] = more
    struct.pack_into("I", data, USED_BYTES, used + len(more))
    state.write_bytes(data)
    assert said(job.run("mpyprof-recover", job.spools()[0])) == []
    summary = job.summary()
    assert (summary["complete"], summary.calls("leaf")) == (True, [7])
