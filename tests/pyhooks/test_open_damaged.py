"""mpyprof.open() names the file and the cause, in an error of the type that callers catch."""

import importlib
import shutil
import sys

import h5py
import pytest
from harness import PREFIX, TOP

sys.path.append(str(PREFIX / "lib/mpyprof/python"))
mpyprof = importlib.import_module("mpyprof")


def replace(name, change):
    def damage(file):
        values = change(file.pop(name)[:])
        file[name] = values

    return damage


def garble(file):
    values = file.pop("timeline/node")[:]
    column = file.create_dataset("timeline/node", data=values, compression="gzip")
    column.id.write_direct_chunk((0,), b"not compressed")


@pytest.mark.parametrize(
    ("damage", "kind", "cause"),
    [
        (lambda file: file.pop("totals"), KeyError, "it lacks totals"),
        (lambda file: file.pop("index"), KeyError, "it lacks index"),
        (lambda file: file.attrs.pop("ranks"), KeyError, "lacks the attribute ranks"),
        (lambda file: file.attrs.pop("format_version"), KeyError, "attribute format_version"),
        (lambda file: file.attrs.create("format_version", "one"), TypeError, "not a whole number"),
        (lambda file: file.attrs.create("format", [1, 2]), ValueError, "not an mpyprof trace"),
        (lambda file: file.attrs.create("ranks", 99), IndexError, "rows, not 99"),
        (replace("totals/calls", lambda values: values[1:]), ValueError, "totals differ in length"),
        (replace("totals/calls", lambda values: 7), ValueError, "totals/calls is not a column"),
        (replace("index/nodes", lambda values: values * 2), IndexError, "index/nodes does not"),
        (
            replace("nodes/function", lambda values: values.astype("i8") + 10**6),
            IndexError,
            "does not exist",
        ),
        (garble, OSError, "cannot read timeline/node"),
    ],
)
def test_damage_is_named(job, damage, kind, cause):
    with h5py.File(shutil.copy(TOP / "tests/data/trace-v1.h5", job.trace), "r+") as file:
        damage(file)
    with pytest.raises(kind, match=cause) as caught, mpyprof.open(job.trace) as trace:
        trace.events()
    assert isinstance(caught.value, ValueError)
    assert str(caught.value).startswith(f"{job.trace} is ")
