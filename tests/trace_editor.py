"""Makes traces that no job here could, out of one that a job has made."""

import h5py
import numpy as np


def repeat_first_rank(source, target, useful_s):
    """A trace in which each rank is a copy of rank 0, but for its time in `work`."""
    ranks, useful_ns = len(useful_s), (np.array(useful_s) * 1e9).astype("i8")
    with h5py.File(source) as old, h5py.File(target, "w") as new:
        for key, value in {**old.attrs, "ranks": ranks}.items():
            new.attrs.create(key, value, dtype=old.attrs.get_id(key).dtype)
        old.copy("functions", new)
        old.copy("inlines", new)
        for name in [*old["index"], "ranks"]:
            rows = 1 if name == "ranks" else int(old["index"][name][1])
            for key, column in old[name].items():
                values = column[:rows] if column.dtype.kind == "S" else column[:rows].astype("i8")
                new[f"{name}/{key}"] = np.tile(values, ranks)
            if name != "ranks":
                new[f"index/{name}"] = np.arange(ranks + 1) * rows
        work = list(new["functions/name"]).index(b"work")
        for key in ("inclusive_ns", "useful_ns"):
            new["totals"][key][new["totals/function"][:] == work] = useful_ns
        new["ranks/useful_ns"][:] = useful_ns


def copy_editable(source, target):
    """The copy's numbers are 64 bits wide."""
    with h5py.File(source) as old, h5py.File(target, "w") as new:
        for key, value in old.attrs.items():
            new.attrs.create(key, value, dtype=old.attrs.get_id(key).dtype)
        for name, group in old.items():
            for key, column in group.items():
                new[f"{name}/{key}"] = column[:].astype(
                    column.dtype if column.dtype.kind == "S" else "i8"
                )


def put_clocks_out(source, target, offsets_ns, error_ns):
    """A trace whose ranks' clocks are off by so much, and which admits to an error."""
    copy_editable(source, target)
    with h5py.File(target, "r+") as trace:
        trace["timeline/start_ns"][:] += np.repeat(offsets_ns, np.diff(trace["index/timeline"]))
        trace["ranks/clock_error_ns"][:] = error_ns
