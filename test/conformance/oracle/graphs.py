"""Builds a case's graph on LangGraph."""

import copy
import operator
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.graph import StateGraph, add_messages
from langgraph.types import Command, RetryPolicy, interrupt

from oracle.expressions import evaluate, text
from oracle.values import Obj, canon, mask_ids, plain


def larger(current: int, update: int) -> int:
    return max(current, update)


def fold(current: int, update: int) -> int:
    return (current * 31 + update) % 1_000_003


def nest(current: Any, update: Any) -> str:
    return text("(", current, " ", update, ")")


CHANNELS: Obj = {
    "last_value": Any,
    "append": Annotated[list, operator.add],
    "add_messages": Annotated[list, add_messages],
    "sum": Annotated[int, operator.add],
    "merge": Annotated[dict, operator.or_],
    "max": Annotated[int, larger],
    "custom:fold": Annotated[int, fold],
    "custom:nest": Annotated[Any, nest],
}


class NodeFailure(Exception):
    """Raised by a `fail` op."""


class TransientFailure(NodeFailure):
    """The only failure that a retry policy retries."""


class Trace:
    """The node executions of one case, as seen from inside the nodes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._log: list[tuple[int, str]] = []

    def begin(self, path: str, step: int, node_input: Any) -> int:
        """Note one execution and return its attempt number."""
        key = (path, canon(mask_ids(node_input)))
        with self._lock:
            self._log.append((step, path))
            self._attempts[key] += 1
            return self._attempts[key]

    def drain(self) -> Obj:
        """Return `steps` and `runs` for the executions since the last drain."""
        with self._lock:
            log = sorted(self._log)
            self._log = []
        steps: dict[str, list[str]] = {}
        for step, path in log:
            if "/" not in path:
                steps.setdefault(str(step), []).append(path)
        return {"steps": steps, "runs": dict(Counter(sorted(path for _, path in log)))}


def make_node(ops: list[Obj], path: str, trace: Trace) -> Callable[..., Any]:
    def node(state: Any, config: RunnableConfig) -> Any:
        env = {"input": plain(state)}
        env["attempt"] = trace.begin(path, config["metadata"]["langgraph_step"], env["input"])
        update: Obj = {}
        goto: list[Any] = []
        graph = None
        for op in ops:
            if evaluate(op.get("when", True), env) is not True:
                continue
            if "write" in op:
                update |= evaluate(op["write"], env)
            elif "goto" in op:
                targets = evaluate(op["goto"], env)
                goto += targets if isinstance(targets, list) else [targets]
            elif "parent" in op:
                graph = Command.PARENT
            elif "interrupt" in op:
                env[op.get("as", "answer")] = interrupt(evaluate(op["interrupt"], env))
            elif "fail" in op:
                if env["attempt"] <= op["fail"]:
                    raise (NodeFailure if op.get("fatal") else TransientFailure)(path)
            elif "emit" in op:
                get_stream_writer()(evaluate(op["emit"], env))
            elif "sleep" in op:
                time.sleep(evaluate(op["sleep"], env) / 1000)
            else:
                raise NotImplementedError(f"unknown op {op}")
        if goto or graph:
            return Command(update=update or None, goto=goto, graph=graph)
        return update or None

    return node


def make_invoker(subgraph: Any) -> Callable[[Any], Any]:
    def invoker(state: Any) -> Any:
        return subgraph.invoke(state)

    return invoker


def make_router(expr: Any, name: str) -> Callable[[Any], Any]:
    def router(state: Any) -> Any:
        return evaluate(expr, {"input": plain(state)})

    router.__name__ = name  # routers on one node need distinct names
    return router


def breakpoints(graph: Obj) -> Obj:
    return {k: copy.copy(graph.get(k)) for k in ("interrupt_before", "interrupt_after")}


def assemble(graph: Obj, prefix: str, trace: Trace) -> StateGraph:
    def schema(name: str, keys: Any) -> Any:
        fields = {k: CHANNELS[graph["channels"][k]] for k in keys}
        return TypedDict(name, fields, total=False)  # type: ignore[operator]

    schemas = {f"{k}_schema": schema(k.title(), graph[k]) for k in ("input", "output") if k in graph}
    builder = StateGraph(schema("State", graph["channels"]), **schemas)
    for node in graph["nodes"]:
        path = prefix + node["name"]
        action: Any
        if "graph" in node:
            inner = node["graph"]
            action = assemble(inner, path + "/", trace).compile(**breakpoints(inner))
            if node.get("invoked"):
                action = make_invoker(action)
        else:
            action = make_node(node["ops"], path, trace)
        retry = None
        if "retry" in node:
            retry = RetryPolicy(
                max_attempts=node["retry"]["max_attempts"],
                initial_interval=0.001,
                jitter=False,
                retry_on=TransientFailure,
            )
        builder.add_node(node["name"], action, defer=node.get("defer", False), retry_policy=retry)
    for source, target in graph.get("edges", []):
        builder.add_edge(source, target)
    for join in graph.get("joins", []):
        builder.add_edge(join["from"], join["to"])
    for i, route in enumerate(graph.get("routes", [])):
        router = make_router(route["to"], f"route_{i}")
        builder.add_conditional_edges(route["from"], router, route.get("map"))
    return builder


def build_graph(case: Obj, trace: Trace | None = None) -> StateGraph:
    """Return the uncompiled graph of a case. Its nodes report executions to `trace`."""
    return assemble(case["graph"], "", trace or Trace())
