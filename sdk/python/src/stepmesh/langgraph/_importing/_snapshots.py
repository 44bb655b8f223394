"""A server's snapshots as an import's checkpoints.

A snapshot lacks some of what a checkpoint holds: the arguments of Sends, the progress of joins, where finished tasks
lead, and earlier answers. These are worked out from the history, the runs and the graph. Where the thread may go on and
that cannot be done, it is left out.
"""

import functools
import inspect
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from langgraph.constants import END, START
from langgraph.types import Interrupt, Send

from stepmesh.langgraph._checkpoints import deferred_in, joins_of
from stepmesh.langgraph._importing import _routing
from stepmesh.langgraph._importing._reach import Reach, reach_of
from stepmesh.langgraph._importing._reviving import revived, with_messages
from stepmesh.langgraph._importing._source import Contents, LeftOut, Task, position_of, task_ns
from stepmesh.langgraph._private import ROOT, TASKS, interrupt_id_at, is_xxh3_128_hexdigest, keys
from stepmesh.langgraph._settings import RunSettings
from stepmesh.langgraph._shape import GOTO, UNKNOWN, Shape, Writes


def _hidden(what: str) -> LeftOut:
    return LeftOut(f"the server does not show {what}; let the thread finish there, and import it again")


class History(Protocol):
    """What a snapshot needs of its thread."""

    def snapshot(self, id: str) -> "Snapshot | None": ...

    def inside(self, task_id: str) -> Sequence["Snapshot"]:
        """The snapshots of the graph that a task is seen to hold, oldest first."""

    def has_checkpoints(self, ns: str) -> bool: ...

    def resumes(self) -> list[tuple[datetime, Any]]:
        """When each run that did not fail was given a `resume`, and what that was, oldest first."""


@dataclass
class _Waiting:
    """The joins and the deferred nodes that are under way at a checkpoint."""

    joins: dict[str, frozenset[str]] = field(default_factory=dict)
    deferred: frozenset[str] = frozenset()
    # There may be more, which a router, a Command or an edit has begun.
    is_unsure: bool = False


@functools.lru_cache(1024)
def _reach(shape: Shape, node: str) -> Reach:
    return reach_of(shape.graph.nodes[node].bound)


def _may_jump(shape: Shape, node: str) -> bool:
    return node != START and (bool(shape.graph.builder.nodes[node].ends) or _reach(shape, node).jumps)


