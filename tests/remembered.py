"""Keeps costly results under build/, by the hash of all that they were made from."""

import fcntl
import functools
import hashlib
import shutil
from pathlib import Path

REMEMBERED = Path(__file__).resolve().parent.parent / "build/remembered"


@functools.cache
def _hash_of_file(path):
    if not Path(path).is_file():
        return "absent"
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(paths, *texts):
    """A name that changes whenever one of the files or texts does."""
    parts = [*texts, *(f"{path} {_hash_of_file(path)}" for path in paths)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def remembered(kind, version, name, make):
    """The file or folder that `make` has made at the path it was given, now or in an earlier run.

    Of each kind, only the latest version is kept. Workers that want the same result take turns.
    """
    folder = REMEMBERED / kind / version
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
    result, finished = folder / name, folder / f"{name}.finished"
    with open(folder / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(result, ignore_errors=True)
            make(result)
            finished.touch()
    return result
