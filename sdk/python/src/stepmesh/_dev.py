"""The worker of `stepmesh dev`, whose other side is internal/cli/reload.

It imports its libraries, waits for a line on standard input, loads the project, and serves it until that input ends.
It reports on standard output, with a line of JSON for each fact. The project's own output goes to standard error.
"""

import argparse
import contextlib
import importlib
import json
import logging
import os
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, BinaryIO

from stepmesh._link import log
from stepmesh._loading import Refused, is_own_code
from stepmesh.errors import StepmeshError
from stepmesh.v1 import error_pb2

# Threads that the project has left running get this long to end.
_EXIT_WITHIN_SECONDS = 2


class _Supervisor:
    """Takes standard input and output for itself, so that the project can neither read nor write them."""

    def __init__(self) -> None:
        self._orders: BinaryIO = os.fdopen(os.dup(0), "rb", buffering=0)
        self._reports = os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)

    def report(self, **facts: Any) -> None:
        with contextlib.suppress(OSError):  # it has gone, and this process is about to follow
            os.write(self._reports, b"\n" + json.dumps(facts).encode() + b"\n")

    def await_order_to_load(self) -> None:
        if not self._orders.readline():
            sys.exit()

    def serving(self, names: list[str]) -> None:
        threading.Thread(target=self._await_order_to_stop, name="stepmesh-dev", daemon=True).start()
        self.report(graphs=names)

    def _await_order_to_stop(self) -> None:
        self._orders.read()
        signal.raise_signal(signal.SIGTERM)

    def failed(self, error: error_pb2.Error) -> None:
        print(error.trace.rstrip() or error.message, file=sys.stderr)


def _listen_for_debugger(options: argparse.Namespace) -> None:
    try:
        debugpy = importlib.import_module("debugpy")
        debugpy.listen((options.debug_host, options.debug_port))
    except ImportError:
        raise Refused("--debug-port needs the package debugpy") from None
    except RuntimeError as error:
        raise Refused(f"--debug-port: {error}") from None
    print(f"A debugger can attach to {options.debug_host}:{options.debug_port}.", file=sys.stderr)
    if options.wait_for_client:
        debugpy.wait_for_client()


def _show(refusal: BaseException) -> None:
    """Prints what the project's code has raised, from where its own code begins, and then the refusal."""
    cause: BaseException | None = refusal
    while isinstance(cause, Refused):
        cause = cause.__context__
    if cause and cause is not refusal:
        shown = traceback.TracebackException.from_exception(cause)
        while shown.stack and not is_own_code(shown.stack[0].filename):
            del shown.stack[0]
        if shown.stack or isinstance(cause, SyntaxError):
            print("".join(shown.format()), end="", file=sys.stderr)
    print(f"stepmesh: {refusal}", file=sys.stderr)


def _serve(supervisor: _Supervisor, options: argparse.Namespace) -> None:
    try:
        from stepmesh.langgraph import _opened_files, _project, _project_file
    except ImportError as error:
        raise Refused(f"{sys.executable}: {error}") from None
    supervisor.await_order_to_load()
    if options.debug_port:
        _listen_for_debugger(options)
    opened = _opened_files.OpenedFiles(supervisor.report)
    opened.note_read(str(options.project))
    sys.addaudithook(opened.audit)

    def load_environment(env: _project_file.Env, base: Path) -> None:
        """As under `langgraph dev`, the project's variables replace the shell's. Stepmesh's own stay."""
        if isinstance(env, str):
            opened.note_read(os.path.abspath(base / env))
        settings = {name: value for name, value in os.environ.items() if name.startswith("STEPMESH_")}
        _project_file.load_environment(env, base, replace=True)
        os.environ.update(settings)

    worker = _project.from_file(options.project, load_environment)
    worker._observer = supervisor
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.WARNING)
    worker.run()


def main() -> None:
    supervisor = _Supervisor()
    supervisor.report(started=True)
    parser = argparse.ArgumentParser()
    parser.add_argument("project", type=Path)
    parser.add_argument("--debug-host")
    parser.add_argument("--debug-port", type=int)
    parser.add_argument("--wait-for-client", action="store_true")
    status = 1
    try:
        _serve(supervisor, parser.parse_args())
        status = 0
    except (Refused, StepmeshError, ValueError) as error:
        _show(error)
    finally:
        limit = threading.Timer(_EXIT_WITHIN_SECONDS, os._exit, [status])
        limit.daemon = True
        limit.start()
    sys.exit(status)


if __name__ == "__main__":
    main()
