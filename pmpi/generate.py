"""Turn functions.txt into C: `generate.py TABLE names|exports|wrappers|prototypes`."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

BANNER = "/* Generated from pmpi/functions.txt. */"
LOCATORS = {  # before the call, and after it has proved the handle valid
    "comm": ("ON_KNOWN_COMM(comm)", "if (!call.on) ON_COMM(comm)"),
    "win": ("ON_WINDOW(win)", ""),
    "file": ("ON_FILE(file)", ""),
}
REPEATABLE = ("SEND(", "RECEIVE(", "EXCHANGE(")
FAMILIES = ("File_", "Comm_", "Buffer_")
FORTRAN_SUFFIXES = ("_", "_f08_", "_f08ts_")


@dataclass(frozen=True)
class Parameter:
    """A name from the table's vocabulary."""

    name: str
    classic: str
    large: str
    preparation: str


@dataclass(frozen=True)
class Function:
    """One form of one row."""

    name: str
    parameters: tuple[Parameter, ...]
    actions: dict[str, str] = field(default_factory=dict)
    mode: str = "CALL_BLOCKING"
    large: bool = False
    hot: bool = False

    @property
    def symbol(self) -> str:
        return f"MPI_{self.name}{'_c' if self.large else ''}"

    @property
    def signature(self) -> str:
        typed = (f"{p.large if self.large else p.classic} {p.name}" for p in self.parameters)
        return ", ".join(typed).replace("... rest", "...") or "void"

    @property
    def arguments(self) -> str:
        return ", ".join(p.name for p in self.parameters if p.classic != "...")


def parse_parameters(lines: list[str]) -> dict[str, Parameter]:
    vocabulary = {}
    for line in lines:
        names, _, rest = line.partition(":")
        types, _, preparation = rest.partition(";")
        classic, _, large = (part.strip() for part in types.partition("|"))
        for name in names.split():
            vocabulary[name] = Parameter(name, classic, large or classic, preparation.strip())
    return vocabulary


def with_letter(name: str, letter: str) -> str:
    """Send becomes Isend, and File_read File_iread."""
    for family in FAMILIES:
        if name.startswith(family):
            return family + letter + name[len(family) :]
    return letter.upper() + name.lower()


def relatives(row: Function, forms: str, vocabulary: dict[str, Parameter]) -> list[Function]:
    kept = tuple(p for p in row.parameters if p.classic != "MPI_Status *")
    request, info = vocabulary["request"], vocabulary["info"]
    by_letter = {
        "i": (with_letter(row.name, "i"), (*kept, request), "CALL_NONBLOCKING"),
        "r": (with_letter(row.name, "r"), (*kept, request), "CALL_NONBLOCKING"),
        "p": (f"{row.name}_init", (*kept, request), "CALL_PERSISTENT"),
        "P": (f"{row.name}_init", (*kept, info, request), "CALL_PERSISTENT"),
    }
    family = [row]
    for letter in filter(by_letter.__contains__, forms):
        name, parameters, mode = by_letter[letter]
        family.append(replace(row, name=name, parameters=parameters, mode=mode))
    return family + [replace(form, large=True) for form in family if "c" in forms]


def parse(text: str) -> list[Function]:
    text = re.sub(r"\n {8}", " ", text)
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    middle, split = lines.index("[waits]"), lines.index("[functions]")
    vocabulary = parse_parameters(lines[1:middle])
    pairs = (line.split(": ") for line in lines[middle + 1 : split])
    waits = {word: action for words, action in pairs for word in words.split()}
    functions: list[Function] = []
    for line in lines[split + 1 :]:
        if action := re.fullmatch(
            r" +(always|before|waits|located|forward|after|truncated|finally|instead): (.*)", line
        ):
            functions[-1].actions[action[1]] = action[2]  # one dictionary serves all of a row
            if action[1] == "after" and (word := action[2].partition("(")[0]) in waits:
                functions[-1].actions.setdefault("waits", waits[word])
        elif row := re.fullmatch(r"(\w+) ([cirpPh]*) ?\((.*)\)", line):
            parameters = tuple(vocabulary[name] for name in row[3].split())
            functions += relatives(
                Function(row[1], parameters, hot="h" in row[2]), row[2], vocabulary
            )
        else:
            sys.exit(f"functions.txt: cannot read: {line}")
    return functions