class Snapshot:
    def __init__(self, history: History, shown: dict[str, Any]) -> None:
        self._history = history
        # A thread is read newest first and imported oldest first, so all of it is held.
        self._packed = zlib.compress(json.dumps([shown["values"], shown["tasks"]]).encode(), 1)
        self._keys = set(shown["values"]) if isinstance(shown["values"], dict) else set()
        self._nodes = {task["name"] for task in shown["tasks"]}
        self._waiting = _Waiting()
        self.ns: str = shown["checkpoint"]["checkpoint_ns"]
        self.id: str = shown["checkpoint"]["checkpoint_id"]
        self.parent_id: str = (shown["parent_checkpoint"] or {}).get("checkpoint_id", "")
        self.created_at = datetime.fromisoformat(shown["created_at"])
        self.metadata: Mapping[str, Any] = shown["metadata"] or {}
        self.is_newest = False
        self.question_ids = {question["id"] for task in shown["tasks"] for question in task["interrupts"]}

    def names(self) -> tuple[set[str], set[str]]:
        return self._nodes - {START}, self._keys

    def has_tasks_of(self, graph: Any) -> bool:
        return False

    def _shown(self, shape: Shape) -> Contents:
        """Has only the state, and its tasks only their writes to that."""
        values, tasks = json.loads(zlib.decompress(self._packed))
        if missing := sorted(self._nodes - shape.graph.nodes.keys()):
            raise LeftOut(f"the server's graph has a node {missing[0]!r}, which the project's lacks")
        return Contents(dict(_writes(shape, values)), [_task(shape, task) for task in tasks])

    def read(self, shape: Shape | None, settings: RunSettings, *, live: bool) -> Contents:
        if shape is None:
            raise LeftOut(f"the project has no graph that fits its checkpoints in {self.ns!r}")
        contents = self._shown(shape)
        if shape.is_workflow:
            return self._of_workflow(shape, contents, live=live)
        self._waiting = self._follow_parent(shape)
        triggers = self._triggers(shape, contents.tasks, live=live)
        if sends := self._sends(shape, settings, contents.tasks, live=live):
            triggers[TASKS] = sends
        for task in contents.tasks if live else ():
            if task.writes is None:
                self._complete_open(shape, task)
            else:
                task.writes = [*task.writes, *self._targets(shape, settings, task)]
        contents.values |= triggers
        return contents

    def _of_workflow(self, shape: Shape, contents: Contents, *, live: bool) -> Contents:
        (node,) = shape.graph.nodes.values()
        function = node.bound.func or node.bound.afunc
        if live and contents.tasks:
            raise _hidden("the input of an @entrypoint, or the results of its tasks")
        if live and "previous" in inspect.signature(function).parameters:
            raise LeftOut("the server does not show what its @entrypoint has saved as `previous`")
        if contents.tasks:
            contents.values[START] = {UNKNOWN: True}
        return contents

    def _follow_parent(self, shape: Shape) -> _Waiting:
        """Does to the parent's joins and deferred nodes what its superstep has done."""
        joins = joins_of(shape)
        deferred = deferred_in(shape)
        parent = self._history.snapshot(self.parent_id)
        source = self.metadata.get("source")
        if not joins and not deferred:
            return _Waiting()
        if parent is None:
            return _Waiting(is_unsure=source != "input" and bool(self._nodes))
        before = parent._waiting
        if source == "fork":
            return before
        tasks = parent._shown(shape).tasks
        started = {task.node for task in tasks if task.send is None}
        ran = {task.node for task in tasks if source == "loop" or (source == "update" and task.writes is not None)}
        waiting = _Waiting(deferred=before.deferred - started)
        for key, (sources, target) in joins.items():
            seen = before.joins.get(key, frozenset())
            was_due = target in started and seen == set(sources)
            waiting.joins[key] = (frozenset() if was_due else seen) | ran.intersection(sources)
        nodes = [node for node in shape.spec.nodes if node.name in ran]
        waiting.deferred |= deferred.intersection(target for node in nodes for target in node.edges)
        may_have_named = any(
            (deferred and (node.open_ended or (node.name != START and _reach(shape, node.name).jumps)))
            or deferred.intersection(destination.node for destination in node.destinations)
            for node in nodes
        )
        is_unsure = before.is_unsure or may_have_named or self.metadata.get("step") != parent.metadata["step"] + 1
        # Nothing is deferred past the end of a run.
        waiting.is_unsure = bool(self._nodes) and (is_unsure or (source == "update" and not ran))
        return waiting

    def _triggers(self, shape: Shape, tasks: list[Task], *, live: bool) -> dict[str, Any]:
        deferred = deferred_in(shape)
        named = {task.node for task in tasks if task.send is None}
        if live and self._waiting.is_unsure and not (deferred and deferred <= named):
            raise _hidden("which deferred nodes and joins are waiting")
        triggers: dict[str, Any] = {GOTO + node: None for node in named - deferred - {START}}
        triggers |= {GOTO + node: (None, node in named) for node in self._waiting.deferred | (named & deferred)}
        for key, (sources, target) in joins_of(shape).items():
            seen = set(self._waiting.joins.get(key, ()))
            if target in deferred:
                triggers[key] = seen, target in named
            elif target in named or seen != set(sources):
                triggers[key] = seen
        for task in tasks:
            if task.node == START and task.writes is None and live:
                raise _hidden("the input that the thread has yet to take")
            if task.node == START:
                given = dict(task.writes or ())
                triggers[START] = given.get(ROOT, given)
        return triggers

    def _sends(self, shape: Shape, settings: RunSettings, tasks: list[Task], *, live: bool) -> list[Send]:
        sent = sorted((task for task in tasks if task.send is not None), key=lambda task: task.merge_order)
        routed = self._routed_sends(shape, settings, may_run_own=live) if sent else []
        if [send.node for send in routed] == [task.node for task in sent]:
            return routed
        return [Send(task.node, self._argument(shape, task, live=live)) for task in sent]

    def _routed_sends(self, shape: Shape, settings: RunSettings, *, may_run_own: bool) -> list[Send]:
        parent = self._history.snapshot(self.parent_id)
        if parent is None:
            return []
        if self.metadata.get("source") == "fork":
            return parent._routed_sends(shape, settings, may_run_own=may_run_own)
        before = parent._shown(shape)
        finished = sorted((task for task in before.tasks if task.writes is not None), key=lambda t: t.merge_order)
        sends = []
        for task in finished:
            if may_run_own or not _routing.has_own_routers(shape, task.node):
                step = parent.metadata["step"]
                writes = _routing.routes(shape, settings, before.values, step, task.node, task.writes or ())
                sends += [send for key, send in writes if key == TASKS]
        return sends

    def _argument(self, shape: Shape, task: Task, *, live: bool) -> Any:
        """A subgraph's first snapshot shows what it was given."""
        inside = self._history.inside(task.id)
        if inside and task.node in shape.children:
            first = inside[0]._shown(shape.children[task.node]).tasks
            if first and first[0].node == START and first[0].writes is not None:
                return dict(first[0].writes)
        if live and task.writes is None:
            raise _hidden(f"the argument of a Send to {task.node!r}, and no router gives it")
        return {UNKNOWN: True}

    def _targets(self, shape: Shape, settings: RunSettings, task: Task) -> Writes:
        """Gives what a finished task has written to start others."""
        inside = self._history.inside(task.id)
        has_left_subgraph = bool(inside and inside[-1]._nodes)
        if _may_jump(shape, task.node) or has_left_subgraph:
            raise _hidden(f"where the Command of the finished node {task.node!r} leads")
        (edges,) = (node.edges for node in shape.spec.nodes if node.name == task.node)
        targets: list[tuple[str, Any]] = [(GOTO + target, None) for target in edges if target != END]
        targets += [(key, task.node) for key, (sources, _) in joins_of(shape).items() if task.node in sources]
        values = self._shown(shape).values  # a reducer may change what it is given
        return [
            *targets,
            *_routing.routes(shape, settings, values, self.metadata["step"], task.node, task.writes or ()),
        ]

    def _complete_open(self, shape: Shape, task: Task) -> None:
        """Finds the answers that an unfinished task has had, and checks that it has done nothing else unseen."""
        ns = task_ns(self.ns, task)
        inside = self._history.inside(task.id)
        has_begun = bool(task.interrupts or task.error or inside)
        reach = _reach(shape, task.node)
        if has_begun and reach.calls_tasks:
            raise _hidden(f"the results of the @task calls in node {task.node!r}")
        if task.error and shape.graph.nodes[task.node].error_handler_node:
            raise _hidden(f"how far the error handler of node {task.node!r} has come")
        is_subgraph = task.node in shape.children
        if not is_subgraph and (
            self._history.has_checkpoints(f"{ns}|1" if inside else ns) or (inside and reach.graphs > 1)
        ):
            raise _hidden(f"the state of a graph that has run inside node {task.node!r}")
        own = {question.id for question in task.interrupts} - (inside[-1].question_ids if inside else set())
        asked = position_of(min(own), ns) if own else 0
        if asked is None or len(own) > 1:
            raise _hidden(f"what has asked the question in node {task.node!r}")
        if not task.interrupts or (is_subgraph and not own):
            return
        resumes = self._history.resumes()
        # Those that came while its graph ran were for that graph.
        began = next((snapshot.created_at for snapshot in inside if snapshot.created_at > self.created_at), None)
        before = [resume for time, resume in resumes if time > self.created_at and not (began and time > began)]
        after = [resume for time, resume in resumes if began and own and time > inside[-1].created_at]
        task.answers = _answers(ns, before + after)
        # In earlier releases, all of a task's questions had the id of its first.
        if asked not in (0, len(task.answers)):
            raise _hidden(f"the {asked} answers that node {task.node!r} has had, since its runs are gone")


