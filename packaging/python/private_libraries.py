"""Gives an installed tree private, renamed copies of the libraries that it needs."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

OF_GLIBC = re.compile(r"(lib(c|m|dl|pthread|rt)\.so|ld-linux)")
# HDF5 links to these for files on S3, which a trace never is.
UNUSED = re.compile(r"lib(curl|crypto|ssl)\.so")
MPI = re.compile(r"libmpi\w*\.so")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def is_elf(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def symbols(path: Path, which: str) -> dict[str, str]:
    """Each one's version, which may be empty."""
    names = [line.split()[-1] for line in output("nm", "-D", which, path).splitlines()]
    return {name.split("@")[0]: name.partition("@")[2].lstrip("@") for name in names}


class PrivateLibraries:
    """The folder of modules, and where each copy in it came from."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: dict[str, Path] = {}

    def copy(self, source: Path, name: str, search: list[Path], abi: str = "") -> str:
        if name not in self.sources:
            self.sources[name] = source.resolve()
            shutil.copyfile(source, self.folder / name)
            self.relink(self.folder / name, search, abi)
            output("patchelf", "--set-soname", name, self.folder / name)
        return name

    def make_stub(self, source: Path, user: Path, name: str) -> str:
        """Its functions do nothing and return 0."""
        defined = symbols(source, "--defined-only")
        used = {k: v for k, v in symbols(user, "--undefined-only").items() if k in defined}
        code = "".join(f"long {symbol}(void) {{ return 0; }}\n" for symbol in used)
        with tempfile.NamedTemporaryFile("w") as script:
            for version in set(used.values()) - {""}:
                names = "".join(f"{symbol};" for symbol in used if used[symbol] == version)
                print(f"{version} {{ {names} }};", file=script, flush=True)
            command = [os.environ["CC"], "-shared", "-nostdlib", "-fPIC", f"-Wl,-soname,{name}"]
            command += [f"-Wl,--version-script={script.name}"] * any(used.values())
            command += ["-x", "c", "-", "-o", str(self.folder / name)]
            subprocess.run(command, input=code, text=True, check=True)
        return name

    def relink(self, path: Path, search: list[Path], abi: str = "") -> None:
        """`abi` is that of the MPI which the file, or its HDF5, was built on."""
        output("strip", "--strip-debug", path)
        needs_copies = False
        for soname in output("patchelf", "--print-needed", path).split():
            if OF_GLIBC.match(soname):
                continue
            stem = soname.split(".so")[0]
            source = next(folder / soname for folder in search if (folder / soname).exists())
            if MPI.match(soname):
                name = f"stub-{abi}.so"
            elif UNUSED.match(soname):
                name = self.make_stub(source, path, f"stub-{stem}-{path.name}")
            elif stem == "libhdf5":
                name = self.copy(source, f"private-{stem}-{abi or 'serial'}.so", search, abi)
            else:
                name = self.copy(source, f"private-{stem}.so", search)
            output("patchelf", "--replace-needed", soname, name, path)
            needs_copies = True
        output("patchelf", "--remove-rpath", path)
        if needs_copies:
            place = os.path.relpath(self.folder, path.parent)
            output("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{place}", path)


def licences_of(environment: Path, files: set[Path]) -> dict[str, Path | bytes]:
    """The licences of each conda package that holds one of the files, and where its source is."""
    found: dict[str, Path | bytes] = {}
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if not files & {environment.resolve() / name for name in package["files"]}:
            continue
        name, info = (
            f"{package['name']}-{package['version']}",
            Path(package["extracted_package_dir"], "info"),
        )
        texts = [path for path in (info / "licenses").rglob("*") if path.is_file()]
        if not texts:
            raise SystemExit(f"{info} holds no licence for {name}")
        found |= {f"{name}/{path.name}": path for path in texts}
        found[f"{name}/SOURCE"] = (
            f"conda-forge's build {package['build']} of {name} ({package['license']}).\n"
            "Its recipe, which names its source, is under info/recipe in that package.\n"
        ).encode()
    return found
