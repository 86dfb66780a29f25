"""The source tree's layers, as docs/architecture.md draws them."""

import graphlib
import re

import pytest
from harness import TOP, project_files

# Each may include only those before it.
LIBRARY = ["settings", "process", "loader", "counters", "spool", "record", "communication", "job"]
LAYERS = ["common", "format", *(f"lib/{name}" for name in LIBRARY), "lib"]


@pytest.fixture(scope="module")
def includes():
    """Pairs of an including and an included file."""
    files = project_files("*.c", "*.h", ":!tests", ":!bench", ":!examples")
    pairs = [
        (str(path.relative_to(TOP)), included)
        for path in files
        for included in re.findall(r'#include "(.+/.+\.h)"', path.read_text())
    ]
    assert len(pairs) > len(files)
    return pairs


def folder(path):
    """The recorder's folders are one layer."""
    return re.sub(r"^(lib/record)/.*", r"\1", path.rpartition("/")[0])


def source_of(path):
    """The event source that a file belongs to, if any."""
    found = re.match(r"(pmpi|pyhooks|sources/\w+)/", path)
    return found and found[1]


@pytest.mark.parametrize(
    "unit", [lambda path: path[:-2], lambda path: path.split("/")[0]], ids=["module", "folder"]
)
def test_no_include_cycles(includes, unit):
    sorter = graphlib.TopologicalSorter()
    for user, used in includes:
        if unit(user) != unit(used):
            sorter.add(unit(user), unit(used))
    order = list(sorter.static_order())  # raises, naming the cycle
    assert order.index(unit("common/text.h")) < order.index(unit("tools/cli.c"))


def test_no_source_includes_another(includes):
    within = [(user, used) for user, used in includes if source_of(user)]
    assert {"pmpi", "pyhooks", "sources/blas"} <= {source_of(user) for user, _ in within}
    assert [
        (user, used)
        for user, used in within
        if source_of(used) != source_of(user) and folder(used) not in LAYERS
    ] == []


def test_the_library_includes_only_what_lies_beneath(includes):
    assert {folder(user) for user, _ in includes if user.startswith("lib/")} == set(LAYERS[2:])
    assert [
        (user, used)
        for user, used in includes
        if folder(user) in LAYERS and folder(used) not in LAYERS[: LAYERS.index(folder(user)) + 1]
    ] == []


def test_no_statement_has_several_conditional_operators():
    """A chain of `?: ORDER(...)` is the one exception, since it reads as a list of keys to sort by."""
    texts_and_comments = r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    packed = []
    for path in project_files("*.c", "*.h"):
        code = re.sub(texts_and_comments, "", path.read_text(), flags=re.DOTALL)
        for statement in re.split(r"[;{}]", re.sub(r"\?:\s*ORDER", "", code)):
            if statement.count("?") > 1:
                packed.append(f"{path.relative_to(TOP)}: {' '.join(statement.split())[:70]}")
    assert not packed, "\n".join(packed)


def test_readers_of_a_trace_need_no_recorder(includes):
    used = {
        used.split("/")[0] for user, used in includes if user.startswith(("analysis", "collector"))
    }
    assert used == {"analysis", "collector", "common", "format"}