def pointer_to(function: Function) -> str:
    return f"((int (*)({function.signature}))dispatch_next[WRAPPED_{function.symbol}])"


def forwarded(function: Function) -> str:
    return f"{pointer_to(function)}({function.arguments})"


def definition(head: str, body: list[str]) -> list[str]:
    return [head, "{", *(f"    {statement};" for statement in body if statement), "}", ""]


def locators(function: Function) -> tuple[str, str]:
    if "located" in function.actions:
        return "", function.actions["located"]
    return next((LOCATORS[p.name] for p in function.parameters if p.name in LOCATORS), ("", ""))


def outcome(function: Function) -> str:
    """What records the call, once it has returned."""
    actions, (_, confirm) = function.actions, locators(function)
    text = ""
    if "after" in actions:
        text = f"if (result == MPI_SUCCESS) {{ {confirm}; {actions['after']}; }}"
    if "truncated" in actions and function.mode == "CALL_BLOCKING":
        text += " else if (UNLIKELY(payload_was_truncated(result)))"
        text += f" {{ {confirm}; {actions['truncated']}; }}"
    return text


def recorded_call(function: Function) -> list[str]:
    """From the beginning of its span to its outcome."""
    actions = function.actions
    return [
        *(p.preparation for p in function.parameters),
        locators(function)[0],
        actions.get("before", ""),
        actions.get("waits", ""),
        f"int result = {actions.get('forward', forwarded(function))}",
        f"call_returned(&call, {function.mode})",
        outcome(function),
        actions.get("finally", ""),
    ]


def repeatable_wrapper(function: Function) -> list[str]:
    """Tries lib/communication/repeated_calls.h, and has a function for each place that declines."""
    symbol, signature, arguments = function.symbol, function.signature, function.arguments
    wrapped, forward = f"WRAPPED_MPI_{function.name}", forwarded(function)
    asked, moved = (f"{word}_{function.actions['after']}" for word in ("ASKED", "MOVED"))
    ending = [
        f"if (result == MPI_SUCCESS) repeated_calls_remember(&call.span, {asked}, {moved})",
        "span_end(&call.span, CLASS_COMMUNICATION)",
        "return result",
    ]
    preparations = [p.preparation for p in function.parameters]
    record = [
        "struct call call",
        "call_prepare(&call, NULL)",
        "call.span.frame = frame",
        f"if (!call_enter_at(&call, {wrapped}, site)) return {forward}",
        *recorded_call(function),
    ]
    named = {"comm", "count", "status", *re.findall(r"\w+", outcome(function))}
    later = replace(function, parameters=tuple(p for p in function.parameters if p.name in named))
    finish = [
        "struct call call",
        "call_prepare(&call, NULL)",
        "if (!repeated_calls_make_span(&call.span, frame, end_ticks)) return result",
        "call.mode = CALL_BLOCKING",
        *preparations,
        locators(function)[0],
        outcome(function),
    ]
    wrap = [
        "struct call call",
        "call_prepare(&call, NULL)",
        f"if (!call_is_wanted(&call)) return {forward}",
        "uintptr_t frame = call.span.frame",
        "uint32_t site = span_site()",
        "const struct repeated_call *known ="
        f" repeated_calls_begin(frame, call_function({wrapped}, site), {asked})",
        f"if (UNLIKELY(!known)) return call_keep_frame(record_{symbol}({arguments}, frame, site))",
        *preparations,
        f"int result = {forward}",
        "int64_t end_ticks = clock_read_counter()",
        "if (LIKELY(result == MPI_SUCCESS && "
        f"repeated_calls_end(known, frame, end_ticks, {moved}))) return result",
        f"return call_keep_frame(finish_{symbol}({later.arguments}, frame, end_ticks, result))",
    ]
    apart = "static __attribute__((noinline)) int"
    return [
        *definition(
            f"{apart} record_{symbol}({signature}, uintptr_t frame, uint32_t site)", record + ending
        ),
        *definition(
            f"{apart} finish_{symbol}({later.signature}, uintptr_t frame, "
            "int64_t end_ticks, int result)",
            finish + ending,
        ),
        *definition(f"static int wrap_{symbol}({signature})", wrap),
    ]


