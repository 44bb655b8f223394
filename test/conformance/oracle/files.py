"""Reads and writes files of cases."""

import json
from pathlib import Path
from typing import Any

from oracle.values import Obj


def pretty(value: Any, indent: int = 0, used: int = 0) -> str:
    """JSON that keeps whatever fits in 100 columns on one line."""
    flat = json.dumps(value, ensure_ascii=False)
    if indent + used + len(flat) < 100 or not value or not isinstance(value, (dict, list)):
        return flat
    if isinstance(value, dict):
        items = [(json.dumps(k, ensure_ascii=False) + ": ", v) for k, v in value.items()]
    else:
        items = [("", v) for v in value]
    lines = [" " * (indent + 2) + key + pretty(v, indent + 2, len(key)) for key, v in items]
    return flat[0] + "\n" + ",\n".join(lines) + "\n" + " " * indent + flat[-1]


def load(path: Path) -> list[Obj]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file] if path.suffix == ".jsonl" else [json.load(file)]


def save(path: Path, cases: list[Obj]) -> None:
    if path.suffix == ".jsonl":
        chunks = [json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in cases]
    else:
        chunks = [pretty(case) for case in cases]
    path.write_text("".join(chunk + "\n" for chunk in chunks), encoding="utf-8")
