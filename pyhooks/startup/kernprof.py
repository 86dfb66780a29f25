"""Compiled into the library, and run for a module whose source holds `@profile`."""

import builtins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

NAME = "profile"
ONLY_AST = 0x400
SCOPES = ("FunctionDef", "AsyncFunctionDef", "Lambda", "ClassDef")
NAMESPACES = ("globals", "locals", "vars", "dir")


def profile(function: "Any" = None, **options: "Any") -> "Any":
    """Time the function line by line, unless the program has since made a builtin of this name."""
    own = getattr(builtins, NAME, profile)
    if own is not profile:
        return own(function, **options) if function else own(**options)
    import mpyprof

    return mpyprof.lines(function) if function else mpyprof.lines


def children(node: "Any") -> "Iterator[Any]":
    for field in node._fields:
        value = getattr(node, field, None)
        for child in value if isinstance(value, list) else [value]:
            if hasattr(child, "_fields"):
                yield child


def is_bare(node: "Any") -> bool:
    return getattr(getattr(node, "func", node), "id", None) == NAME


def uses(node: "Any", outermost: bool = True, guarded: bool = False) -> "Iterator[bool]":
    """True for each bare decorator, and False wherever the module defines or tests for the name."""
    kind = type(node).__name__
    decorators = [each for each in getattr(node, "decorator_list", []) if is_bare(each)]
    for _ in decorators:
        yield not guarded
    names = [getattr(node, "id", None), getattr(node, "asname", None) or getattr(node, "name", 0)]
    if (outermost and NAME in names) or (kind == "Global" and NAME in node.names):
        yield False
    if kind == "Compare" and getattr(node.left, "value", None) == NAME:
        searched = getattr(node.comparators[0], "func", None)
        if getattr(searched, "id", None) in NAMESPACES:
            yield False
    for handler in getattr(node, "handlers", []):
        caught = [handler.type, *getattr(handler.type, "elts", [])]
        guarded |= any(getattr(each, "id", None) == "NameError" for each in caught)
    for child in children(node):
        if child not in decorators:
            yield from uses(child, outermost and kind not in SCOPES, guarded)


def define_profile(namespace: "dict[str, Any]", source: "bytes | None") -> None:
    if NAME in namespace or hasattr(builtins, NAME):
        return
    found = [True]
    if source is not None:
        found = list(uses(compile(source, "<profile>", "exec", ONLY_AST)))
    if found and all(found):
        namespace[NAME] = profile
