"""Run conformance cases on the installed LangGraph. ../README.md defines the format.

    python -m oracle check FILE...     compare with the recorded expectations
    python -m oracle record FILE...    run each case three times and store what it did
    python -m oracle draw FILE         replace a .jsonl file with random cases of nested graphs, and record them

FILE is a .json file with one case or a .jsonl file with one case per line.
"""

import argparse
import logging
import sys
from pathlib import Path

from oracle.files import load, save
from oracle.generate import draw_case
from oracle.player import check_case, record_case


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m oracle", description="Run conformance cases on LangGraph.")
    parser.add_argument("action", choices=["check", "record", "draw"])
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 100], metavar=("FIRST", "END"), help="for draw")
    args = parser.parse_args()
    logging.getLogger("langgraph").setLevel(logging.ERROR)  # some cases provoke warnings
    passed = 0
    failed = 0
    for path in args.files:
        cases = [draw_case(seed) for seed in range(*args.seeds)] if args.action == "draw" else load(path)
        for case in cases:
            try:
                problems = check_case(case) if args.action == "check" else record_case(case)
            except Exception as error:
                problems = [f"could not be run: {error!r}"]
            for problem in problems:
                print(f"FAIL {case['name']}: {problem}")
            failed += bool(problems)
            passed += not problems
        if args.action != "check":
            save(path, cases)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
