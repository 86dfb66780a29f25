"""Calls and bytes by file and by line equal what was planted, and what strace counts."""

import collections
import csv
import io
import json
import re

import pytest
from harness import ENV, PREFIX, STACKS, compiled, python, resting, with_delay
from own_times import ONE_PYTHON_A_HOOK

SUMS = ("reads", "read_bytes", "writes", "written_bytes")
WRITERS = """
import h5py, numpy
def plain():
    with open("plain.dat", "wb") as file:
        for _ in range(10):
            file.write(bytes(100_000))
plain()
open("plain.dat", "rb").read()
numpy.save(open("array.dat", "wb"), numpy.ones(50_000))
numpy.load("array.dat")
with h5py.File("fields.dat", "w") as file:
    file["u"] = numpy.ones(70_000)
h5py.File("fields.dat")["u"][:]
"""


def files_of(job, **options):
    """The files in the job's folder, by name."""
    found = job.summary("--io", "--per-rank", **options)["files"]
    inside = f"{job.folder}/"
    return {f["path"].removeprefix(inside): f for f in found if f["path"].startswith(inside)}


def as_strace_counts(job, *command):
    """Runs a job, and returns both accounts of its `.dat` files."""
    calls = "read,write,pread64,pwrite64,readv,writev,preadv,pwritev"
    job.run("strace", "-ffqy", "-s0", f"-etrace={calls}", "-o", "calls", *command)
    counted = collections.defaultdict(lambda: [0] * 4)
    for log in job.folder.glob("calls.*"):
        pattern = r"^p?(read|write)\w*\(\d+<.*/(\w+\.dat)>.* = (\d+)$"
        for call, name, size in re.findall(pattern, log.read_text(), re.M):
            counted[name][2 * (call == "write")] += 1
            counted[name][2 * (call == "write") + 1] += int(size)
    ours = {n: [f["total"][s] for s in SUMS] for n, f in files_of(job).items() if ".dat" in n}
    return ours, counted


def test_python_numpy_and_h5py(job):
    ours, counted = as_strace_counts(job, *job.preload(), python("py3.11"), job.script(WRITERS))
    assert ours == counted
    assert ours["plain.dat"][1:] == [1_000_000, 10, 1_000_000]
    assert ours["array.dat"][3] == 400_128
    assert ours["fields.dat"][3] > 560_000
    summary = job.summary("--io", "--tree")
    lines = {row["line"]: row for row in summary["file_lines"] if "app.py" in (row["file"] or "")}
    assert (lines[6]["function"], lines[6]["total"]["writes"]) == ("plain", 10)
    assert lines[9]["total"]["written_bytes"] == 400_128
    assert ("<module>", "plain", "write") in summary.paths()
    assert summary.function("write")["kind"] == "io"
    summary.assert_tree_adds_up()


def test_netcdf(job):
    script = job.script("""
        import netCDF4
        with netCDF4.Dataset("classic.dat", "w", format="NETCDF3_64BIT_OFFSET") as file:
            file.createVariable("u", "f8", file.createDimension("x", 90_000).name)[:] = 1
        with netCDF4.Dataset("layered.dat", "w", format="NETCDF4") as file:
            file.createVariable("u", "f8", file.createDimension("x", 90_000).name)[:] = 1
        for name in ("classic.dat", "layered.dat"):
            assert netCDF4.Dataset(name)["u"][:].sum() == 90_000
    """)
    ours, counted = as_strace_counts(job, *job.preload(), "/usr/bin/python3", script)
    assert ours == counted
    assert min(ours["classic.dat"][1::2] + ours["layered.dat"][1::2]) >= 720_000


def test_fortran(job):
    program = compiled("writes_files.f90", compiler="mpif90.mpich")
    ours, counted = as_strace_counts(job, *job.launch(1, program))
    assert ours == counted
    assert (ours["field.dat"][1::2], ours["table.dat"][3]) == ([800_000] * 2, 50_000)


def test_parallel_h5py_counts_once(job):
    script = job.script("""
        import h5py, numpy
        from mpi4py import MPI
        with h5py.File("shared.dat", "w", driver="mpio", comm=MPI.COMM_WORLD) as file:
            file.create_dataset("u", (2, 100_000), "f8")[MPI.COMM_WORLD.rank] = numpy.ones(100_000)
    """)
    program = [*job.preload(resting()), python("h5py-mpich"), script]
    ours, counted = as_strace_counts(job, ENV / "h5py-mpich/bin/mpirun", "-np", 2, *program)
    assert ours["shared.dat"] == counted["shared.dat"]
    assert 1_600_000 < ours["shared.dat"][3] < 1_610_000
    assert "write" not in job.summary().names()


@pytest.mark.parametrize("stack", ["debian", "openmpi5"])
def test_what_is_no_file_of_the_program_is_left_out(job, stack):
    script = job.script("""
        import os, socket
        from mpi4py import MPI
        for _ in range(100):
            MPI.COMM_WORLD.allreduce(bytes(100_000))
        near, far = socket.socketpair()
        os.write(near.fileno(), b"x")
        os.write(os.pipe()[1], b"x")
        open("/dev/null", "w").write("x")
        print("x")
    """)
    job.mpirun(2, script, stack=stack)
    assert [f["path"] for f in job.summary("--io")["files"] if f["total"]["writes"]] == []


