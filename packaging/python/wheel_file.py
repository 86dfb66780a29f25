"""Writes wheels: the Python package, and an installed tree as the wheel's data."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
VERSION: str = re.findall(r"AC_INIT\(\[mpyprof\], \[(.+?)\]", (TOP / "configure.ac").read_text())[0]
PACKAGE = TOP / "pyhooks/python/mpyprof"

Files = Mapping[str, "Path | bytes"]


def metadata() -> str:
    return f"""\
Metadata-Version: 2.1
Name: mpyprof
Version: {VERSION}
Summary: A profiler for parallel Python: which line, on which rank, keeps the others waiting
License: BSD-3-Clause
Classifier: Typing :: Typed
Requires-Python: >=3.9
Provides-Extra: pandas
Requires-Dist: h5py; extra == "pandas"
Requires-Dist: pandas; extra == "pandas"
Description-Content-Type: text/markdown

{(TOP / "README.md").read_text(encoding="utf-8")}"""


def emulator_metadata() -> str:
    return f"""\
Metadata-Version: 2.1
Name: mpyprof-emulator
Version: {VERSION}
Summary: Exact FLOP counts for mpyprof, on Valgrind
License: GPL-2.0-or-later
Requires-Dist: mpyprof=={VERSION}
Description-Content-Type: text/markdown

With this installed, `mpyprof-run --flops=emulated` counts FLOPs without hardware counters.
"""


def files_under(folder: Path, prefix: str) -> dict[str, Path]:
    """A wheel holds no symbolic links, so each becomes a copy."""
    return {
        f"{prefix}/{path.relative_to(folder).as_posix()}": path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def package_files() -> dict[str, Path]:
    """The tables are taken from their source, since a checkout on Windows has no links."""
    tables = {f"mpyprof/{path.name}": TOP / "format" / path.name for path in PACKAGE.glob("*.def")}
    return files_under(PACKAGE, "mpyprof") | tables


def installed_files(prefix: Path) -> dict[str, Path]:
    """What `make install` left, without libtool's files and the library's third name."""
    return {
        name: path
        for name, path in files_under(prefix, f"mpyprof-{VERSION}.data/data").items()
        if not re.search(r"\.la$|libmpyprof\.so\.\d+\.", name)
    }


def write(folder: Path, description: str, platform: str, files: Files, licences: Files) -> str:
    """Returns the wheel's name."""
    project = re.findall(r"^Name: (.+)", description, re.M)[0].replace("-", "_")
    info, tag = f"{project}-{VERSION}.dist-info", f"py3-none-{platform}"
    pure = str(platform == "any").lower()
    contents = {
        **files,
        **{f"{info}/licenses/{name}": licence for name, licence in licences.items()},
        f"{info}/METADATA": description.encode(),
        f"{info}/WHEEL": (
            f"Wheel-Version: 1.0\nGenerator: mpyprof\nRoot-Is-Purelib: {pure}\nTag: {tag}\n"
        ).encode(),
    }
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    path = folder / f"{project}-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:

        def add(name: str, data: bytes, executable: bool = False) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for name, source in contents.items():
            data = source.read_bytes() if isinstance(source, Path) else source
            add(name, data, data.startswith(b"\x7fELF"))
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(data)])
        rows.writerow([f"{info}/RECORD", "", ""])
        add(f"{info}/RECORD", record.getvalue().encode())
    return path.name
