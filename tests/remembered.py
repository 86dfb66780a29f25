"""Keeps costly results under build/, by the hash of all that they were made from."""

import functools
import hashlib
import shutil
from pathlib import Path

from harness import TOP

REMEMBERED = TOP / "build/remembered"


@functools.cache
def _hash_of_file(path):
    if not Path(path).is_file():
        return "absent"
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def fingerprint(paths, *texts):
    """A name that changes whenever one of the files or texts does."""
    parts = [*texts, *(f"{path} {_hash_of_file(path)}" for path in paths)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def remembered_folder(name, paths, make):
    """The folder that `make` has filled from these files. Only the latest of a name is kept."""
    folder = REMEMBERED / name / fingerprint(paths)
    if not folder.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
        unfinished = folder.parent / "unfinished"
        make(unfinished)
        unfinished.rename(folder)
    return folder
