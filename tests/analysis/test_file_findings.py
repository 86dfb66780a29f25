"""Each way of using files badly is named, at the line that ends with `# here`."""

import pytest
from harness import measured, python, with_delay

PRELUDE = """import os, time
from mpi4py import MPI
world = MPI.COMM_WORLD
began = time.time()
file = os.open(f"out{world.rank}", os.O_CREAT | os.O_RDWR)
data = b"x" * (8 << 20)
world.Barrier()
until = time.time() + 0.5
"""
FAULTS = {
    "serial_io": """
while world.bcast(time.time() < until):
    if world.rank == 0:
        os.pwritev(file, [data], 0)  # here
    world.Barrier()
""",
    # This saving includes the line's sampled time, which only its function's exact time bounds.
    "tiny_io": """
def write_all():
    while time.time() < until:
        os.write(file, b"12345678")  # here
write_all()
""",
    "frequent_fsync": """
while time.time() < until or os.lseek(file, 0, os.SEEK_CUR) < 2_000_000:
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
    ending = 'print(f"run{world.rank}={time.time() - began}")'
    # One rank's writes into the page cache are all computing, which a busy machine would explain.
    slow_disk = with_delay("pwritev2", "100ms") if kind == "serial_io" else []
    times = measured(job.run(*slow_disk, *job.launch(2, job.script(text + ending))))
    finding = job.summary().finding(kind=kind)
    line = text[: text.index("# here")].count("\n") + 1
    assert finding["user_line"]["line"] == line, job.text()
    assert 0.03 < finding["saving_s"] <= max(times.values())


@pytest.mark.parametrize(
    ("kind", "system_call", "call", "share"),
    [
        ("frequent_fsync", "fsync", "os.fsync(file)", 11 / 12),
        ("shared_reads", "preadv2", "os.preadv(file, [buffer], 0)", 1 / 2),
    ],
)
def test_the_saving_is_a_share_of_the_calls_time(job, kind, system_call, call, share):
    (job.folder / "input").write_bytes(bytes(1 << 20))
    script = job.script(f"""
        import os, time
        from mpi4py import MPI
        file, buffer = os.open("input", os.O_RDONLY), bytearray(1 << 20)
        start = time.perf_counter()
        for _ in range(12):
            {call}
        seconds = MPI.COMM_WORLD.reduce(time.perf_counter() - start, MPI.MAX)
        print(seconds or "", end="")
    """)
    seconds = float(job.run(*with_delay(system_call, "50ms"), *job.launch(2, script)).stdout)
    (finding,) = [f for f in job.summary()["findings"] if f["kind"] == kind]
    assert 0.6 * share <= finding["saving_s"] <= seconds * share


def test_imports_that_search_a_long_path(job):
    for i in range(40):
        job.script("", f"part{i}.py")
        (job.folder / f"folder{i}").mkdir()
    script = job.script(f"""import sys, time
sys.path[:0] = [f"folder{{i}}" for i in range(40)]
start = time.perf_counter()
import {", ".join(f"part{i}" for i in range(40))}
print(time.perf_counter() - start)
""")
    slow = with_delay("%%stat", "500us")
    seconds = float(job.run(*slow, *job.preload(), python("py3.11"), script).stdout)
    finding = job.summary().finding(kind="metadata_storm")
    assert finding["user_line"]["line"] == 4, job.text()
    assert "to import modules" in finding["evidence"]
    assert 40 * 40 * 500e-6 <= finding["saving_s"] <= seconds


def test_ranks_that_write_large_pieces_alike_have_no_fault(job):
    job.mpirun(2, job.script(PRELUDE + "while time.time() < until: os.pwrite(file, data, 0)"))
    assert not {finding["kind"] for finding in job.summary()["findings"]} & set(FAULTS)