def wrapper(function: Function) -> list[str]:
    actions, wrapped = function.actions, f"WRAPPED_MPI_{function.name}"
    blocks = function.mode == "CALL_BLOCKING"
    inline = function.hot and function.mode != "CALL_PERSISTENT"
    if inline and blocks and actions.get("after", "").startswith(REPEATABLE):
        return repeatable_wrapper(function)
    enter = (
        f"call_enter_at(&call, {wrapped}, span_site())"
        if inline
        else f"call_enter(&call, {wrapped})"
    )
    body = [
        "struct call call",
        f"call_prepare(&call, {'NULL' if blocks else 'request'})",
        actions.get("always", ""),
        f"if (!call_is_wanted(&call) || !{enter}) return {forwarded(function)}",
        *recorded_call(function),
        "span_end(&call.span, CLASS_COMMUNICATION)" if inline else "call_end(&call)",
        "return result",
    ]
    if "instead" in actions:
        body = [f"return {actions['instead']}({function.arguments})"]
    return definition(f"static int wrap_{function.symbol}({function.signature})", body)


def narrowing(function: Function) -> list[str]:
    """A large-count form for an MPI without it, where its counts are single numbers."""
    classic = replace(function, large=False)
    wide = [p for p in function.parameters if p.large != p.classic]
    if not wide or any("*" in p.classic for p in wide):
        return []
    fits = " && ".join(f"{p.name} == (int){p.name}" for p in wide)
    arguments = ", ".join(f"(int){p.name}" if p in wide else p.name for p in function.parameters)
    return [
        f"static int narrow_{function.symbol}({function.signature})",
        f"{{ return {fits} ? {pointer_to(classic)}({arguments}) : MPI_ERR_COUNT; }}",
        "",
    ]


def wrappers(functions: list[Function]) -> list[str]:
    lines = ['#include "pmpi/actions.h"', ""]
    rows = []
    for function in functions:
        narrow = narrowing(function) if function.large else []
        lines += wrapper(function) + narrow
        fallback = f"(dispatch_function *)narrow_{function.symbol}" if narrow else "NULL"
        rows.append(
            f"    {{(dispatch_function *)wrap_{function.symbol}, {fallback},"
            f" WRAPPED_MPI_{function.name}}},"
        )
    return [*lines, "const struct wrapper wrappers[WRAPPED_COUNT] = {", *rows, "};"]


def fortran_symbols(functions: list[Function]) -> list[str]:
    classic = (function.symbol.lower() for function in functions if not function.large)
    return [symbol + suffix for symbol in classic for suffix in FORTRAN_SUFFIXES]


def names(functions: list[Function]) -> list[str]:
    symbols = [function.symbol for function in functions]
    exported = symbols + fortran_symbols(functions)
    return [
        "#pragma once",
        "enum wrapped {",
        *(f"    WRAPPED_{symbol}," for symbol in symbols),
        "    WRAPPED_COUNT",
        "};",
        f"enum {{ EXPORTED_COUNT = {len(exported)} }};",
        f"enum {{ EXPORTED_NAME_BYTES = {max(map(len, exported)) + 1} }};",
        "#define EXPORTED_NAMES " + ", ".join(f'"{symbol}"' for symbol in exported),
    ]


def exports(functions: list[Function]) -> list[str]:
    exported = [function.symbol for function in functions] + fortran_symbols(functions)
    return [f"trampoline {symbol}, {index}" for index, symbol in enumerate(exported)]


def prototypes(functions: list[Function]) -> list[str]:
    """For the tests: a compiler rejects any that differs from the MPI's own."""
    return [f"int {function.symbol}({function.signature});" for function in functions]


def main() -> None:
    outputs = {output.__name__: output for output in (names, exports, wrappers, prototypes)}
    table, wanted = sys.argv[1:]
    print(BANNER, *outputs[wanted](parse(Path(table).read_text(encoding="utf-8"))), sep="\n")


if __name__ == "__main__":
    main()
