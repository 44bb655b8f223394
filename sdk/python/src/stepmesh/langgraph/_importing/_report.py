"""What an import prints: results on standard output, and progress and warnings on standard error."""

import json
import sys
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, TextIO

from stepmesh.langgraph._importing._transfer import Result
from stepmesh.v1 import foreign_pb2 as pb

_COUNTED = {
    pb.IMPORT_OUTCOME_CREATED: "created",
    pb.IMPORT_OUTCOME_UPDATED: "updated",
    pb.IMPORT_OUTCOME_UNCHANGED: "unchanged",
}
_CAUSES = {
    pb.IMPORT_OUTCOME_DIVERGED: "it has changed both at the source and on the mesh, and stays as it is on the mesh",
    pb.IMPORT_OUTCOME_TAKEN: "the mesh has another of that name, which did not come from this source",
}
_LEFT_OUT = "left_out"
_LONGEST_CAUSE = 1000


class Report:
    """Safe for concurrent use. `clean` takes the secrets out of a text that a library has worded."""

    def __init__(self, out: TextIO, *, as_json: bool, dry_run: bool) -> None:
        self._out = out
        self._as_json = as_json
        self._dry_run = dry_run
        self._lock = threading.Lock()
        self._counts: dict[str, Counter[str]] = {"thread": Counter(), "item": Counter()}
        self._has_open_line = False
        self.clean: Callable[[str], str] = str
        # How many threads there are, if that is known.
        self.total: int | None = None

    @property
    def is_complete(self) -> bool:
        return not any(counts[_LEFT_OUT] for counts in self._counts.values())

    def _print(self, file: TextIO, text: str, fields: dict[str, Any]) -> None:
        with self._lock:
            if self._has_open_line:
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
                self._has_open_line = False
            printable = "".join(c if c.isprintable() else "\ufffd" for c in text)
            print(json.dumps(fields) if self._as_json else printable, file=file, flush=True)

    def _worded(self, cause: str) -> str:
        return " ".join(self.clean(cause).split())[:_LONGEST_CAUSE]

    def add(self, kind: str, name: str | list[str], result: Result) -> None:
        """`kind` is "thread" or "item". An item's name is its path and its key."""
        with self._lock:
            self._counts[kind][_COUNTED.get(result.outcome, _LEFT_OUT)] += 1
        quoted = json.dumps(name, ensure_ascii=False)
        if result.outcome not in _COUNTED:
            cause = self._worded(result.failure or _CAUSES[result.outcome])
            self._print(self._out, f"Left out {kind} {quoted}: {cause}", {kind: name, "cause": cause})
        elif result.unreachable:
            self.warn(f"Thread {quoted} lacks {result.unreachable} nested checkpoints that none of its tasks leads to.")

    def warn(self, text: str) -> None:
        self._print(sys.stderr, text, {"warning": text})

    def fail(self, cause: str) -> None:
        cause = self._worded(cause)
        self._print(sys.stderr, f"stepmesh: {cause}", {"error": {"message": cause}})

    def progress(self) -> None:
        """On a terminal it rewrites one line."""
        with self._lock:
            threads = self._counts["thread"].total()
            items = self._counts["item"].total()
        text = f"Read {threads}{'' if self.total is None else f' of {self.total}'} threads and {items} items."
        if self._as_json or not sys.stderr.isatty():
            self._print(sys.stderr, text, {"progress": {"threads": threads, "total": self.total, "items": items}})
            return
        with self._lock:
            print(f"\r{text}", end="", file=sys.stderr, flush=True)
            self._has_open_line = True

    def summarize(self) -> None:
        names = (*_COUNTED.values(), _LEFT_OUT)
        counts = {f"{kind}s": {name: counted[name] for name in names} for kind, counted in self._counts.items()}
        if self._as_json:
            self._print(self._out, "", counts | {"dry_run": self._dry_run})
            return
        for kind, counted in counts.items():
            parts = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counted.items())
            self._print(self._out, f"{kind.capitalize()}: {parts}.", {})
        if self._dry_run:
            self._print(self._out, "That was a dry run, so the mesh has kept nothing.", {})
