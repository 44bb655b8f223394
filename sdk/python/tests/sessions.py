"""Plays a scenario's script on a graph, and notes all that a user would see."""

import asyncio
import dataclasses
import itertools
import re
import uuid

from langgraph.types import StateSnapshot
from pydantic import BaseModel

MODES = ["values", "updates", "custom", "messages"]
GENERATED = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(-0)?|20[2-9][1-9]-\d\d-\d\dT[\d:.+]+")
UNTRACKED = ("counter", "run_model_call_count")
SHOWN_METADATA = ("langgraph_node", "tags", "lc_agent_name", "langgraph_step")


def comparable(value):
    """Keeps types, and drops generated ids and times, and Pydantic's record of which fields were set."""
    if isinstance(value, StateSnapshot):
        tasks = [
            [task.name, task.interrupts, task.result, task.error, isinstance(task.state, tuple) and task.state]
            for task in value.tasks
        ]
        about = [value.metadata.get(key) for key in ("step", "source", "m")] if value.metadata else None
        return comparable({"values": value.values, "next": value.next, "tasks": tasks, "about": about})
    if isinstance(value, BaseModel):
        return {"class": type(value).__name__} | comparable(dict(value))
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"class": type(value).__name__} | comparable(fields)
    if type(value) is dict:
        return {repr(key): comparable(item) for key, item in sorted(value.items(), key=lambda pair: repr(pair[0]))}
    if type(value) in (list, tuple):
        return type(value)(map(comparable, value))
    return GENERATED.sub("*", value if type(value) is str else f"<{value!r}>")


def as_langgraph_shows(state, graph):
    """LangGraph shows a task's graph only if it can find that in the node's code. The mesh shows all."""
    tasks = []
    for task in state.tasks:
        held = graph.nodes[task.name].subgraphs
        is_shown = held and isinstance(task.state, StateSnapshot)
        tasks.append(task._replace(state=as_langgraph_shows(task.state, held[0]) if is_shown else None))
    return state._replace(tasks=tuple(tasks))


def tracked(values):
    """The mesh leaves UntrackedValue channels out of its events."""
    return {key: value for key, value in values.items() if key not in UNTRACKED} if type(values) is dict else values


def in_stable_order(events):
    """Sorts the events between two states of the top graph, since parallel tasks finish in any order."""
    stretches = itertools.groupby(events, lambda e: e[:2] == ((), "values") and "'__interrupt__'" not in e[2])
    return [event for fixed, group in stretches for event in (group if fixed else sorted(group, key=repr))]


class Session:
    """`style` is how runs are made: "invoke", "stream", or "astream", which includes subgraphs."""

    def __init__(self, app, style, ledger):
        self.app = app
        self.style = style
        self.ledger = ledger
        self.token = uuid.uuid4().hex
        self.config = {"configurable": {"thread_id": self.token, "ledger": str(ledger.path)}}
        self.seen = []

    def play(self, script):
        for step in script:
            step(self) if callable(step) else self.run(step)
        return self.seen

    def note(self, what, value):
        self.seen.append((what, comparable(value)))
        return value

    def run(self, input, config=None, *, read_state=True, **options):
        config = dict(config or self.config)
        config["configurable"] = self.config["configurable"] | config["configurable"]
        events = []
        try:
            if self.style == "invoke":
                self.note("result", self.ordered(self.app.invoke(input, config, **options)))
            elif self.style == "ainvoke":
                self.note("result", self.ordered(asyncio.run(self.app.ainvoke(input, config, **options))))
            elif self.style == "stream":
                events.extend(((), *event) for event in self.app.stream(input, config, stream_mode=MODES, **options))
            else:
                asyncio.run(self.collect(events, input, config, options))
        except Exception as error:
            self.note("error", type(error).__name__)
        self.seen.append(("events", in_stable_order([comparable(self.trimmed(*event)) for event in events])))
        self.note("effects", dict(self.ledger.counts()))
        if read_state:
            self.note_state()

    async def collect(self, events, input, config, options):
        async for event in self.app.astream(input, config, stream_mode=MODES, subgraphs=True, **options):
            events.append(event)

    @staticmethod
    def ordered(result):
        if isinstance(result, dict) and "__interrupt__" in result:
            result["__interrupt__"].sort(key=lambda interrupt: repr(interrupt.value))
        return result

    def trimmed(self, ns, mode, data):
        if mode == "messages":
            return ns, mode, (data[0], {key: data[1].get(key) for key in SHOWN_METADATA})
        if mode == "updates":
            return ns, mode, {node: tracked(update) for node, update in data.items()}
        return ns, mode, tracked(data)

    def state(self):
        return self.app.get_state(self.config, subgraphs=True)

    def note_state(self):
        self.note("state", as_langgraph_shows(self.state(), self.app))

    def history(self, **options):
        history = list(self.app.get_state_history(self.config, **options))
        self.note("history", history)
        return history

    def update(self, values, config=None):
        updated = self.app.update_state(config or self.config, values)
        self.note_state()
        return updated