@pytest.mark.parametrize("flags", [(), ("-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")])
def test_awkward_uses_go_as_without_us(job, flags):
    program = compiled("odd_files.c", "-pthread", *flags)
    plain = job.run(*STACKS["debian"].mpirun, "-np", 1, program).stdout
    assert "count: 50" in plain
    assert job.mpirun(1, program).stdout == plain
    files = {name: file["total"] for name, file in files_of(job).items()}
    written = {"short": 10, "first": 1, "second": 320, "from": 300, "stream": 10_000, "parent": 5}
    assert {name: files[name]["written_bytes"] for name in written} == written
    assert [files["from"][key] for key in ("read_bytes", "mapped_bytes", "syncs")] == [357, 300, 1]
    assert [f["written_bytes"] for name, f in files.items() if name.startswith("to")] == [57]
    text = job.text("--io", "--top", 1000)
    assert "to\\xff\\x0a\\x1b" in text
    assert "from [mapped]" in text
    assert files["log"]["writes"] == (job.folder / "log").stat().st_size >= 1000
    assert "not counted" not in text


@pytest.mark.parametrize("interpreter", ONE_PYTHON_A_HOOK)
def test_threads_and_children_have_their_lines(job, interpreter):
    script = job.script("""
        import multiprocessing, threading
        def save(name):
            with open(name, "wb", buffering=0) as file:
                file.write(bytes(1000))
        if __name__ == "__main__":
            workers = [threading.Thread(target=save, args=["thread"])]
            for method in ("fork", "spawn"):
                workers.append(multiprocessing.get_context(method).Process(target=save, args=[method]))
            for worker in workers:
                worker.start()
                worker.join()
    """)
    job.alone(interpreter, script)
    files = files_of(job)
    assert [files[name]["written_bytes"] for name in ("thread", "fork", "spawn")] == [[1000]] * 3
    lines = job.summary("--io")["file_lines"]
    assert [(r["line"], r["total"]["writes"]) for r in lines if r["total"]["writes"]] == [(5, 3)]


def test_a_million_names_fold_by_folder(job):
    script = job.script("""
        import os
        os.mkdir("real")
        for i in range(10_000):
            os.close(os.open(f"real/{i}", os.O_CREAT))
        for i in range(1_000_000):
            os.access(f"absent/{i % 5000}/{i}", os.R_OK)
    """)
    job.alone("py3.13", script, TIMELINE_MB=1)
    files = files_of(job)
    assert len(files) < 5400
    assert sum(f["total"]["opens"] for name, f in files.items() if "real/" in name) == 10_000
    assert sum(f["total"]["stats"] for name, f in files.items() if "absent/" in name) == 10**6
    assert job.summary()["per_rank"][0]["peak_memory_bytes"] < 40 << 20


def test_it_can_be_turned_off(job):
    job.alone("py3.11", job.script(WRITERS), IO=0)
    summary = job.summary("--io")
    assert (summary["files"], summary["per_rank"][0]["io_s"]) == ([], None)
    assert "write" not in {f["name"] for f in summary["functions"] if f["kind"] == "io"}


def test_every_reader_has_it(job):
    script = job.script("""
        import sys
        kept = b"x" * (int(sys.argv[1]) << 20)
        with open("=big", "wb") as file:
            file.write(kept)
    """)
    job.alone("py3.11", script, 1, OUTPUT="small.h5")
    # The page cache may take the write too quickly for the summary to give I/O a column.
    job.run(*with_delay("write", "200ms"), *job.preload(), python("py3.11"), script, 100)
    rank = job.summary()["per_rank"][0]
    assert 0 < rank["io_s"] < rank["useful_s"]
    assert "= I/O" in job.text()

    def table(option):
        return list(csv.DictReader(io.StringIO(job.text("--csv", option))))

    assert table("--io")[0]["written_bytes"] == str(100 << 20)
    assert table("--memory")[0]["line"] == "3"
    frames = f"""
import sys; sys.path += map(str, __import__("pathlib").Path("{PREFIX}").glob("**/mpyprof/.."))
import mpyprof
trace = mpyprof.open("trace.h5")
print(*trace.files.nlargest(1, "written_bytes")[["line", "written_bytes"]].iloc[0])
print(trace.memory_lines.nlargest(1, "grown_bytes").line.item(), trace.memory.resident_bytes.max() > 1e8)
"""
    assert job.run(python("py3.11"), "-c", frames).stdout == f"5 {100 << 20}\n3 True\n"
    diff = job.run("mpyprof-diff", "--json", "small.h5", "--vs", "trace.h5").stdout
    (changes,) = json.loads(diff)["comparisons"]
    assert changes["io_s"]["after"] == pytest.approx(rank["io_s"])
    assert changes["peak_memory_bytes"]["change"] == pytest.approx(99 << 20, abs=5 << 20)
    job.run("mpyprof-export", "--to", "otf2", "-o", "archive", "trace.h5")
    assert "FILE_IO" in job.run("otf2-print", "-G", *job.folder.glob("archive/*.otf2")).stdout
