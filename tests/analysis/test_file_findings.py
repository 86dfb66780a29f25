"""Each way of using files badly is named, at the line that ends with `# here`."""

import pytest

PRELUDE = """import os, time
from mpi4py import MPI
world = MPI.COMM_WORLD
file = os.open(f"out{world.rank}", os.O_CREAT | os.O_RDWR)
data = b"x" * (8 << 20)
world.Barrier()
until = time.time() + 0.5
"""
FAULTS = {
    "serial_io": """
while world.bcast(time.time() < until):
    if world.rank == 0:
        os.pwrite(file, data, 0)  # here
    world.Barrier()
""",
    "tiny_io": """
while time.time() < until:
    os.write(file, b"12345678")  # here
""",
    "frequent_fsync": """
while time.time() < until:
    os.write(file, data[:100_000])
    os.fsync(file)  # here
""",
    "metadata_storm": """
while time.time() < until:
    os.close(os.open("app.py", os.O_RDONLY))  # here
""",
    "shared_reads": """
file, buffer = os.open("input", os.O_RDONLY), bytearray(8 << 20)
while time.time() < until:
    os.preadv(file, [buffer], 0)  # here
""",
}


@pytest.mark.parametrize("kind", FAULTS)
def test_fault(job, kind):
    (job.folder / "input").write_bytes(bytes(8 << 20))
    text = PRELUDE + FAULTS[kind]
    job.mpirun(2, job.script(text))
    summary = job.summary()
    finding = summary["findings"][0]
    line = text[: text.index("# here")].count("\n") + 1
    assert (finding["kind"], finding["user_line"]["line"]) == (kind, line), job.text()
    assert 0.03 < finding["saving_s"] < 0.7


def test_ranks_that_write_large_pieces_alike_have_no_fault(job):
    job.mpirun(2, job.script(PRELUDE + "while time.time() < until: os.pwrite(file, data, 0)"))
    assert not {finding["kind"] for finding in job.summary()["findings"]} & set(FAULTS)