def _answers(ns: str, resumes: list[Any]) -> list[Any]:
    """An answer without an id is taken only while one question is open, and the task in `ns` has had one all along."""
    answers: list[Any] = []
    for resume in resumes:
        if not (isinstance(resume, dict) and all(map(is_xxh3_128_hexdigest, resume))):
            answers.append(resume)
            continue
        ids = [id for id in (interrupt_id_at(ns, len(answers)), interrupt_id_at(ns, 0)) if id in resume]
        answers += [resume[id] for id in ids[:1]]
    return answers


def _writes(shape: Shape, shown: Any) -> list[tuple[str, Any]]:
    """Takes a snapshot's values, or a task's result."""
    bare = shape.graph.stream_channels_asis
    if isinstance(bare, str):
        return [] if shown is None else [(bare, revived(shape.channels[bare], shown))]
    writes = []
    for key, value in (shown or {}).items():
        if key not in shape.channels:
            raise LeftOut(f"the server's graph has a key {key!r}, which the project's lacks")
        is_several = isinstance(value, dict) and value.keys() == {"$writes"}
        writes += [(key, revived(shape.channels[key], one)) for one in (value["$writes"] if is_several else [value])]
    return writes


def _task(shape: Shape, shown: dict[str, Any]) -> Task:
    kind, place, *_ = shown["path"]
    task = Task(shown["id"], shown["name"], place if kind == keys.PUSH else None, error=shown["error"])
    if shown["result"] is not None:
        task.writes = _writes(shape, shown["result"])
    task.interrupts = [_question(question) for question in shown["interrupts"]]
    return task


def _question(shown: dict[str, Any]) -> Interrupt:
    schema = {"response_schema": shown["response_schema"]} if shown.get("response_schema") else {}
    return Interrupt(with_messages(shown["value"]), shown["id"], **schema)
