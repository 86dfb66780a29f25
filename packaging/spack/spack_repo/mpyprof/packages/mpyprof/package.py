"""Builds the checkout that holds this file, as it was last committed. For Spack 1.0 or later."""

from __future__ import annotations

import re
from pathlib import Path

from spack.package import conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

TOP = Path(__file__).resolve().parents[6]
VERSION: str = re.findall(r"AC_INIT\(\[mpyprof\], \[(.+?)\]", (TOP / "configure.ac").read_text())[0]


class Mpyprof(AutotoolsPackage):
    """A profiler for parallel Python: which line, on which rank, keeps the others waiting."""

    homepage = (TOP / "README.md").as_uri()
    git = TOP.as_uri()

    license("BSD-3-Clause")
    version(VERSION, branch="main")

    variant("papi", default=True, description="Read hardware counters")
    variant("libunwind", default=True, description="Sample whole native stacks")
    variant("libdw", default=True, description="Name native functions")
    variant("isal", default=True, description="Compress traces quickly")
    variant("otf2", default=True, description="Export to OTF2")

    requires("platform=linux", msg="mpyprof runs on Linux")
    conflicts("^musl", msg="mpyprof needs glibc 2.28 or later")

    depends_on("c", type="build")
    for tool in ("autoconf", "automake", "libtool", "m4", "pkgconfig", "python@3.7:"):
        depends_on(tool, type="build")
    depends_on("mpi")
    depends_on("hdf5@1.10.2: +mpi")
    depends_on("papi", when="+papi")
    depends_on("libunwind", when="+libunwind")
    depends_on("elfutils", when="+libdw")
    depends_on("isa-l", when="+isal")
    depends_on("otf2@3:", when="+otf2")

    def configure_args(self) -> list[str]:
        return [
            f"MPICC={self.spec['mpi'].mpicc}",
            f"--with-hdf5={self.spec['hdf5'].prefix}",
            *self.with_or_without("papi", activation_value="prefix"),
            *self.with_or_without("libunwind", activation_value="prefix"),
            *self.with_or_without("libdw"),
            *self.with_or_without("isal"),
            *self.with_or_without("otf2"),
            "--without-valgrind",
        ]
