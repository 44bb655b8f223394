"""The expressions in nodes and routers."""

import operator
from collections.abc import Callable
from typing import Any

from langgraph.types import Send

from oracle.values import Obj, canon


def lookup(value: Any, path: list[Any]) -> Any:
    for part in path:
        if isinstance(value, dict):
            value = value.get(part)
        elif isinstance(value, list) and isinstance(part, int) and -len(value) <= part < len(value):
            value = value[part]
        else:
            return None
    return value


def text(*parts: Any) -> str:
    return "".join(p if isinstance(p, str) else canon(p) for p in parts)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "$len": lambda a: len(a or ()),
    "$add": lambda *terms: sum(t or 0 for t in terms),
    "$mod": operator.mod,
    "$concat": lambda *lists: [item for items in lists for item in items or ()],
    "$text": text,
    "$eq": lambda a, b: canon(a) == canon(b),
    "$lt": lambda a, b: (a or 0) < (b or 0),
    "$contains": lambda whole, part: part in whole,
    "$send": Send,
}


def evaluate(expr: Any, env: Obj) -> Any:
    if isinstance(expr, list):
        return [evaluate(e, env) for e in expr]
    if not isinstance(expr, dict):
        return expr
    name = next(iter(expr), "")
    if not name.startswith("$"):
        return {k: evaluate(e, env) for k, e in expr.items()}
    args = expr[name]
    match name:
        case "$get":
            return lookup(env["input"], args)
        case "$var":
            return lookup(env, args)
        case "$has":
            return args[0] in env["input"]
        case "$if":
            return evaluate(args[1] if evaluate(args[0], env) is True else args[2], env)
        case "$map":
            return [evaluate(args[1], env | {"item": x}) for x in evaluate(args[0], env) or ()]
    return FUNCTIONS[name](*evaluate(args, env))
