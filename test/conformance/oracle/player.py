"""Plays a case's script, and compares or records what it did."""

import copy
import uuid
from collections.abc import Callable
from itertools import groupby
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import EmptyInputError, GraphRecursionError, InvalidUpdateError
from langgraph.graph import StateGraph
from langgraph.types import Command

from oracle.expressions import evaluate
from oracle.graphs import NodeFailure, Trace, breakpoints, build_graph
from oracle.values import Obj, canon, mask_ids, plain, unordered

Compile = Callable[..., Any]  # (builder, *, checkpointer, interrupt_before, interrupt_after)

ERROR_KINDS: list[tuple[Any, str]] = [
    (NodeFailure, "node_error"),
    (GraphRecursionError, "recursion_limit"),
    (InvalidUpdateError, "invalid_update"),
    (EmptyInputError, "empty_input"),
    (KeyError, "invalid_route"),
    ((TypeError, ValueError), "reducer_error"),
]


def error_kind(error: Exception) -> str:
    """Classify an error. An adapter may name the kind itself in `error.conformance_kind`."""
    if kind := getattr(error, "conformance_kind", None):
        return kind
    if type(error) is RuntimeError:
        return "invalid_resume"
    for types, kind in ERROR_KINDS:
        if isinstance(error, types):
            return kind
    raise error


def in_stable_order(events: list[list[Any]]) -> list[list[Any]]:
    """Sort each stretch of events that lies between two state snapshots."""

    def is_snapshot(event: list[Any]) -> bool:
        return event[0] == "values" and "__interrupt__" not in event[1]

    stretches = groupby(events, is_snapshot)
    return [e for fixed, group in stretches for e in (group if fixed else unordered(list(group)))]


