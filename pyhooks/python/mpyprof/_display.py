"""What a notebook or IPython's terminal shows of a trace."""

from __future__ import annotations

import contextlib
import html
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _summary
from ._reading import Trace

# The page gets no access to the notebook's own, since it holds text from the program.
_HTML = """<div class="mpyprof">
<pre style="line-height: 1.25; white-space: pre; overflow-x: auto">{text}</pre>
<details open><summary>Report</summary>
<iframe title="mpyprof's report" sandbox="allow-scripts allow-downloads" srcdoc="{page}"
style="width: 100%; height: 640px; border: 1px solid #8888; resize: vertical"></iframe>
</details></div>"""


def _run_beside(name: str, path: str | os.PathLike[str], *options: str) -> str:
    """The command is given the file's bare name, which is all that its text should show."""
    file = Path(path)
    return _summary.run(name, *options, "--", file.name, folder=str(file.parent))


def text_of(path: str | os.PathLike[str]) -> str:
    return _run_beside("mpyprof-summary", path).rstrip("\n")


def html_of(path: str | os.PathLike[str]) -> str:
    page = _run_beside("mpyprof-report", path, "-o", "-")
    # Within double quotes only these two characters need escaping, and the page may be large.
    page = page.replace("&", "&amp;").replace('"', "&quot;")
    return _HTML.format(text=html.escape(text_of(path)), page=page)


class CellProfile:
    """The trace of a profiled cell. It is kept in memory, so that no file is left behind."""

    def __init__(self, contents: bytes) -> None:
        self._contents = contents

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the trace to a file, for the commands. Only its owner may read a new file."""
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(self._contents)

    def open(self) -> Trace:
        """The trace, to be read into pandas. Its file lasts as long as the object."""
        stack = contextlib.ExitStack()
        trace = Trace(stack.enter_context(self._in_file()))
        weakref.finalize(trace, stack.close)
        return trace

    @contextlib.contextmanager
    def _in_file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="mpyprof.cell-") as folder:
            path = Path(folder, "trace.h5")
            self.save(path)
            yield path

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        with self._in_file() as path:
            printer.text(text_of(path))

    def _repr_html_(self) -> str:
        with self._in_file() as path:
            return html_of(path)
