"""A worker for the tests in which workers die."""

import os
import time

import stepmesh
from meshes import Ledger

worker = stepmesh.Worker()


@worker.node
def healthy(state):
    ledger = Ledger(state["input"])
    ledger.add("began")
    ledger.wait_for("open")
    time.sleep(2)


@worker.node
def quick(_):
    return {"log": ["quick"]}


@worker.node
def killer(state):
    Ledger(state["input"]).add("killed")
    os._exit(1)
