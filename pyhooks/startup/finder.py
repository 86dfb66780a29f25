"""Compiled into the library, and run as Python starts. It may import only what is loaded then."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Finder:
    """Supplies `_mpyprof`, and the package and `pat_api` if nothing else does."""

    def __init__(self, native: "Any") -> None:
        self.native = native

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in ("mpyprof", "_mpyprof", "pat_api"):
            return None
        loaders = sys.modules["_frozen_importlib_external"]
        if name == "_mpyprof":
            return sys.modules["_frozen_importlib"].ModuleSpec(name, self)
        for other in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = other.find_spec(name, path, target) if hasattr(other, "find_spec") else None
            # A folder by that name, such as a checkout of ours, is a package without an origin.
            if spec and spec.origin:
                return spec
        folder = self.native.package_folder()
        file = "pat_api.py" if name == "pat_api" else "__init__.py"
        return folder and loaders.spec_from_file_location(name, f"{folder}/{file}")

    def create_module(self, spec: object) -> "Any":
        return self.native

    def exec_module(self, module: object) -> None:
        """It is complete as it is."""


def install(native: object) -> None:
    sys.meta_path.insert(2, Finder(native))
