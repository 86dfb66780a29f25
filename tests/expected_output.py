"""Compares output with a copy in tests/data/expected, which `--store-expected` writes anew."""

import difflib
import json
import lzma

import pytest
from harness import TOP

FOLDER = TOP / "tests/data/expected"
MOST_PLAIN_BYTES, MOST_DIFF_LINES, JSON_COLUMNS = 24_000, 60, 400


def json_text(value, indent=""):
    """A short row takes one line, so that a difference is seen beside the row's name."""
    line = json.dumps(value, separators=(",", ":"))
    if len(line) <= JSON_COLUMNS or not isinstance(value, (dict, list)):
        return line
    inner = indent + " "
    if isinstance(value, dict):
        rows = (f"{inner}{json.dumps(key)}:{json_text(v, inner)}" for key, v in value.items())
        return "{\n" + ",\n".join(rows) + "}"
    if not isinstance(value[0], (dict, list)):
        return line
    return "[\n" + ",\n".join(inner + json_text(item, inner) for item in value) + "]"


def without_new_keys(value, stored):
    if isinstance(value, dict) and isinstance(stored, dict):
        return {key: without_new_keys(value[key], stored[key]) for key in stored if key in value}
    if isinstance(value, list) and isinstance(stored, list):
        return [*map(without_new_keys, value, stored), *value[len(stored) :]]
    return value


class ExpectedOutput:
    def __init__(self, storing):
        self.storing = storing

    def check(self, name, output):
        """Text must be equal. So must anything else, as JSON, but its objects may gain keys."""
        plain, packed = FOLDER / name, FOLDER / f"{name}.xz"
        stored = plain.read_bytes() if plain.exists() else b""
        stored = (lzma.decompress(packed.read_bytes()) if packed.exists() else stored).decode()
        if not isinstance(output, str):
            if stored and not self.storing:
                output = without_new_keys(output, json.loads(stored))
            output = json_text(output) + "\n"
        assert output
        if output == stored:
            return
        if not self.storing:
            lines = difflib.unified_diff(
                stored.splitlines(), output.splitlines(), "stored", "now", n=2, lineterm=""
            )
            shown = "\n".join(line[: 2 * JSON_COLUMNS] for line in list(lines)[:MOST_DIFF_LINES])
            advice = "If that is intended, run: scripts/test.sh -k stored_files --store-expected"
            pytest.fail(f"{name} has changed. {advice}\n{shown}", pytrace=False)
        plain.parent.mkdir(parents=True, exist_ok=True)
        for path in (plain, packed):
            path.unlink(missing_ok=True)
        if len(output) <= MOST_PLAIN_BYTES:
            plain.write_bytes(output.encode())
        else:
            packed.write_bytes(lzma.compress(output.encode()))
