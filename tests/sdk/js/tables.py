"""Copies the Python SDK's tables and limits for the TypeScript SDK. Run `python -m tests.sdk.js.tables`.

Each `tables.module.NAME` in the TypeScript source stands for the Python module's `_NAME` or `NAME`.
"""

import dataclasses
import importlib
import json
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[3] / "sdk/js"
FILE = PACKAGE / "src/tables.json"
MODULES = {
    "ingest.core": "limits sse",
    "ingest.core.tool_results": "as_text objects reading texts",
    "toolvitals.capture": "background recent record routes",
    "toolvitals.delivery": "transport outbox sender",
    "toolvitals.encoding": "calls credentials encode events execution media raw threads",
    "toolvitals.encoding.withhold": "echoes prompts",
    "toolvitals.tracking": "chains labels origin retries traces",
}
FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL}


def plain(value):
    if isinstance(value, re.Pattern):
        assert not value.flags & (re.VERBOSE | re.ASCII), f"patterns.ts lacks a flag of {value}"
        return {"pattern": value.pattern, "flags": "".join(name for name, flag in FLAGS.items() if value.flags & flag)}
    if isinstance(value, bytes):
        return value.decode()
    return sorted(value) if isinstance(value, frozenset) else dataclasses.asdict(value)


def render():
    paths = {name: f"{package}.{name}" for package, names in MODULES.items() for name in names.split()}
    source = "".join(path.read_text() for path in (PACKAGE / "src").rglob("*.ts"))
    lines = {}
    for module, name in sorted(set(re.findall(r"\btables\.(\w+)\.([A-Z]\w*)", source))):
        constants = vars(importlib.import_module(paths[module]))
        value = constants[f"_{name}" if f"_{name}" in constants else name]
        lines.setdefault(module, []).append(f'    "{name}": {json.dumps(value, default=plain)}')
    blocks = [f'  "{module}": {{\n' + ",\n".join(entries) + "\n  }" for module, entries in lines.items()]
    return "{\n" + ",\n".join(blocks) + "\n}\n"


if __name__ == "__main__":
    FILE.write_text(render())
