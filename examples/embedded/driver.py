"""Imports every generated module on every rank, as a large application does when it starts."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from mpi4py import MPI


def import_modules(folder: Path) -> list[ModuleType]:
    sys.path.insert(0, str(folder))
    return [importlib.import_module(path.stem) for path in sorted(folder.glob("generated_*.so"))]


def visit(modules: list[ModuleType]) -> int:
    return sum(module.number() for module in modules)


loaded = import_modules(Path("modules").resolve())
total = MPI.COMM_WORLD.allreduce(visit(loaded))
if MPI.COMM_WORLD.rank == 0:
    print(f"{len(loaded)} modules, total {total}")
