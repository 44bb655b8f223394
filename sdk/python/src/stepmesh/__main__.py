"""python -m stepmesh serve TARGET"""

import argparse
import logging
import sys

from stepmesh import _threads
from stepmesh._loading import Refused, load
from stepmesh.errors import StepmeshError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m stepmesh")
    serve = parser.add_subparsers(dest="command", required=True).add_parser(
        "serve", help="run a worker", epilog="Settings come from STEPMESH_ variables, such as STEPMESH_ADDRESS."
    )
    serve.add_argument(
        "target",
        nargs="?",
        default="langgraph.json",
        help="MODULE:ATTR or FILE.py:ATTR, naming a Worker, a LangGraph graph or a dict of graphs; or a langgraph.json",
    )
    target = parser.parse_args().target
    try:
        worker = load(target)
    except Refused as error:
        sys.exit(f"stepmesh: {error}")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stepmesh").setLevel(logging.INFO)
    try:
        worker.run()
    except (StepmeshError, ValueError) as error:
        sys.exit(f"stepmesh: {error}")
    _threads.limit_exit()


if __name__ == "__main__":
    main()
