"""A graph whose worker dies inside a nested graph, after it has used an answer."""

import os
import signal

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.types import interrupt

from scenarios.kit import Log, effect, line, logs


@task
def prepare():
    return effect("prepare")


def ask(state):
    first = interrupt("first")
    if effect("answered") == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return {"log": [first, interrupt("second")]}


def crash(state):
    if effect("crash") == 1:
        os.kill(os.getpid(), signal.SIGKILL)


def outer(state):
    prepare().result()
    return line(Log, before=logs("before"), crash=crash, ask=ask).compile().invoke({"log": ["input"]})


graph = line(Log, outer).compile(InMemorySaver())
