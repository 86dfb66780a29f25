"""Readers take any bytes. All of it is seeded; FUZZ_RUNS makes the fuzzer run longer."""

import functools
import os
import random
import re
import shutil
import struct

import pytest
from harness import PROGRAMS, TOP, build_unit_test, built, compiled, project_files, said, usually

CAPPED = ["sh", "-c", 'ulimit -v 1000000; exec "$@"', "sh"]
USED_BYTES, RANKS = 12, 28  # offsets in the spool's header


@pytest.fixture(scope="module")
def kept(module_job):
    """A job that has left both a spool and a checkpoint, and a trace made from them."""
    module_job.mpirun(2, compiled("point_to_point.c"), COLLECT="later")
    module_job.run("mpyprof-recover", module_job.spool)
    return module_job


@functools.cache
def words_in_use(data):
    return [i for i in range(0, len(data), 4) if data[i : i + 4] != b"\0\0\0\0"]


def scrambled(sound, generator):
    data = bytearray(sound)
    busy = words_in_use(sound)
    for _ in range(generator.choice([1, 3, 30])):
        at = generator.choice(busy)
        data[at : at + 4] = generator.choice(
            [b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0" * 4, generator.randbytes(4)]
        )
    return data[: generator.randrange(len(data))] if generator.random() < 0.1 else data


@pytest.mark.parametrize("runs", usually([int(os.environ.get("FUZZ_RUNS", "600"))], 2000))
def test_parsers_under_the_fuzzer_and_sanitizers(kept, job, runs):
    left_out = (
        "collector.c",
        "deflate.c",
        "parallel.c",
        "guarded_writes.c",
        "table_writer.c",
        "trace_file.c",
        "trace_name.c",
        "trace_update.c",
        "symbol_search.c",
        "symbols.c",
    )
    settings = ("lib*/settings.c", "lib*/setting_types.c", "lib*/filter.c")
    found = project_files("collector/*.c", "common/*.c", "format/*.c", *settings)
    sources = [path for path in found if path.name not in left_out]
    flags = ["-O0", "-g", "-fwrapv", "-D_GNU_SOURCE", f"-I{TOP}", "-fno-sanitize-recover=all"]
    flags += ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize=float-cast-overflow"]
    fuzzer = built("fuzzer", "clang", *flags, TOP / "tests/fuzz/fuzz_readers.c", *sources)
    (checkpoint,) = kept.folder.glob("*.checkpoint/*")
    generator = random.Random(1)
    seeds = {
        "spools": [scrambled(checkpoint.read_bytes(), generator) for _ in range(200)],
        "settings": [
            b"MPYPROF_MIN_DURATION=1.5e3 us",
            b"MPYPROF_TIMELINE_RANKS=0-3, 7",
            b"MPYPROF_MAX_TIMELINE='6M'",
        ],
    }
    for name, inputs in seeds.items():
        (job.folder / name).mkdir()
        for number, data in enumerate(inputs):
            (job.folder / name / str(number)).write_bytes(data)
        count = runs * (20 if name == "settings" else 1)
        result = job.run(fuzzer, name, "-seed=1", f"-runs={count}", "-timeout=10", timeout=None)
        assert int(re.search(r"Done (\d+) runs", result.stderr)[1]) >= count


def test_one_damaged_rank_does_not_cost_the_others(kept, job):
    generator = random.Random(2)
    shutil.copytree(kept.spools()[0], job.folder / "spool")
    victim = max((job.folder / "spool").glob("*.state"), key=lambda path: path.read_bytes()[24])
    sound, expected = victim.read_bytes(), kept.summary().messages()[0, 1]
    for _ in range(60):
        victim.write_bytes(sound[:32] + scrambled(sound[32:], generator))
        job.run(*CAPPED, "mpyprof-recover", "spool", "-o", "trace.h5", timeout=20)
        assert job.summary("--tree").messages()[0, 1] == expected
        job.trace.unlink()
    victim.write_bytes(b"junk")
    assert "1 spool is left out" in said(job.run("mpyprof-recover", "spool", "-o", "trace.h5"))[0]
    summary = job.summary()
    assert (summary["complete"], summary["missing_ranks"], summary.calls("MPI_Ssend")) == (
        False,
        [1],
        [1, None],
    )


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (8, 7, "spool format version 7"),
        (0, 0, "is not a spool"),
        (USED_BYTES, 2**32 - 16, "is damaged"),
        (RANKS, 2**31 - 1, "is damaged"),
    ],
)
def test_absurd_spools_are_refused_by_name(kept, job, offset, value, cause):
    shutil.copytree(kept.spools()[0], job.folder / "spool")
    for state in (job.folder / "spool").glob("*.state"):
        with state.open("r+b") as file:
            file.seek(offset)
            file.write(struct.pack("I", value))
    (line,) = said(job.run(*CAPPED, "mpyprof-recover", "spool", status=1, timeout=10))
    assert cause in line


def test_huge_sparse_spool_is_read_quickly(kept, job):
    shutil.copytree(kept.spools()[0], job.folder / "spool")
    for path in (job.folder / "spool").glob("*.*.*"):
        os.truncate(path, 2**40)
    job.run(*CAPPED, "mpyprof-recover", "spool", "-o", "trace.h5", timeout=10)
    assert job.summary().messages() == kept.summary().messages()


def test_scrambled_traces_are_read_or_refused(job):
    job.mpirun(2, PROGRAMS / "imbalance.py", COMPRESS=0)
    generator, sound, refusals = random.Random(3), job.trace.read_bytes(), 0
    for round_number in range(150):
        job.trace.write_bytes(scrambled(sound, generator))
        options = [["--tree"], ["--json"], ["--csv", "--per-rank"]][round_number % 3]
        result = job.run(
            *CAPPED, "mpyprof-summary", *options, "trace.h5", status=(0, 1), timeout=10
        )
        assert (result.returncode, result.stderr.count("\n")) in ((0, 0), (1, 1)), result.stderr
        refusals += result.returncode
    assert refusals > 10


def test_recorder_is_clean_under_the_thread_sanitizer(job):
    program = build_unit_test("test_recorder", "clang", "-fsanitize=thread", "-O0")
    assert job.run("setarch", "--addr-no-randomize", program).stderr == ""