class Player:
    """Plays calls against one compiled graph and reports what each of them did."""

    def __init__(self, case: Obj, compile: Compile = StateGraph.compile) -> None:
        self.trace = Trace()
        self.namespace = uuid.uuid4().hex  # keeps runs apart on a shared store
        self.durable = case["graph"].get("checkpointer", True)
        saver = InMemorySaver() if self.durable else None
        self.edited: Obj | None = None  # where the latest update_state has saved its checkpoint
        self.app: Any
        try:
            builder = build_graph(case, self.trace)
            self.app = compile(builder, checkpointer=saver, **breakpoints(case["graph"]))
        except ValueError:
            self.app = None

    def play(self, call: Obj) -> Obj:
        if self.app is None:
            return {"error": "invalid_graph"}
        call = copy.deepcopy(call)
        try:
            seen = getattr(self, "_" + call["call"])(call)
        except Exception as error:
            seen = {"error": error_kind(error)}
        if call["call"] in ("invoke", "stream"):
            # Writes that cannot be merged also make the thread's state unreadable.
            if self.durable and seen.get("error") not in ("invalid_update", "reducer_error"):
                seen["next"] = sorted(self.app.get_state(self.thread(call)).next)
            seen |= self.trace.drain()
        return {k: mask_ids(plain(v)) for k, v in seen.items() if k not in call.get("omit", [])}

    def thread(self, call: Obj) -> Obj:
        return {"configurable": {"thread_id": f"{self.namespace}-{call.get('thread', 'main')}"}}

    def locate(self, call: Obj) -> Obj | None:
        """The config of the graph that a call is about, or None if the way to it names a node that has had no task."""
        config: Obj | None = self.thread(call)
        for name in call.get("inside", []):
            history = self.app.get_state_history(config) if config else ()
            config = next((task.state for past in history for task in past.tasks if task.name == name), None)
        return config

    def checkpoints(self, call: Obj) -> list[Any]:
        """The snapshots of the graph that a call is about, oldest first."""
        return list(self.app.get_state_history(self.locate(call)))[::-1]

    def _config(self, call: Obj) -> Obj:
        config = self.edited if call.get("from_edit") else self.locate(call)
        if config is None:
            raise NotImplementedError("the call names a subgraph or an edit that does not exist")
        config = dict(config)
        if "checkpoint" in call:
            config = dict(self.checkpoints(call)[call["checkpoint"]].config)
        if "recursion_limit" in call:
            config["recursion_limit"] = call["recursion_limit"]
        return config | {"max_concurrency": 64}  # results must not depend on the core count

    def _input(self, call: Obj) -> Any:
        if "command" not in call:
            return call["input"]
        command = call["command"]
        resume = command.get("resume")
        if "resume_map" in command:
            answers = {canon(value): answer for value, answer in command["resume_map"]}
            pending = self.app.get_state(self.thread(call)).interrupts
            questions = {i.id: canon(plain(i)) for i in pending}
            resume = {id: answers[key] for id, key in questions.items() if key in answers}
        goto = evaluate(command.get("goto", []), {})
        return Command(resume=resume, update=command.get("update"), goto=goto)

    def _compile(self, call: Obj) -> Obj:
        return {}

    def _invoke(self, call: Obj) -> Obj:
        values = self.app.invoke(self._input(call), self._config(call))
        interrupts = values.pop("__interrupt__", []) if values else []
        return {"values": values, "interrupts": unordered(interrupts)}

    def _stream(self, call: Obj) -> Obj:
        events: list[list[Any]] = []
        outcome: Obj = {}
        nested = call.get("subgraphs", False)
        try:
            for *where, mode, data in self.app.stream(
                self._input(call), self._config(call), stream_mode=call["modes"], subgraphs=nested
            ):
                path = "/".join(part.split(":")[0] for part in where[0]) if nested else ""
                events.append([mode, plain(data), path] if path else [mode, plain(data)])
        except Exception as error:
            outcome["error"] = error_kind(error)
        return outcome | {"events": events if call.get("ordered") else in_stable_order(events)}

    def _get_state(self, call: Obj) -> Obj:
        return self._state_at(self._config(call))

    def _state_at(self, config: Obj) -> Obj:
        state = self.app.get_state(config)
        return {
            "values": state.values,
            "next": sorted(state.next),
            "interrupts": unordered(state.interrupts),
            "step": (state.metadata or {}).get("step"),
        }

    def _update_state(self, call: Obj) -> Obj:
        self.edited = None
        self.edited = self.app.update_state(self._config(call), call["values"], as_node=call.get("as_node"))
        saved = self.edited["configurable"]
        return self._state_at({"configurable": {key: saved[key] for key in ("thread_id", "checkpoint_ns")}})

    def _get_history(self, call: Obj) -> Obj:
        def ident(config: Obj | None) -> str | None:
            return config["configurable"]["checkpoint_id"] if config else None

        everything = self.checkpoints(call)
        index = {ident(s.config): k for k, s in enumerate(everything)}
        before = everything[call["before"]].config if "before" in call else None
        page = self.app.get_state_history(self.locate(call), before=before, limit=call.get("limit"))
        rows = [
            {
                "step": s.metadata["step"],
                "source": s.metadata["source"],
                "parent": index.get(ident(s.parent_config)),
                "next": sorted(s.next),
                "values": s.values,
            }
            for s in page
        ]
        return {"history": rows[::-1]}


def run_case(case: Obj, compile: Compile = StateGraph.compile) -> list[Obj]:
    """Play a case's script and return one observation per call."""
    player = Player(case, compile)
    return [player.play(call) for call in case["script"]]


def check_case(case: Obj, compile: Compile = StateGraph.compile) -> list[str]:
    """Return the differences from the recorded expectations; none means the case passes."""
    problems = []
    for i, (call, seen) in enumerate(zip(case["script"], run_case(case, compile))):
        expect = call["expect"]
        for key in sorted(expect.keys() | seen.keys()):
            want, got = (canon(side[key]) if key in side else "nothing" for side in (expect, seen))
            if want != got:
                problems.append(f"call {i} ({call['call']}) {key}: expected {want}, got {got}")
    return problems


def record_case(case: Obj) -> list[str]:
    """Store expectations in the case, provided that three runs agree."""
    runs = [run_case(case) for _ in range(3)]
    if len({canon(run) for run in runs}) > 1:
        return ["three runs did not agree; not recorded"]
    for call, seen in zip(case["script"], runs[0]):
        call["expect"] = seen
    return []
