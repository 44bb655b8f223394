from typing import TypedDict

from langgraph.types import interrupt


class Text(TypedDict, total=False):
    text: str


def says(word):
    return lambda state: {"log": [word]}


def asks(question):
    return lambda state: {"log": [interrupt(question)]}
