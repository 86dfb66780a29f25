"""Nonblocking and asynchronous I/O counts the bytes that really moved, once."""

import pytest
from harness import compiled
from test_files import SUMS, files_of


@pytest.mark.parametrize("flags", [(), ("-D_FILE_OFFSET_BITS=64",)])
def test_posix_requests_and_splice(job, flags):
    job.mpirun(1, compiled("async_io.c", *flags, "-lrt"))
    files = files_of(job)
    assert {name: [file["total"][s] for s in SUMS] for name, file in files.items()} == {
        "short": [1, 100, 2, 100],
        "listed": [2, 40, 2, 21],
        "many": [0, 0, 3000, 30_000],
        "signalled": [0, 0, 1, 55],
        "spliced": [0, 0, 1, 20],
        "never_asked": [0, 0, 0, 0],
    }
    assert files["short"]["total"]["syncs"] == 1
    assert "\n1 calls on files are not counted" in job.text("--io")


@pytest.mark.parametrize("stack", ["conda", "mpich5", "openmpi4", "openmpi5"])
def test_nonblocking_and_split_mpi_io(job, stack):
    script = job.script("""
        from mpi4py import MPI
        SIZE = 100_000
        block, at = bytearray(SIZE), MPI.COMM_WORLD.rank * SIZE
        def poll(request):
            while not request.Test():
                pass
        ways = {
            "waited": lambda f: (f.Iwrite_at(at, block).Wait(), f.Iread_at(at, block).Wait()),
            "polled": lambda f: (poll(f.Iwrite_at(at, block)), poll(f.Iread_at(at, block))),
            "all": lambda f: (f.Iwrite_at_all(at, block).Wait(), f.Iread_at_all(at, block).Wait()),
            "split": lambda f: (f.Write_at_all_begin(at, block), f.Write_at_all_end(block),
                                f.Read_at_all_begin(at, block), f.Read_at_all_end(block)),
        }
        for name, way in ways.items():
            file = MPI.File.Open(MPI.COMM_WORLD, name, MPI.MODE_CREATE | MPI.MODE_RDWR)
            way(file)
            file.Close()
        file = MPI.File.Open(MPI.COMM_WORLD, "interleaved", MPI.MODE_CREATE | MPI.MODE_RDWR)
        pieces = MPI.BYTE.Create_vector(100, 1000, 2000).Commit()
        file.Set_view(MPI.COMM_WORLD.rank * 1000, MPI.BYTE, pieces)
        MPI.Request.Waitall([file.Iwrite_at_all(0, block)])
        file.Sync(), MPI.COMM_WORLD.Barrier(), file.Sync()
        MPI.Request.Waitall([file.Iread_at_all(0, block)])
        file.Close()
    """)
    job.mpirun(2, script, stack=stack)
    files = files_of(job)
    names = ("waited", "polled", "all", "split", "interleaved")
    moved = {n: [files[n]["total"][s] for s in ("written_bytes", "read_bytes")] for n in names}
    assert moved == {name: [200_000, 200_000] for name in names}
    assert "not counted" not in job.text("--io")
    assert "write" not in job.summary().names()
